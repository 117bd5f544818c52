package repair

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

const (
	fullUsage     = 0.99
	graceJobs     = 150
	graceFactor   = 3
	graceTime     = 900 * time.Second
	cleanStopTime = 30 * time.Minute
)

// Forever is the end of a maintenance that does not expire.
const Forever env.Instant = math.MaxInt64

// Store is what a store says of itself when it connects.
type Store struct {
	ID       uint64
	Host     string // its address, without a port
	Location string // such as "site|room|rack"
	Labels   class.Labels
	Disks    []Disk // reports and orders name a disk by its index here
}

// Disk is one of a store's disks. One whose Total is 0 is given nothing.
type Disk struct {
	ID          uint64
	Total, Used int64 // bytes
	Marked      bool  // for removal
}

// Space is a disk's size and what is used of it, in bytes.
type Space struct{ Total, Used int64 }

// Load is what a store says of itself from time to time.
type Load struct {
	Disks      []Space // in the order of Store.Disks
	Overloaded bool
	Jobs       int
}

// StoreState says how far a store is from being relied on.
type StoreState uint8

// The states of a store.
const (
	Disconnected StoreState = iota
	Registering
	Registered
)

func (s StoreState) String() string {
	return [...]string{"disconnected", "registering", "registered"}[s]
}

type store struct {
	id             uint64
	host, location string
	hasNeighbour   bool // another store is on its host
	labels         class.Labels
	state          StoreState
	heard          bool // it has registered with this planner at some time
	forgotten      bool
	load           Load
	disks          []*disk

	// Of the regular disks, with what is on its way in.
	total, used int64
	roomy       bool

	maintainedUntil, stoppedUntil, graceUntil, shunnedUntil env.Instant

	writes, reads float64 // transfers in flight, by Weight
	jitter        float64
	deletes       int
	leaving       int64 // bytes that are being moved off it
	placed        int   // new objects that it has yet to report

	// The store with the least sum is next for a new object. Being late by a random
	// part of a turn varies the stores that share objects, so all can help in a repair.
	turn, lateness float64
}

// disk is a disk during one registration. When that ends the disk is gone, and
// with this one flag so is every piece on it.
type disk struct {
	Disk
	store    *store
	index    int
	slot     uint32
	gone     bool
	pieces   int
	arriving int64
}

func (d *disk) usage() float64 { return float64(d.Used+d.arriving) / float64(d.Total) }

func (d *disk) fits(bytes int64) bool {
	return !d.Marked && d.Total > 0 && d.usage() < fullUsage && d.Used+d.arriving+bytes <= d.Total
}

// usage is the share of its space that the store uses, once its moves are done.
func (s *store) usage() float64 {
	if s.total == 0 {
		return 1
	}
	return float64(s.used-s.leaving) / float64(s.total)
}

// diskFor returns the emptiest disk that has room for so many bytes, if any has.
func (s *store) diskFor(bytes int64) (best *disk) {
	for _, d := range s.disks {
		if d.fits(bytes) && (best == nil || d.usage() < best.usage()) {
			best = d
		}
	}
	return best
}

func (s *store) inMaintenance(now env.Instant) bool {
	return now < s.maintainedUntil || now < s.stoppedUntil
}

// restricted reports whether only urgent work may be sent to the store.
func (s *store) restricted(now env.Instant) bool {
	return s.load.Overloaded || now < s.graceUntil || s.inMaintenance(now)
}

// takes reports whether the store can be a transfer's destination. One that is
// registering cannot: it may have the piece already.
func (s *store) takes() bool { return s.roomy && s.state == Registered }

func (p *Planner) findStore(id uint64) (int, bool) {
	return slices.BinarySearchFunc(p.stores, id, func(s *store, id uint64) int { return cmp.Compare(s.id, id) })
}

// connected returns the store, or nil if it is not connected.
func (p *Planner) connected(id uint64) *store {
	if i, ok := p.findStore(id); ok && p.stores[i].state != Disconnected {
		return p.stores[i]
	}
	return nil
}

func (p *Planner) know(id uint64) *store {
	i, ok := p.findStore(id)
	if !ok {
		p.stores = slices.Insert(p.stores, i, &store{id: id})
	}
	return p.stores[i]
}

// Know says that a store exists. Until it connects it counts as disconnected.
func (p *Planner) Know(id uint64) { p.know(id) }

// Connect begins a store's registration. What it reported before counts no
// more, and the orders that it was given have ended.
func (p *Planner) Connect(now env.Instant, info Store) {
	p.Disconnect(now, info.ID)
	s := p.know(info.ID)
	s.host, s.location, s.labels = info.Host, info.Location, info.Labels
	s.state, s.stoppedUntil = Registering, 0
	p.noteNeighbours()
	s.turn = max(s.turn, p.balance.turn)
	for i, given := range info.Disks {
		d := &disk{Disk: given, store: s, index: i}
		d.Marked = d.Marked || p.marked[d.ID]
		d.slot = p.disks.add(d)
		s.disks = append(s.disks, d)
	}
	p.measure(s)
}

// Registered says that a store has reported all that it holds.
func (p *Planner) Registered(now env.Instant, id uint64) {
	p.advance(now)
	if s := p.connected(id); s != nil {
		s.state, s.heard = Registered, true
		p.reviewAll()
	}
}

// Update takes a store's load.
func (p *Planner) Update(now env.Instant, id uint64, load Load) {
	p.advance(now)
	s := p.connected(id)
	if s == nil {
		return
	}
	for i, space := range load.Disks[:min(len(load.Disks), len(s.disks))] {
		s.disks[i].Total, s.disks[i].Used = space.Total, space.Used
	}
	load.Disks = nil
	s.load = load
	if p.swamped(s) {
		s.graceUntil = p.now.Add(graceTime)
	}
	p.measure(s)
}

// swamped reports whether a store has far more jobs than the others.
func (p *Planner) swamped(s *store) bool {
	if s.load.Jobs <= graceJobs {
		return false
	}
	others, jobs := 0, 0
	for _, other := range p.stores {
		if other != s && other.state != Disconnected {
			others, jobs = others+1, jobs+other.load.Jobs
		}
	}
	return s.load.Jobs*others > graceFactor*jobs
}

// Disconnect says that a store is gone. Its pieces stop counting at once, and
// the orders that it was given have ended.
func (p *Planner) Disconnect(now env.Instant, id uint64) {
	p.advance(now)
	s := p.connected(id)
	if s == nil {
		return
	}
	for _, d := range s.disks {
		d.gone = true
		if d.pieces == 0 {
			p.disks.remove(d.slot)
		} else {
			p.sweep.settling = len(p.objects.slots)
		}
	}
	s.state, s.disks, s.load = Disconnected, nil, Load{}
	p.measure(s)
	p.endJobsAt(s)
	p.reviewAll()
}

// Forget says that a store will not come back.
func (p *Planner) Forget(id uint64) {
	p.Disconnect(p.now, id)
	if i, ok := p.findStore(id); ok {
		p.stores[i].forgotten = true
		p.stores = slices.Delete(p.stores, i, i+1)
		p.wake()
	}
}

// SetMaintenance puts a store in maintenance on an operator's word, until an
// instant or Forever. An until of 0 ends it, and that of a clean stop too.
func (p *Planner) SetMaintenance(id uint64, until env.Instant) {
	s := p.know(id)
	s.maintainedUntil = until
	if until == 0 {
		s.stoppedUntil = 0
	}
	p.wake()
}

// Stopping says that a store is stopping cleanly. It is in maintenance until it
// connects again, for half an hour at most.
func (p *Planner) Stopping(now env.Instant, id uint64) {
	p.advance(now)
	p.know(id).stoppedUntil = p.now.Add(cleanStopTime)
}

// SetMarked marks a disk for removal, or unmarks it. A mark outlasts the
// connection of the disk's store, and may precede it.
func (p *Planner) SetMarked(diskID uint64, marked bool) {
	p.marked[diskID] = marked
	for _, s := range p.stores {
		for _, d := range s.disks {
			if d.ID == diskID && d.Marked != marked {
				d.Marked = marked
				p.measure(s)
				p.reviewAll()
			}
		}
	}
}

// measure totals a store's disks after a change to one.
func (p *Planner) measure(s *store) {
	s.total, s.used = 0, 0
	for _, d := range s.disks {
		if !d.Marked {
			s.total, s.used = s.total+d.Total, s.used+d.Used+d.arriving
		}
	}
	roomy := float64(s.used) < fullUsage*float64(s.total) && s.diskFor(0) != nil
	if roomy != s.roomy {
		p.roomy += one(roomy) - one(s.roomy)
		s.roomy = roomy
		p.reviewAll()
	}
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}
