package planner

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/repair"
	"github.com/tidemark-log/tidemark/core/wire"
)

// session is a store, from its registration until the next or its silence. Its pieces
// count only for that long: whatever befell it in between, the next begins with nothing.
type session struct {
	entry   *wire.StoreEntry
	token   uint64
	heardAt env.Instant
	listed  bool
	problem string

	number uint64            // of its last report
	reply  *wire.AttendReply // to that, for a copy of it
	orders []*wire.Order     // yet to be fetched
}

var errNoSession = errs.New(errs.Interrupted, "the planner has ended the store's session")

// Register answers the method of that name.
func (p *Planner) Register(request *wire.RegisterRequest) (*wire.Token, error) {
	given := request.Store
	labels, err := class.ParseLabels(given.GetLabels())
	if err != nil || given.GetId() == 0 {
		return nil, errs.New(errs.InvalidArgument, "the request describes no store")
	}
	info := repair.Store{ID: given.Id, Host: env.HostOf(p.env, env.Addr(given.Address)), Location: given.Location, Labels: labels}
	for _, d := range given.Disks {
		info.Disks = append(info.Disks, repair.Disk{ID: d.Id, Total: d.Total, Used: d.Used})
		d.Total, d.Used = 0, 0
	}
	given.Labels = labels.String()
	before := p.sessions[given.Id]
	if err := p.admit(request); err != nil {
		return nil, err
	}
	if s := p.sessions[given.Id]; s != nil && s != before { // This request may be of a process that has died since.
		return nil, errs.New(errs.Busy, "another registration of the store has overtaken this one")
	}
	// A disk that has moved, or a store that has a new address, must not count twice.
	for s := range ordered.Values(p.sessions) {
		shared := func(d *wire.StoreDisk) bool {
			return slices.ContainsFunc(info.Disks, func(own repair.Disk) bool { return own.ID == d.Id })
		}
		if s.entry.Id != given.Id && slices.ContainsFunc(s.entry.Disks, shared) {
			p.env.Log().Warn("a store has registered with another's disk; if both are running, one has a copy", "store", given.Address, "other", s.entry.Address)
			p.end(s)
		}
	}
	s := &session{entry: given, token: p.env.Random(), heardAt: p.env.Now()}
	p.sessions[given.Id] = s
	p.plan.Connect(s.heardAt, info)
	p.changed.Broadcast()
	return &wire.Token{Token: s.token}, nil
}

// admit blocks until the catalog has the store, and the planner has read the catalog.
func (p *Planner) admit(request *wire.RegisterRequest) error {
	if p.cluster == 0 {
		if err := p.learn(); err != nil {
			return err
		}
	}
	if request.Cluster != p.cluster {
		return errs.New(errs.WrongCluster, "the store's disks belong to another catalog")
	}
	// A delayed request of an earlier term must not undo what the store has said since.
	if request.Term == p.self.Term && !p.enrolled(request.Store) {
		if err := p.catalog.Enrol(request.Store); err != nil {
			return err
		}
		if err := p.learn(); err != nil { // or the store's pieces, and its next registration, would be held to what was before
			return err
		}
	}
	if request.Term != p.self.Term || p.stopped {
		return wire.ErrNotPlanner
	}
	return nil
}

func (p *Planner) end(s *session) {
	delete(p.sessions, s.entry.Id)
	p.plan.Disconnect(p.env.Now(), s.entry.Id)
}

func (p *Planner) dropSilent(now env.Instant) {
	for s := range ordered.Values(p.sessions) {
		if now.Sub(s.heardAt) > wire.SessionTime {
			p.env.Probe("planner loses a store")
			p.env.Log().Warn("a store has fallen silent, and its pieces no longer count", "store", s.entry.Address)
			p.end(s)
		}
	}
}

var (
	states = map[wire.AttendRequest_Change_State]repair.State{
		wire.AttendRequest_Change_VALID: repair.Valid, wire.AttendRequest_Change_INVALID: repair.Invalid, wire.AttendRequest_Change_ABSENT: repair.Absent,
	}
	outcomes = map[wire.AttendRequest_Result_Outcome]repair.Outcome{
		wire.AttendRequest_Result_DONE: repair.Succeeded, wire.AttendRequest_Result_FAILED: repair.Failed, wire.AttendRequest_Result_TIMED_OUT: repair.TimedOut,
	}
)

// Attend answers the method of that name.
func (p *Planner) Attend(request *wire.AttendRequest) (*wire.AttendReply, error) {
	s := p.sessions[request.Store]
	switch {
	case s == nil || s.token != request.Session || request.Number < s.number:
		return nil, errNoSession
	case request.Number == s.number && s.reply != nil:
		p.env.Probe("planner hears a report again")
		return s.reply, nil
	}
	s.number, s.heardAt, s.problem = request.Number, p.env.Now(), request.Problem
	p.takeIn(s, request)
	s.reply, s.orders = &wire.AttendReply{Term: p.self.Term, Orders: s.orders}, nil
	if request.Leaving {
		p.env.Probe("planner expects a store back")
		p.plan.Stopping(s.heardAt, s.entry.Id)
		p.end(s)
		s.reply.Orders = nil
	}
	if p.plan.Due(s.heardAt).Sub(s.heardAt) < wire.AttendInterval/20 {
		p.changed.Broadcast()
	}
	return s.reply, nil
}

func (p *Planner) takeIn(s *session, request *wire.AttendRequest) {
	now, id := s.heardAt, s.entry.Id
	for _, c := range request.Changes {
		path := c.Piece.GetPath()
		p.plan.Report(now, id, int(c.Disk), path, c.Piece.GetSize(), class.Part(c.Piece.GetPart()), states[c.State])
		if p.graves.has(path) {
			p.plan.Doom(path)
		}
	}
	for _, r := range request.Results {
		p.plan.Done(now, r.Order, outcomes[r.Outcome])
	}
	load := repair.Load{Overloaded: request.Overloaded, Jobs: int(request.Jobs)}
	for _, d := range request.Disks {
		load.Disks = append(load.Disks, repair.Space{Total: d.Total, Used: d.Used})
	}
	p.plan.Update(now, id, load)
	if request.Listed && !s.listed {
		s.listed = true
		p.plan.Registered(now, id)
	}
}
