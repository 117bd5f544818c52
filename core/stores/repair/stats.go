package repair

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

// health is what the planner counts an object as. It is kept with the object, so
// that the totals need no walk.
type health uint8

const (
	isMissing health = 1 << iota
	isEndangered
	isUndergoal
	isOffClass
	isUnencoded
	isDoomed
	healthFlags = iota
)

func (v *survey) health(q queue) (h health) {
	want := v.class.Level()
	switch {
	case v.object.is(writing):
		return 0
	case v.missing():
		return isMissing
	case v.class.Slots() == 0:
		return 0
	case v.level <= 0 && want > 0:
		h = isEndangered | isUndergoal
	case v.level < want:
		h = isUndergoal
	}
	if q != noQueue || v.fitting < v.filled {
		h |= isOffClass
	}
	if v.goal != v.class {
		h |= isUnencoded
	}
	return h
}

func (p *Planner) setHealth(o *object, h health) {
	for i := 0; h != o.health && i < healthFlags; i++ {
		p.health[i] += int(h>>i&1) - int(o.health>>i&1)
	}
	o.health = h
}

// Tally counts orders of one kind.
type Tally struct {
	Running                     int64
	Succeeded, Failed, TimedOut int64
	Bytes                       int64 // of those that succeeded
}

// Counts is the work of a planner since it began.
type Counts struct{ Transfers, Deletes Tally }

func (c *Counts) record(j *job, outcome Outcome) {
	t := &c.Transfers
	if j.kind == Delete {
		t = &c.Deletes
	}
	switch outcome {
	case Succeeded:
		t.Succeeded++
		t.Bytes += j.bytes
	case TimedOut:
		t.TimedOut++
	default:
		t.Failed++
	}
}

// Stats is the state of the archive, as of the latest call that gave the time.
type Stats struct {
	Queues [9]int // the first is queue 1
	Pause  Pause
	// Reviewing says that a change to stores or classes has not yet reached all
	// the counts of objects. It takes a second or so for a million.
	Reviewing bool

	Objects    int // all, with those being written and the doomed
	Missing    int // cannot be read; they are in none of the next four
	Endangered int // can lose no store, though their class can
	Undergoal  int // are below their class's level; the endangered are too
	OffClass   int // have too little, too much, the wrong format or the wrong labels
	Unencoded  int // are kept as copies, for want of stores for their class's parts
	Writing    int
	Doomed     int

	Counts
	DeleteCap int
	Passes    int64
	Stores    []StoreStats // by ID
}

// StoreStats is the state of a store.
type StoreStats struct {
	ID             uint64
	Host, Location string
	Labels         class.Labels
	State          StoreState
	Maintenance    bool
	Overloaded     bool
	Grace          bool
	Full           bool
	Pieces         int
	Writes, Reads  float64 // transfers in flight, by Weight
	Deletes        int
	Disks          []DiskStats // none while it is disconnected
}

// DiskStats is the state of a disk. A marked disk of a registered store can be
// pulled when it has no pieces.
type DiskStats struct {
	Disk
	Pieces int
}

// Stats takes time for the stores only, however many objects there are.
func (p *Planner) Stats() Stats {
	stats := Stats{
		Pause: p.Paused(), Reviewing: p.sweep.left > 0,
		Objects: p.objects.len(), Writing: len(p.writes),
		Missing: p.count(isMissing), Endangered: p.count(isEndangered), Undergoal: p.count(isUndergoal),
		OffClass: p.count(isOffClass), Unencoded: p.count(isUnencoded), Doomed: p.count(isDoomed),
		Counts: p.counts, DeleteCap: int(p.deletes.limit), Passes: p.scan.passes,
	}
	for i := range stats.Queues {
		stats.Queues[i] = p.queues.lines[i+1].len
	}
	for _, s := range p.stores {
		stats.Stores = append(stats.Stores, s.stats(p.now))
	}
	return stats
}

func (p *Planner) count(h health) int { return p.health[bits.TrailingZeros8(uint8(h))] }

func (s *store) stats(now env.Instant) StoreStats {
	stats := StoreStats{
		ID: s.id, Host: s.host, Location: s.location, Labels: s.labels, State: s.state,
		Maintenance: s.inMaintenance(now), Overloaded: s.load.Overloaded, Grace: now < s.graceUntil,
		Full:   s.total > 0 && !s.roomy,
		Writes: s.writes, Reads: s.reads, Deletes: s.deletes,
	}
	for _, d := range s.disks {
		stats.Pieces += d.pieces
		stats.Disks = append(stats.Disks, DiskStats{d.Disk, d.pieces})
	}
	return stats
}

// Risk is an object that is below its class's level.
type Risk struct {
	Path   string
	Level  int // -1 if it is missing
	Wanted int
}

// AtRisk lists up to limit objects: the missing, then the endangered, then the
// other undergoal ones. Unless all is well, it may walk over every object.
func (p *Planner) AtRisk(limit int) []Risk {
	var risks []Risk
	for _, kind := range []health{isMissing, isEndangered | isUndergoal, isUndergoal} {
		left := p.count(kind) // which goes by the lowest flag
		if kind == isUndergoal {
			left -= p.count(isEndangered)
		}
		from := len(risks)
		for _, o := range p.objects.slots {
			if left == 0 || len(risks) >= limit {
				break
			}
			if o != nil && o.health&(isMissing|isEndangered|isUndergoal) == kind {
				left--
				risks = append(risks, p.risk(o))
			}
		}
		slices.SortFunc(risks[from:], func(a, b Risk) int { return cmp.Compare(a.Path, b.Path) })
	}
	return risks
}

func (p *Planner) risk(o *object) Risk {
	v := p.survey(o)
	if v.missing() {
		return Risk{o.path(), -1, v.class.Level()}
	}
	return Risk{o.path(), max(v.level, 0), v.class.Level()}
}
