package store

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores/class"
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
	mounted
	objects    map[string][]held // nil while it is out of use
	busy       map[Key]bool      // those that are being committed, checked or deleted
	fresh      []Key             // those that have come or gone since the last beat
	nextPulse  uint64
	count      int
	used, free int64
	mounts     int // how often it has been taken into use

	load  load
	calls int  // that are offloaded
	steps int  // counts the progress of listings
	hung  bool // it has calls that nobody waits for any more

	litter       []*draft // that could not be removed
	suspects     []*suspect
	suspected    map[Key]bool
	alarm        env.Cond // it has a new suspect, or has been mounted
	fault        error    // why it is out of use
	failingSince env.Instant
}

func newDisk(e env.Env, given Disk) *disk {
	return &disk{mounted: mounted{Disk: given}, busy: map[Key]bool{}, suspected: map[Key]bool{}, alarm: e.NewCond(), fault: errUnlisted}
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
	pieces = slices.DeleteFunc(pieces, func(h held) bool { return h.size == k.Size && h.part == k.Part })
	if to != absent {
		pieces = append(pieces, held{k.Size, k.Part, to})
	}
	d.objects[k.Path] = pieces
	if len(pieces) == 0 {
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
	d.fresh = append(d.fresh, k)
	s.session.tell(d, k, to)
	s.news.Broadcast()
	if (was == invalid) != (to == invalid) {
		files := d.files
		_ = s.alter(d, func() error { return keepVerdict(files, k, to == invalid) }) // or else the scrubber finds out again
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

// listPieces answers the method of that name. Whoever asks may have too little of the object,
// so an invalid piece gets another look now, and not when the scrubber comes by.
func (s *Store) listPieces(request *wire.LocateRequest) (*wire.LocateReply, error) {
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
