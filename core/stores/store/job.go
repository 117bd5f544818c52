package store

import (
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores/piece"
	"github.com/tidemark-log/tidemark/core/wire"
)

// job is an order that is being carried out.
type job struct {
	*wire.Order
	session   *session
	disk      *disk
	key       Key
	cancelled bool
}

var errCancelled = errors.New("the order no longer stands")

func (e *job) stands() bool { return !e.cancelled && !e.session.ended && e.disk.works() }

func (s *Store) obey(order *wire.Order) {
	session := s.session
	if order.Kind == wire.Order_CANCEL {
		if e := session.running[order.Id]; e != nil {
			e.cancelled = true
		}
		return
	}
	e := &job{Order: order, session: session, disk: session.disks[order.Disk], key: keyOf(order.Piece)}
	for _, h := range e.disk.objects[e.key.Path] {
		if order.Kind == wire.Order_DELETE && h.part == e.key.Part {
			e.key.Size = h.size // a planner that has heard of no valid piece does not know it
		}
	}
	session.running[order.Id] = e
	s.env.Go("job", func() {
		env.Dawdle(s.env, "store is slow to obey", 2*time.Second)
		carryOut := s.transfer
		if order.Kind == wire.Order_DELETE {
			carryOut = s.delete
		}
		result := &wire.AttendRequest_Result{Order: order.Id}
		switch err := carryOut(e); {
		case errors.Is(err, errStalled):
			result.Outcome = wire.AttendRequest_Result_TIMED_OUT
		case err != nil:
			s.env.Probe("store fails to carry out an order")
			result.Outcome = wire.AttendRequest_Result_FAILED
		}
		session.tell(e.disk, e.key, e.disk.stateOf(e.key)) // whatever the planner has made of its order
		delete(session.running, order.Id)
		session.results = append(session.results, result)
		s.news.Broadcast()
		s.changed.Broadcast()
	})
}

// delete looks once more at a piece that is said to be invalid. The disk may have been at
// fault, and not the piece.
func (s *Store) delete(e *job) (err error) {
	d, k := e.disk, e.key
	s.exclusively(d, k, func() {
		if e.Invalid && d.stateOf(k) != absent && (s.check(d, k) != nil && d.suspected[k] || d.stateOf(k) == valid) || !e.stands() {
			err = errCancelled
			return
		}
		if d.stateOf(k) == absent {
			return
		}
		// Should it come back after a power cut, it is one piece too many, and is deleted again.
		files := d.files
		err = s.alter(d, func() error {
			if err := files.Remove(k.File()); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return files.SyncDir(path.Dir(k.Path))
		})
		if err != nil {
			s.note(d, k, invalid)
			s.suspect(d, k)
		} else {
			s.note(d, k, absent)
		}
	})
	return err
}

// A transfer has transferTime, and is given up early if it is on course to need more.
const (
	transferTime = 150 * time.Second
	paceInterval = 30 * time.Second
)

var errStalled = errors.New("the transfer is too slow")

// pace judges a transfer's progress. It does no I/O, and time is an input.
type pace struct{ began, judged env.Instant }

func (p *pace) tooSlow(now env.Instant, received, total int64) bool {
	elapsed := now.Sub(p.began)
	if now.Sub(p.judged) < paceInterval {
		return elapsed >= transferTime
	}
	p.judged = now
	return elapsed.Seconds()*float64(total) > transferTime.Seconds()*float64(received)
}

// transfer makes a piece from those of other stores, which it reads as a player would.
func (s *Store) transfer(e *job) (err error) {
	made := newDraft(e.disk.files, e.key, s.env.Random())
	from := piece.NewRemote(s.env, s.caller, e.key.Path, e.key.Size, e.Sources, s.visors.Resolve)
	from.Timeout = paceInterval / 2
	var received int64
	for p := (pace{s.env.Now(), s.env.Now()}); err == nil && received < e.key.bytes(); {
		var data []byte
		data, err = env.Get(s.env, func() ([]byte, error) { return from.Make(e.key.Part, received) })
		if err == nil {
			received += int64(len(data))
			err = s.addTo(e.disk, made, func() error { return made.add(data) })
		}
		switch {
		case !e.stands():
			err = errCancelled
		case err == nil && p.tooSlow(s.env.Now(), received, e.key.bytes()):
			err = errStalled
		}
	}
	s.totals.PulledBytes += uint64(received)
	if s.noteFailure(e.disk, err) == nil {
		err = s.commit(e.disk, made)
	}
	if err != nil {
		s.abandon(e.disk, made)
	}
	return err
}
