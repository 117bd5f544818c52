package store

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// session is the store's tie to one planner, from its registration on. All that the
// planner believes of the store, it has been told in this session and in order. No
// order outlives its session, so a listing is never overtaken by an earlier one's effect.
type session struct {
	planner     env.Addr
	term, token uint64
	disks       []*disk // as the planner numbers them

	changes  []*wire.AttendRequest_Change
	unlisted int // how many of those are the first listing
	results  []*wire.AttendRequest_Result
	running  map[uint64]*job
	summoned bool
	ended    bool
	left     bool // the planner knows of a clean stop
}

// tell may be called on nil.
func (s *session) tell(d *disk, k Key, to state) {
	if s == nil {
		return
	}
	if i := slices.Index(s.disks, d); i >= 0 {
		s.changes = append(s.changes, &wire.AttendRequest_Change{Piece: k.message(), Disk: uint32(i), State: to})
	}
}

func (s *Store) endSession() {
	if s.session != nil {
		s.session.ended = true
		s.news.Broadcast()
	}
}

func (s *Store) summon(*wire.Empty) (*wire.Empty, error) {
	if s.session != nil {
		s.session.summoned = true
		s.news.Broadcast()
	}
	return &wire.Empty{}, nil
}

func (s *Store) runSessions() {
	for backoff := (rpc.Backoff{}); !s.leaving; s.env.Sleep(backoff.Next(s.env)) {
		began := s.env.Now()
		err := s.register()
		if err == nil {
			s.fault, err = nil, s.attend()
			s.session.ended = true
			for len(s.session.running) > 0 {
				s.changed.Wait()
			}
		}
		if s.fault == nil && err != nil && errs.CodeOf(err) != errs.Busy {
			s.env.Log().Warn("no planner hears of the store", "cause", err)
		}
		s.session, s.fault = nil, err
		if s.env.Now().Sub(began) > wire.SessionTime {
			backoff = rpc.Backoff{}
		}
		s.changed.Broadcast()
	}
}

// askCatalog returns what that has of the store and of the planner. Its word on the term is
// the last, even if that is a lower one: the catalog may have gone back.
func (s *Store) askCatalog() (*wire.FindPlannerReply, error) {
	known := s.term
	reply, err := wire.FindPlanner.AskSoon(s.visors, &wire.FindPlannerRequest{Store: s.id})
	switch {
	case err != nil:
		return nil, err
	case s.cluster != 0 && reply.Cluster != s.cluster:
		return nil, errs.New(errs.WrongCluster, "the visor has another catalog than the store's disks belong to")
	}
	s.cluster = reply.Cluster
	if term := reply.Planner.GetTerm(); term > s.term || term != 0 && s.term == known { // or else a newer reply has overtaken it
		s.term = term
	}
	return reply, nil
}

func (s *Store) register() error {
	found, err := s.askCatalog()
	if err != nil {
		return err
	}
	planner := found.Planner
	if planner.GetTerm() < max(s.term, 1) {
		return errs.New(errs.Busy, "no visor leads just now")
	}
	next := &session{planner: s.visors.Resolve(planner.Address), term: planner.Term, running: map[uint64]*job{}}
	entry := &wire.StoreEntry{Id: s.id, Address: s.address, Labels: s.settings.Labels, Location: s.settings.Location}
	for _, d := range s.disks {
		if !d.works() {
			entry.Absent = append(entry.Absent, &wire.StoreDisk{Path: wire.Text(d.Path)})
			continue
		}
		next.disks, entry.Disks = append(next.disks, d), append(entry.Disks, &wire.StoreDisk{Id: d.id, Path: wire.Text(d.Path), Total: d.used + d.free, Used: d.used})
		for _, path := range ordered.Keys(d.objects) {
			for _, h := range d.objects[path] {
				next.tell(d, Key{path, h.size, h.part}, h.state)
			}
		}
	}
	s.session, next.unlisted = next, len(next.changes)
	token, err := wire.Register.Call(s.caller, next.planner, &wire.RegisterRequest{Cluster: s.cluster, Term: next.term, Store: entry})
	next.token = token.GetToken()
	return err
}

// reportChanges bounds one report.
const reportChanges = 4096

// attend reports and takes orders until the session ends.
func (s *Store) attend() error {
	session := s.session
	for number := uint64(1); !session.ended && !session.left; number++ {
		request := s.report(number)
		reply, err := rpc.Retry(s.env, s.env.Now().Add(wire.SessionTime), func() (*wire.AttendReply, error) {
			return wire.Attend.Start(s.caller, session.planner, request, nil).Wait(s.env.Now().Add(wire.AttendInterval))
		})
		if err != nil {
			return err
		}
		session.left = request.Leaving
		if reply.Term < s.term {
			return errs.New(errs.Interrupted, "the planner's term %d is over", reply.Term)
		}
		for _, order := range reply.Orders {
			s.obey(order)
		}
		env.Await(s.news, s.env.Now().Add(wire.AttendInterval), func() bool {
			return len(session.changes)+len(session.results) > 0 || session.summoned || session.ended || s.leaving || s.load().overloaded != request.Overloaded
		})
	}
	return nil
}

func (s *Store) report(number uint64) *wire.AttendRequest {
	session := s.session
	n, load := min(len(session.changes), reportChanges), s.load()
	request := &wire.AttendRequest{
		Store: s.id, Session: session.token, Number: number, Changes: session.changes[:n], Listed: n >= session.unlisted,
		Overloaded: load.overloaded, Jobs: uint32(load.busy + load.waiting), Leaving: s.leaving, Problem: s.problem(),
	}
	session.changes, session.unlisted, session.summoned = session.changes[n:], max(session.unlisted-n, 0), false
	if len(session.changes) == 0 {
		request.Results, session.results, session.changes = session.results, nil, nil
	}
	for _, d := range session.disks {
		request.Disks = append(request.Disks, &wire.StoreDisk{Total: d.used + d.free, Used: d.used})
	}
	return request
}
