package session

import (
	"cmp"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// lease is what a session's holds on stories live under. It is renewed while
// there are any, so that a dead client's lapse by themselves.
type lease struct {
	id        int64
	ttl       time.Duration
	renewing  bool
	acquiring int
	// stale means that the lease may have a hold that nobody will release, from
	// a call that got no answer. The live holds then move to a new lease.
	stale bool
}

// Acquire takes a hold on a story, which it makes if it is new.
func (s *Session) Acquire(chronicle, story string) (*Writer, error) {
	request := &wire.AcquireRequest{Nonce: s.env.Random(), Story: &wire.Story{Chronicle: chronicle, Name: story}}
	if err := request.Story.Scope().Check(); err != nil {
		return nil, err
	}
	if len(s.writers)+s.lease.acquiring >= wire.MaxStoriesAtOnce {
		return nil, errs.New(errs.InvalidArgument, "a client holds at most %d stories at once; release some first", wire.MaxStoriesAtOnce)
	}
	s.lease.acquiring++
	defer func() { s.lease.acquiring-- }()
	defer s.acquires.enter(s.env)()
	answered := false
	defer func() { s.lease.stale = s.lease.stale || !answered }()

	var firstLease int64
	reply, err := change(s, wire.Acquire, request, func() (err error) {
		if s.lease.id == 0 || firstLease != 0 { // the last try may have failed since the lease had lapsed
			err = s.renewLease()
		}
		request.Lease = s.lease.id
		if firstLease == 0 {
			firstLease = request.Lease
		}
		return err
	})
	answered = err == nil || !errs.Transient(err)
	if err != nil {
		return nil, err
	}
	w := newWriter(s, reply, firstLease)
	s.writers[w.holder], s.placement = w, reply.Placement
	return w, nil
}

// renewLease renews the lease, or replaces one that has lapsed or is stale.
func (s *Session) renewLease() error {
	old, stale := s.lease.id, s.lease.stale
	request := &wire.LeaseMessage{Lease: old}
	if stale {
		request.Lease = 0
	}
	reply, _, err := askOnce(s, wire.Lease, request)
	if err != nil {
		return err
	}
	s.placement, s.hosts = reply.Placement, reply.Hosts
	if s.lease.id == old {
		s.lease.id, s.lease.ttl, s.lease.stale = reply.Lease, time.Duration(reply.TtlNs), s.lease.stale && !stale
	}
	if !s.lease.renewing {
		s.lease.renewing = true
		s.env.Go("lease", s.runLease)
	}
	return nil
}

func (s *Session) runLease() {
	for {
		s.env.Sleep(s.lease.ttl / 4)
		if len(s.writers)+s.lease.acquiring == 0 {
			s.lease = lease{}
			return
		}
		if s.renewLease() != nil {
			continue
		}
		renewAt := s.env.Now().Add(s.lease.ttl / 4)
		for w := range ordered.Values(s.writers) {
			if w.lease != s.lease.id && w.gone == nil && s.env.Now() < renewAt {
				s.env.Probe("client moves a hold to a new lease")
				_, _ = w.acquireAgain(nil) // if it fails, the next round tries again
			}
		}
	}
}

// acquireAgain puts the writer's hold under the current lease.
func (w *Writer) acquireAgain(avoid []uint64) (*wire.AcquireReply, error) {
	s := w.session
	request := &wire.AcquireRequest{Nonce: s.env.Random(), Story: w.story, Lease: s.lease.id, Client: w.holder, Avoid: avoid}
	w.unanswered++
	reply, doubt, err := askOnce(s, wire.Acquire, request)
	if !doubt {
		w.unanswered--
	}
	switch {
	case err == nil:
		w.lease = request.Lease
	case errs.CodeOf(err) == errs.NotExist:
		w.gone = err
	}
	return reply, err
}

// Release waits until every append is finished, and gives up the hold. It returns
// what Sync would. A hold that the visor cannot be told of lapses by itself.
func (w *Writer) Release() error { return w.release(true) }

func (w *Writer) release(tellVisor bool) error {
	if w.released {
		return errs.New(errs.NotAcquired, "%s has been released already", w.story.Label())
	}
	s, told := w.session, false
	w.released = true
	defer func() {
		delete(s.writers, w.holder)
		s.lease.stale = s.lease.stale || !told || w.unanswered > 0
	}()
	failure := w.Sync()
	delete(s.writers, w.holder)
	if tellVisor {
		_, _, err := askOnce(s, wire.Release, &wire.ReleaseRequest{Scope: w.story.Scope(), Client: w.holder})
		told = err == nil
	}
	return failure
}

// tellFor is how long ReleaseAll goes on telling the visor. Thousands of holds
// lapse sooner than they could be released one by one.
const tellFor = 2 * time.Second

// ReleaseAll releases every writer, and returns the first failure.
func (s *Session) ReleaseAll() (failure error) {
	until := s.env.Now().Add(tellFor)
	for w := range ordered.Values(s.writers) {
		if w.released {
			continue
		}
		failure = cmp.Or(failure, w.release(s.env.Now() < until))
	}
	return failure
}
