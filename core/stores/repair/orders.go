package repair

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

const (
	jobDeadline = 120 * time.Second
	firstRest   = time.Second
	maxDoubling = 5
	// shunTime is how long rebalancing sends nothing to a store that has failed an order.
	shunTime = 30 * time.Second
)

// Kind is what an order asks for.
type Kind uint8

// The kinds of order.
const (
	Transfer Kind = 1 + iota // make the piece from the sources
	Delete                   // delete the piece
	Cancel                   // give up an earlier order, and report the piece if it is there; it needs no Done
)

func (k Kind) String() string { return [...]string{"", "transfer", "delete", "cancel"}[k] }

// Order is work for a store, on one piece on one of its disks.
type Order struct {
	ID    uint64 // rising
	Kind  Kind
	Store uint64
	Disk  int
	Path  string
	Size  int64 // of the whole object
	Part  class.Part

	// Of a transfer. The sources are the same part, or one copy, or as many
	// distinct parts of one width as rebuild the object. The store itself may be
	// among them.
	Position Position
	Sources  []class.Piece

	// Invalid says that a deletion is of a piece that is held to be invalid. The
	// store may not have it at all, which is success.
	Invalid bool
	// Cancels is the ID of the order that a cancel ends.
	Cancels uint64
}

// Outcome is how a store says that an order ended.
type Outcome uint8

// The outcomes.
const (
	Succeeded Outcome = iota
	Failed
	TimedOut
)

// job is an order that has not ended.
type job struct {
	id      uint64
	kind    Kind
	object  *object
	queue   queue
	issued  env.Instant
	target  held
	bytes   int64
	sources []held
	relief  *store // the store that a move unloads
}

func (p *Planner) order(kind Kind, o *object, target held) *Order {
	p.lastID++
	p.outbox = append(p.outbox, Order{
		ID: p.lastID, Kind: kind, Store: target.store.id, Disk: target.index, Path: o.path(), Size: o.size, Part: target.part,
	})
	return &p.outbox[len(p.outbox)-1]
}

func (p *Planner) begin(kind Kind, o *object, q queue, target held, sources []held) (*job, *Order) {
	order := p.order(kind, o, target)
	j := &job{id: order.ID, kind: kind, object: o, queue: q, issued: p.now, target: target, bytes: target.part.Bytes(o.size), sources: sources}
	p.jobs[j.id], p.jobsOf[o] = j, append(p.jobsOf[o], j)
	o.flags |= working
	p.queues.remove(o)
	p.charge(j, 1)
	return j, order
}

func (p *Planner) transfer(o *object, q queue, at Position, target held, sources []held) *job {
	j, order := p.begin(Transfer, o, q, target, sources)
	order.Position = at
	for _, h := range sources {
		order.Sources = append(order.Sources, h.piece())
	}
	return j
}

// remove orders a deletion if the cap allows. From then on the piece counts for nothing.
func (p *Planner) remove(o *object, q queue, target held, valid bool) verdict {
	if !p.deletes.admit(target.store) {
		return blocked
	}
	_, order := p.begin(Delete, o, q, target, nil)
	order.Invalid = !valid
	o.pieces[o.find(target.disk, target.part)].deleting = true
	return underWay
}

// charge adds a job to the counts of its stores, or with a sign of -1 takes it off.
func (p *Planner) charge(j *job, sign int) {
	s := j.target.store
	if j.kind == Delete {
		s.deletes += sign
		p.counts.Deletes.Running += int64(sign)
		return
	}
	p.counts.Transfers.Running += int64(sign)
	s.writes += float64(sign) * Weight(j.target.part)
	for _, h := range j.sources {
		h.store.reads += float64(sign) * Weight(h.part)
	}
	j.target.arriving += int64(sign) * j.bytes
	p.measure(s)
}

// Done ends an order on its store's word, which must follow the store's report
// of the piece. A deletion that has failed leaves the piece as it was last
// reported, so an order whose fate is unknown must get no Done. An order that has
// already ended is ignored.
func (p *Planner) Done(now env.Instant, id uint64, outcome Outcome) {
	p.advance(now)
	j := p.jobs[id]
	if j == nil {
		return
	}
	o, c := j.object, j.piece()
	switch {
	case j.kind == Transfer && outcome == Succeeded && (c == nil || !c.valid):
		outcome = Failed
	case j.kind == Delete && c != nil && c.deleting:
		c.deleting = false
		if outcome == Succeeded {
			p.setPiece(o, j.target.disk, j.target.part, Absent)
		}
	}
	p.end(j, outcome)
	if outcome != Succeeded {
		p.backOff(j)
	} else if t := p.troubles[o]; t != nil {
		t.failures = 0
	}
	p.review(o)
}

// piece returns the job's target, or nil if its store has not reported it.
func (j *job) piece() *piece {
	if i := j.object.find(j.target.disk, j.target.part); i >= 0 {
		return &j.object.pieces[i]
	}
	return nil
}

func (p *Planner) end(j *job, outcome Outcome) {
	o := j.object
	delete(p.jobs, j.id)
	p.jobsOf[o] = slices.DeleteFunc(p.jobsOf[o], func(k *job) bool { return k == j })
	if len(p.jobsOf[o]) == 0 {
		delete(p.jobsOf, o)
		o.flags &^= working
	}
	p.charge(j, -1)
	if j.relief != nil {
		j.relief.leaving -= j.bytes
	}
	p.counts.record(j, outcome)
	p.wake()
}

func (p *Planner) endJobsAt(s *store) {
	for j := range ordered.Values(p.jobs) {
		if j.target.store == s {
			p.end(j, Failed)
		}
	}
}

// cancelOverdue gives up an object's jobs that have had their time. What they
// left is unknown, so it is invalid until the store says otherwise.
func (p *Planner) cancelOverdue(o *object) {
	for _, j := range slices.Clone(p.jobsOf[o]) {
		if p.now.Sub(j.issued) < jobDeadline {
			continue
		}
		p.order(Cancel, o, j.target).Cancels = j.id
		switch c := j.piece(); {
		case c == nil && j.kind == Transfer:
			p.setPiece(o, j.target.disk, j.target.part, Invalid)
		case c != nil && c.deleting && j.kind == Delete:
			c.valid, c.deleting = false, false
		}
		p.end(j, TimedOut)
		p.backOff(j)
		p.review(o)
	}
}

// trouble is what has gone wrong with an object since it last met its class.
type trouble struct {
	failures int // in a row
	queue    queue
	until    env.Instant
	blamed   map[*store]int
}

// blame returns how many of the object's failed jobs a store had a part in.
func (t *trouble) blame(s *store) int {
	if t == nil {
		return 0
	}
	return t.blamed[s]
}

// backOff rests an object after a failure. Either end may be at fault, so both
// come last the next time.
func (p *Planner) backOff(j *job) {
	o := j.object
	t := p.troubles[o]
	if t == nil {
		t = &trouble{blamed: map[*store]int{}}
		p.troubles[o] = t
	}
	t.blamed[j.target.store]++
	for _, h := range j.sources {
		t.blamed[h.store]++
	}
	t.queue, t.until = j.queue, p.now.Add(firstRest<<min(t.failures, maxDoubling))
	t.failures++
	j.target.store.shunnedUntil = p.now.Add(shunTime)
	if !o.is(resting) {
		o.flags |= resting
		p.resting = append(p.resting, o)
	}
}

// rests reports whether an object is to wait before work for q. A need more
// urgent than the one that failed does not wait.
func (p *Planner) rests(o *object, q queue) bool {
	return o.is(resting) && q >= p.troubles[o].queue
}

func (p *Planner) endRests() {
	p.resting = slices.DeleteFunc(p.resting, func(o *object) bool {
		if o.is(resting) && p.now >= p.troubles[o].until {
			o.flags &^= resting
			p.review(o)
		}
		return !o.is(resting)
	})
}
