// Package repair decides how an archive on stores is kept: where new objects go,
// which lost pieces are made again and in what order, what is moved and what is
// deleted. docs/internals/repair.md describes the behaviour.
//
// A Planner is plain data. Its driver tells it what the stores say, calls Tick
// when Due, and carries out the orders. It keeps nothing that the stores cannot
// tell it again, and the same calls with the same random numbers give the same
// orders. It is not safe for concurrent use.
//
// An object has one transfer or deletion at a time, and each is chosen afresh
// from what the stores hold then. So there is no plan that a fault could outdate.
//
// This package is implementation and may change.
package repair

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

const (
	roundsPerSecond = 200
	roundTime       = time.Second / roundsPerSecond
	// batchRounds is how many rounds' allowance of cheap work, the scan's or a
	// sweep's, is done in one go.
	batchRounds = 10
)

// Planner knows every piece on every connected store, and orders the work.
type Planner struct {
	settings settings.Planner
	random   func() uint64
	classOf  func(dir string) class.Class

	now     env.Instant // the latest that any call has given
	started env.Instant
	rounds  int64 // since started, as of the last Tick
	second  int64 // the one that the stores' jitter was drawn for
	pause   Pause // as of the last round

	stores  []*store // by ID
	roomy   int      // how many of them could take a piece
	disks   table[disk]
	marked  map[uint64]bool
	dirs    map[string]*dir
	objects table[object]

	queues  queues
	stirred bool // the next round has something to examine
	scan    scan
	sweep   sweep
	balance balance
	deletes deleteCap

	lastID   uint64
	jobs     map[uint64]*job
	jobsOf   map[*object][]*job
	outbox   []Order
	writes   map[*object]*write
	expiring []*write // oldest first
	troubles map[*object]*trouble
	resting  []*object

	health [healthFlags]int
	counts Counts
	view   survey // reused, so that examining an object allocates nothing
}

// New returns a planner that has just taken charge, and so begins with a pause.
// It leaves every object as it is until SetClasses is called.
func New(s settings.Planner, random func() uint64, now env.Instant) *Planner {
	p := &Planner{
		random:   random,
		classOf:  func(string) class.Class { return class.Class{} },
		now:      now,
		started:  now,
		second:   -1,
		marked:   map[uint64]bool{},
		dirs:     map[string]*dir{},
		jobs:     map[uint64]*job{},
		jobsOf:   map[*object][]*job{},
		writes:   map[*object]*write{},
		troubles: map[*object]*trouble{},
		scan:     scan{began: now},
		balance:  balance{lastMove: now},
	}
	p.Reload(s)
	return p
}

// Reload changes the settings. The initial delay still counts from New, so a
// longer one can pause a planner that was already working.
func (p *Planner) Reload(s settings.Planner) {
	p.settings = s
	p.queues.capacity = s.QueueLength
	p.deletes.bound(s.DeleteLimits())
	p.reviewAll()
}

// Tick runs the rounds and the part of the scan that have fallen due since the
// last call, and returns the orders to send, oldest first. It makes up for few of
// the rounds that were slept through, so that no call takes long.
func (p *Planner) Tick(now env.Instant) []Order {
	p.advance(now)
	rounds := int64(p.now.Sub(p.started)/roundTime) - p.rounds
	if rounds == 0 {
		return nil
	}
	p.rounds += rounds
	p.expireWrites()
	if second := int64(p.now) / int64(time.Second); second != p.second {
		p.second = second
		p.drawJitter()
		p.endRests()
		p.wake()
	}
	for range min(rounds, batchRounds) {
		p.sweepOn()
		p.notePause()
		p.round()
		if !p.stirred && p.sweep.left == 0 {
			break // the rest would find what this one did
		}
	}
	p.scanOn(rounds)
	orders := p.outbox
	p.outbox = nil
	return orders
}

// Due returns when the next Tick is worth making, which is after now and within
// a second or so. Any other call may bring it forward.
func (p *Planner) Due(now env.Instant) env.Instant {
	due := now + 1
	if !p.stirred && p.sweep.left == 0 {
		// The caps' jitter changes with the second, so blocked work gets another try then.
		second := env.Instant(time.Second)
		due = min((now/second+1)*second, now.Add(p.scanInterval()))
		if end := p.delayEnd(); end > now {
			due = min(due, end)
		}
	}
	return p.started.Add((due.Sub(p.started) + roundTime - 1).Truncate(roundTime))
}

func (p *Planner) advance(now env.Instant) { p.now = max(p.now, now) }

// fraction returns a random number in [0, 1).
func (p *Planner) fraction() float64 { return float64(p.random()>>32) / (1 << 32) }

// allowance is how many objects the queues may examine in a round, and how many
// the scan may.
func (p *Planner) allowance() int {
	return max((p.settings.LoopMaxRate+roundsPerSecond-1)/roundsPerSecond, 1)
}

// table numbers its entries, and uses a number again once it is free.
type table[T any] struct {
	slots []*T
	free  []uint32
}

func (t *table[T]) len() int { return len(t.slots) - len(t.free) }

func (t *table[T]) add(entry *T) (slot uint32) {
	if last := len(t.free) - 1; last >= 0 {
		slot, t.free = t.free[last], t.free[:last]
		t.slots[slot] = entry
		return slot
	}
	t.slots = append(t.slots, entry)
	return uint32(len(t.slots) - 1)
}

func (t *table[T]) remove(slot uint32) {
	t.slots[slot] = nil
	t.free = append(t.free, slot)
}
