package scenarios

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/repair"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// orderLog is the transfers that are sure to be under way, going by the orders that
// planners have decided on and the frames that they have read.
type orderLog struct {
	running []transfer
	heard   map[plannersStore]time.Duration
	reports map[uint64]uint64 // the newest of each session
}

type plannersStore struct {
	planner *sim.Process
	store   uint64
}

type transfer struct {
	repair.Order
	planner *sim.Process
	term    uint64
	at      time.Duration
}

// overseer is a visor's Env, and as a planner.Witness judges each round's orders.
type overseer struct {
	*sim.Process
	shelves *shelves
	shape   *Shape
}

func (o overseer) Ordering(term uint64, orders []repair.Order) {
	s, now := o.shelves, o.shelves.world.Now()
	log := &s.orders
	// A planner gives up on a silent or forgotten store, and in the end on any transfer.
	log.running = slices.DeleteFunc(log.running, func(t transfer) bool {
		return log.silent(plannersStore{t.planner, t.Store}, now) || now-t.at > time.Minute || s.entryOf(t.Store) == nil
	})
	var surplus *repair.Order
	for _, order := range orders {
		switch {
		case order.Kind == repair.Delete && !order.Invalid && s.wanted(order.Path):
			surplus = &order
		case order.Kind == repair.Transfer:
			if surplus != nil && order.Position == repair.Rescue && s.Shape.Visor.Planner.LoopMaxRate >= 100_000 {
				s.world.Fail(violation(CheckRepairs, "a surplus piece of %s is deleted before the endangered %s is seen to", surplus.Path, order.Path))
			}
			s.world.Fail(s.checkCaps(transfer{order, o.Process, term, now}))
		}
	}
}

// checkCaps makes sure that both ends have room for a transfer, under any jitter.
func (s *shelves) checkCaps(next transfer) error {
	weight := func(part class.Part) float64 {
		if part == class.Copy {
			return 1
		}
		return 0.5
	}
	var writes float64
	reads := map[uint64]float64{}
	for _, t := range s.orders.running {
		if t.planner != next.planner || t.term != next.term {
			continue
		}
		if t.Store == next.Store {
			writes += weight(t.Part)
		}
		for _, source := range t.Sources {
			reads[source.Store] += min(weight(t.Part), weight(source.Part))
		}
	}
	s.orders.running = append(s.orders.running, next)
	caps := s.Shape.Visor.Planner
	if limit := caps.WriteCaps[next.Position-1]; writes >= limit {
		return violation(CheckRepairs, "store %x has %g transfers coming in under a cap of %g, and is sent %s", next.Store, writes, limit, next.Path)
	}
	for _, source := range next.Sources {
		if limit := caps.ReadCaps[next.Position-1]; reads[source.Store] >= limit {
			return violation(CheckRepairs, "store %x has %g transfers going out under a cap of %g, and is read for %s", source.Store, reads[source.Store], limit, next.Path)
		}
	}
	return nil
}

func (l *orderLog) silent(s plannersStore, now time.Duration) bool {
	at, heard := l.heard[s]
	return !heard || now-at > wire.SessionTime/2
}

// read takes in a frame that a visor has read from a store.
func (l *orderLog) read(planner *sim.Process, e *rpc.Envelope, now time.Duration) {
	if request, ok := wire.Register.RequestIn(e); ok {
		// The old session lasts until the catalog has answered, and may get more orders meanwhile.
		// They are over by the next report, and count for nothing till then.
		delete(l.heard, plannersStore{planner, request.Store.Id})
		return
	}
	if request, ok := wire.Attend.RequestIn(e); ok {
		l.report(planner, request, now)
	}
}

func (l *orderLog) report(planner *sim.Process, request *wire.AttendRequest, now time.Duration) {
	if request.Number <= l.reports[request.Session] {
		return // a report that comes again is no sign of life to the planner
	}
	from := plannersStore{planner, request.Store}
	lapsed := l.silent(from, now) || request.Leaving || request.Number == 1
	over := func(t transfer) bool {
		return lapsed || slices.ContainsFunc(request.Results, func(r *wire.AttendRequest_Result) bool { return r.Order == t.ID })
	}
	if l.heard == nil {
		l.heard, l.reports = map[plannersStore]time.Duration{}, map[uint64]uint64{}
	}
	l.reports[request.Session] = request.Number
	l.running, l.heard[from] = slices.DeleteFunc(l.running, func(t transfer) bool { return t.planner == planner && t.Store == from.store && over(t) }), now
}
