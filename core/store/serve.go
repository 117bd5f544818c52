package store

import (
	"errors"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/piece"
	"github.com/tidemark-log/tidemark/core/wire"
)

// read serves a player, a curator or another store alike.
func (s *Store) read(request *wire.ReadPieceRequest) (reply *wire.ReadPieceReply, data []byte, err error) {
	k, offset, length := keyOf(request.Piece), request.Offset, request.Length
	i := slices.IndexFunc(s.disks, func(d *disk) bool { return d.stateOf(k) == valid })
	switch {
	case i < 0:
		return nil, nil, errs.New(errs.NotExist, "%s has no valid %s", s.address, k.File())
	case offset < 0 || length <= 0 || length > 4*piece.FrameBytes || offset > k.bytes()-length:
		return nil, nil, errs.New(errs.InvalidArgument, "%s has no %d bytes at %d to send at once", k.File(), length, offset)
	}
	d, reply := s.disks[i], &wire.ReadPieceReply{}
	s.work(func() {
		s.env.Offload(func() {
			data, err = ReadPiece(d.FS, k, offset, length)
			reply.Checksum = event.Checksum(data)
		})
	})
	if err != nil {
		s.suspect(d, k)
		return nil, nil, errs.New(errs.Unavailable, "%s cannot read %s: %w", s.address, k.File(), err)
	}
	return reply, data, nil
}

// upload is a piece that a grapher is writing.
type upload struct {
	*draft
	disk   *disk
	active bool
	usedAt env.Instant
}

// uploadTime is how long an upload waits for its next bytes.
const uploadTime = time.Minute

func (s *Store) takeWrite(request *wire.WritePieceRequest, body []byte, reply func(*wire.Empty, []byte, error)) {
	u, err := s.uploadOf(request)
	if err != nil {
		reply(nil, nil, err)
		return
	}
	u.active = true
	s.env.Go("write", func() {
		s.work(func() { err = s.write(u, request, body) })
		if u.active, u.usedAt = false, s.env.Now(); err != nil || request.Last {
			delete(s.uploads, request.Upload)
		}
		if err != nil {
			s.totals.FailedWrites++
			s.abandon(u.draft)
			err = errs.New(errs.Unavailable, "%s cannot write to %s: %w", s.address, u.disk.Path, err)
		}
		reply(&wire.Empty{}, nil, err)
	})
}

func (s *Store) uploadOf(request *wire.WritePieceRequest) (*upload, error) {
	k, u := keyOf(request.Piece), s.uploads[request.Upload]
	switch {
	case request.Cluster != s.cluster:
		return nil, errs.New(errs.WrongCluster, "%s is a store of another cluster", s.address)
	case !k.valid():
		return nil, errs.New(errs.InvalidArgument, "%q is no piece", k.File())
	case u != nil && !u.active && u.written == request.Offset && u.key.Path == k.Path && u.key.Part == k.Part:
		return u, nil
	case u != nil || request.Offset != 0:
		return nil, errs.New(errs.Interrupted, "%s does not have the start of %s", s.address, k.Path)
	case s.leaving || s.session == nil || int(request.Disk) >= len(s.session.disks):
		return nil, errs.New(errs.Busy, "%s is starting or stopping", s.address)
	}
	d := s.session.disks[request.Disk]
	u = &upload{draft: newDraft(d.FS, k, s.env.Random()), disk: d}
	s.uploads[request.Upload] = u
	return u, nil
}

func (s *Store) write(u *upload, request *wire.WritePieceRequest, body []byte) error {
	err := env.Do(s.env, func() error {
		if event.Checksum(body) != request.Checksum {
			return errors.New("the bytes were damaged on their way")
		}
		return u.add(body)
	})
	if err != nil || !request.Last {
		return s.noteFailure(u.disk, err)
	}
	u.key.Size = request.Piece.Size
	return s.commit(u.disk, u.draft)
}

// commit ends an upload or a transfer.
func (s *Store) commit(d *disk, whole *draft) (err error) {
	s.exclusively(d, whole.key, func() {
		if !d.works() { // the listing that takes it back into use may be under way, and would miss the piece
			err = d.fault
			return
		}
		switch err = env.Do(s.env, whole.commit); {
		case err == nil && !d.works():
			err = d.fault
		case err == nil:
			s.note(d, whole.key, valid)
		case errors.Is(err, errInDoubt):
			s.env.Probe("store cannot tell whether it has a piece")
			s.note(d, whole.key, invalid)
			s.suspect(d, whole.key)
		}
	})
	return s.noteFailure(d, err)
}

// noteFailure keeps new pieces from a disk that has turned out to be full.
func (s *Store) noteFailure(d *disk, err error) error {
	if errors.Is(err, env.ErrNoSpace) {
		d.free = 0 // until it is next probed
		s.news.Broadcast()
	}
	return err
}

func (s *Store) abandon(d *draft) {
	if env.Do(s.env, d.abandon) != nil {
		s.litter = append(s.litter, d)
	}
}

// tidy clears away the uploads whose writers have gone, and drafts that would not go before.
func (s *Store) tidy() {
	litter := s.litter
	s.litter = nil
	for _, d := range litter {
		s.abandon(d)
	}
	for _, number := range ordered.Keys(s.uploads) {
		if u := s.uploads[number]; u != nil && !u.active && s.env.Now().Sub(u.usedAt) > uploadTime {
			delete(s.uploads, number)
			s.abandon(u.draft)
		}
	}
}
