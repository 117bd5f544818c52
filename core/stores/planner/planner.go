// Package planner keeps an archive on stores whole. It runs in the leading visor, for one
// term, and stores nothing: the stores tell it what they have, the catalog what is wanted
// and what has been deleted, and package repair decides. No data passes through it.
//
// This package is implementation and may change.
package planner

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/repair"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Catalog is what a planner asks of its visor. Every call blocks.
type Catalog interface {
	// News returns what follows the given counts.
	News(standing, drops, tombstones uint64) (*wire.PlannerNews, error)
	// Enrol records that a store exists.
	Enrol(*wire.StoreEntry) error
	// Buried returns the traces of the tombstones that have been cleared.
	Buried() ([]*wire.Buried, error)
	// Bury adds to those, and returns the blocks that it has changed.
	Bury([]*wire.Buried) ([]*wire.Buried, error)
	// Clear removes tombstones.
	Clear(tombstones []uint64) error
}

// Witness is an Env that wants to see orders as they are decided, as the simulator's checks do.
type Witness interface {
	Ordering(term uint64, orders []repair.Order)
}

// Planner is one term's.
type Planner struct {
	env     env.Env
	catalog Catalog
	caller  *rpc.Caller
	self    *wire.PlannerEntry
	witness Witness // nil in production
	plan    *repair.Planner
	started env.Instant

	cluster  uint64         // 0 until it has read the catalog
	standing *wire.Standing // as last read
	graves   graves
	learning *env.Mutex
	prompted bool

	sessions map[uint64]*session // by store
	stopped  bool
	changed  env.Cond // there may be work
	news     env.Cond // the catalog should be read
}

// Start sets a planner to work. It does not block.
func Start(e env.Env, s settings.Planner, catalog Catalog, caller *rpc.Caller, self *wire.PlannerEntry) *Planner {
	p := &Planner{
		env: e, catalog: catalog, caller: caller, self: self, plan: repair.New(s, e.Random, e.Now()), graves: newGraves(),
		started: e.Now(), learning: env.NewMutex(e), sessions: map[uint64]*session{}, changed: e.NewCond(), news: e.NewCond(),
	}
	p.witness, _ = e.(Witness)
	e.Go("learn", p.runLearning)
	e.Go("plan", p.runRounds)
	return p
}

// Stop ends the term. It does not block.
func (p *Planner) Stop() {
	p.stopped = true
	p.changed.Broadcast()
	p.news.Broadcast()
}

// Reload changes the settings.
func (p *Planner) Reload(s settings.Planner) {
	p.plan.Reload(s)
	p.changed.Broadcast()
}

func (p *Planner) runRounds() {
	for !p.stopped {
		now := p.env.Now()
		p.dropSilent(now)
		if !p.standing.GetFounding() { // until then nothing is moved or deleted
			p.dispatch(p.plan.Tick(now))
		}
		// The visor has one lock. Rounds that fall behind would keep it from the
		// clients, the stores' reports and the lease, so they get half its time at most.
		if took := p.env.Now().Sub(now); took > 0 {
			p.env.Sleep(took)
		}
		for due := p.plan.Due(now); p.changed.WaitUntil(due) && !p.stopped; {
			due = min(due, p.plan.Due(p.env.Now()))
		}
	}
}

// dispatch leaves each order for its store to fetch, so that it comes in order with its reports.
func (p *Planner) dispatch(orders []repair.Order) {
	if p.witness != nil && len(orders) > 0 {
		p.witness.Ordering(p.self.Term, orders)
	}
	for _, o := range orders {
		s := p.sessions[o.Store]
		if len(s.orders) == 0 {
			wire.Summon.Tell(p.caller, env.Addr(s.entry.Address), &wire.Empty{})
		}
		s.orders = append(s.orders, p.message(o))
	}
}

func (p *Planner) message(o repair.Order) *wire.Order {
	m := &wire.Order{
		Id: o.ID, Piece: &wire.Piece{Path: o.Path, Size: o.Size, Part: uint32(o.Part)}, Disk: uint32(o.Disk),
		Sources: p.locations(o.Sources), Position: uint32(o.Position), Invalid: o.Invalid,
	}
	switch o.Kind {
	case repair.Delete:
		m.Kind = wire.Order_DELETE
	case repair.Cancel:
		m.Kind, m.Id = wire.Order_CANCEL, o.Cancels
	}
	return m
}

func (p *Planner) locations(pieces []class.Piece) (locations []*wire.Location) {
	for _, piece := range pieces {
		locations = append(locations, &wire.Location{Address: p.sessions[piece.Store].entry.Address, Part: uint32(piece.Part)})
	}
	return locations
}

// Place answers the method of that name.
func (p *Planner) Place(request *wire.PlaceRequest) (*wire.PlaceReply, error) {
	var avoid []uint64
	for s := range ordered.Values(p.sessions) {
		if slices.Contains(request.Avoid, s.entry.Address) {
			avoid = append(avoid, s.entry.Id)
		}
	}
	targets, level, err := p.plan.Place(p.env.Now(), request.Path, avoid)
	if err != nil {
		return nil, errs.New(errs.Unavailable, "%w", err)
	}
	reply := &wire.PlaceReply{Level: int32(level)}
	for _, t := range targets {
		reply.Locations = append(reply.Locations, &wire.Location{Address: p.sessions[t.Store].entry.Address, Part: uint32(t.Part), Disk: uint32(t.Disk)})
	}
	return reply, nil
}

// Locate answers the method of that name.
func (p *Planner) Locate(request *wire.LocateRequest) (*wire.LocateReply, error) {
	now := p.env.Now()
	due := p.plan.Due(now)
	size, pieces := p.plan.Locate(now, request.Path)
	if p.plan.Due(now) < due {
		p.changed.Broadcast()
	}
	return &wire.LocateReply{Size: size, Locations: p.locations(pieces)}, nil
}
