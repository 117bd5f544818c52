package store

import (
	"errors"
	"slices"

	"github.com/tidemark-log/tidemark/core/class"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

type state = wire.AttendRequest_Change_State

const (
	valid   = wire.AttendRequest_Change_VALID
	invalid = wire.AttendRequest_Change_INVALID
	absent  = wire.AttendRequest_Change_ABSENT
)

// disk is a Disk, and the account of what is on it.
type disk struct {
	Disk
	id           uint64
	objects      map[string][]held // nil while it is out of use
	busy         map[Key]bool      // those that are being committed, checked or deleted
	suspected    map[Key]bool
	count        int
	used, free   int64
	fault        error
	failingSince env.Instant
}

type held struct {
	size  int64
	part  class.Part
	state state
}

func (d *disk) works() bool { return d.objects != nil }

func (d *disk) stateOf(k Key) state {
	for _, h := range d.objects[k.Path] {
		if h.size == k.Size && h.part == k.Part {
			return h.state
		}
	}
	return absent
}

func (d *disk) set(k Key, to state) {
	pieces := d.objects[k.Path]
	before := len(pieces)
	if pieces = slices.DeleteFunc(pieces, func(h held) bool { return h.size == k.Size && h.part == k.Part }); to != absent {
		pieces = append(pieces, held{k.Size, k.Part, to})
	}
	if d.objects[k.Path] = pieces; len(pieces) == 0 {
		delete(d.objects, k.Path)
	}
	more := int64(len(pieces) - before)
	d.count, d.used, d.free = d.count+int(more), d.used+more*k.fileBytes(), max(d.free-more*k.fileBytes(), 0)
}

// note records a piece's state, and sees to it that the planner hears. It may block, and
// the caller has the piece to itself.
func (s *Store) note(d *disk, k Key, to state) {
	if !d.works() {
		return
	}
	was := d.stateOf(k)
	d.set(k, to)
	s.session.tell(d, k, to)
	s.news.Broadcast()
	if (was == invalid) != (to == invalid) {
		_ = env.Do(s.env, func() error { return keepVerdict(d.FS, k, to == invalid) }) // or else the scrubber finds out again
	}
}

// exclusively runs a step on a piece when no other is under way, so that the account
// of it changes in the order in which its file does.
func (s *Store) exclusively(d *disk, k Key, step func()) {
	for d.busy[k] {
		s.changed.Wait()
	}
	d.busy[k] = true
	step()
	delete(d.busy, k)
	s.changed.Broadcast()
}

// mount takes a disk into use, with all that is on it.
func (s *Store) mount(d *disk) error {
	var id uint64
	var pieces, condemned []Key
	var free int64
	cluster, fresh := s.cluster, s.env.Random()>>1|1
	err := env.Do(s.env, func() (err error) {
		if id, err = identify(d.FS, cluster, fresh); err == nil {
			pieces, err = survey(d.FS, ".")
		}
		if err == nil {
			condemned, err = readVerdicts(d.FS, pieces)
		}
		if err == nil {
			free, err = d.FS.Free()
		}
		return err
	})
	if err == nil && slices.ContainsFunc(s.disks, func(other *disk) bool { return other.works() && other.id == id }) {
		err = errors.Join(errors.New("it is another of the store's disks, or a copy of one"), errForeign)
	}
	if d.fault = err; err != nil {
		return err
	}
	d.id, d.objects, d.count, d.used, d.failingSince = id, map[string][]held{}, 0, 0, 0
	if d.busy == nil {
		d.busy, d.suspected = map[Key]bool{}, map[Key]bool{}
	}
	for _, k := range pieces {
		d.set(k, valid)
	}
	for _, k := range condemned {
		d.set(k, invalid)
		s.suspect(d, k)
	}
	d.free = free
	s.endSession()
	return nil
}

// unmount takes a disk out of use. The next session does not have its pieces.
func (s *Store) unmount(d *disk, why error) {
	s.env.Probe("store gives up a disk")
	s.env.Log().Error("a disk is out of use, and is tried again now and then", "disk", d.Path, "cause", why)
	d.objects, d.count, d.used, d.fault = nil, 0, 0, why
	s.endSession()
}

// holdings answers the method of that name. Whoever asks may have too little of the object,
// so an invalid piece gets another look now, and not when the scrubber comes by.
func (s *Store) holdings(request *wire.LocateRequest) (*wire.LocateReply, error) {
	reply := &wire.LocateReply{}
	for _, d := range s.disks {
		for _, h := range d.objects[request.Path] {
			if h.state == valid {
				reply.Size, reply.Locations = h.size, append(reply.Locations, &wire.Location{Address: s.address, Part: uint32(h.part)})
			} else {
				s.suspect(d, Key{request.Path, h.size, h.part})
			}
		}
	}
	return reply, nil
}
