package store

import (
	"errors"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/stores/piece"
	"github.com/tidemark-log/tidemark/core/wire"
)

// read serves a player, a curator or another store alike.
func (s *Store) read(request *wire.ReadPieceRequest) (_ *wire.ReadPieceReply, data []byte, err error) {
	k, offset, length := keyOf(request.Piece), request.Offset, request.Length
	i := slices.IndexFunc(s.disks, func(d *disk) bool { return d.stateOf(k) == valid })
	switch {
	case i < 0:
		return nil, nil, errs.New(errs.NotExist, "%s has no valid %s", s.address, k.File())
	case offset < 0 || length <= 0 || length > 4*piece.FrameBytes || offset > k.bytes()-length:
		return nil, nil, errs.New(errs.InvalidArgument, "%s has no %d bytes at %d to send at once", k.File(), length, offset)
	}
	d, reply := s.disks[i], &wire.ReadPieceReply{}
	s.work(d, func() {
		files := d.files
		data, err = askDisk(s, d, hangTime, func() ([]byte, error) {
			data, err := ReadPiece(files, k, offset, length)
			reply.Checksum = event.Checksum(data)
			return data, err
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
		s.work(u.disk, func() { err = s.write(u, request, body) })
		u.active, u.usedAt = false, s.env.Now()
		if err != nil || request.Last {
			delete(s.uploads, request.Upload)
		}
		if err != nil {
			s.totals.FailedWrites++
			s.abandon(u.disk, u.draft)
			err = errs.New(errs.Unavailable, "%s cannot write to %s: %w", s.address, u.disk.Path, err)
		}
		reply(&wire.Empty{}, nil, err)
	})
}

func (s *Store) uploadOf(request *wire.WritePieceRequest) (*upload, error) {
	k, u := keyOf(request.Piece), s.uploads[request.Upload]
	switch {
	case request.Cluster != s.cluster && s.cluster != 0:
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
	u = &upload{draft: newDraft(d.files, k, s.env.Random()), disk: d}
	s.uploads[request.Upload] = u
	return u, nil
}

func (s *Store) write(u *upload, request *wire.WritePieceRequest, body []byte) error {
	err := s.addTo(u.disk, u.draft, func() error {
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

// addTo runs work that adds to a draft. Before the draft's file is made, it confirms the disk.
func (s *Store) addTo(d *disk, made *draft, work func() error) error {
	switch err := d.admits(made); {
	case err != nil:
		return err
	case made.file == nil:
		return s.alter(d, work)
	default:
		return s.onDisk(d, work)
	}
}

// admits returns an error unless a draft may go on. If the disk is out of use, the listing that
// takes it back may be under way, and would miss the piece.
func (d *disk) admits(made *draft) error {
	switch {
	case !d.works():
		return d.fault
	case made.disk != d.files:
		return errChanged
	default:
		return nil
	}
}

// slowSyncBytes is how much a slow disk syncs in a second.
const slowSyncBytes = 8 << 20

// commit ends an upload or a transfer.
func (s *Store) commit(d *disk, whole *draft) (err error) {
	s.exclusively(d, whole.key, func() {
		err = d.admits(whole)
		if err != nil {
			return
		}
		limit := hangTime + time.Duration(whole.written/slowSyncBytes)*time.Second
		_, err = askDisk(s, d, limit, func() (struct{}, error) { return struct{}{}, whole.commit() })
		switch {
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

func (s *Store) abandon(d *disk, made *draft) {
	if s.onDisk(d, made.abandon) != nil {
		d.litter = append(d.litter, made)
	}
}

// tidy clears away a disk's uploads whose writers have gone, and drafts that would not go before.
func (s *Store) tidy(d *disk) {
	litter := d.litter
	d.litter = nil
	for _, made := range litter {
		s.abandon(d, made)
	}
	for _, number := range ordered.Keys(s.uploads) {
		if u := s.uploads[number]; u != nil && u.disk == d && !u.active && s.env.Now().Sub(u.usedAt) > uploadTime {
			delete(s.uploads, number)
			s.abandon(d, u.draft)
		}
	}
}
