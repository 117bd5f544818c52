package scenarios

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
)

// site is a number of stores, and classes that they can meet with one of them gone.
type site struct {
	stores  int
	classes []string
}

var sites = []site{
	{3, []string{"2"}}, {4, []string{"2", "3", "A,B", "!B,(A+B)[!A]"}}, {4, []string{"3", "3", "2"}}, {5, []string{"3", "3", "4"}},
	{6, []string{"@4+1", "@4+1,A+B,*", "2", "3"}}, {8, []string{"@4+2", "@4+2", "3", "@4+1"}},
}

// useStores puts the archive into stores, whose planner is quick about it.
func (s *Shape) useStores(d dice, stores int, class string) {
	s.Stores, s.Class, s.NFS, s.Store = stores, class, nil, settings.DefaultStore()
	s.Store.Workers, s.Store.ScrubInterval = oneOf(d, 1, 4, 32), oneOf(d, 20*sec, 40*sec)
	p := &s.Visor.Planner
	p.InitialDelay, p.LoopMinTime, p.Strict = oneOf(d, 0, 0, sec, 8*sec), oneOf(d, 5*sec, 20*sec), d.oneIn(4)
	p.Topology, p.SoftDeletes = d.IntN(3), oneOf(d, 1, 10)
	if d.oneIn(4) {
		p.LoopMaxRate, p.QueueLength = 1000, 4
	}
	if d.oneIn(3) {
		p.WriteCaps, p.ReadCaps = settings.Caps{1, 1.25, 1, 1, 1}, settings.Caps{1, 1, 1, 2, 1.5}
	}
}

// drawStoreTrouble adds what is particular to stores: damage within the class, a store that
// flaps, a planner that dies, and an operator who changes classes and takes stores out.
func (c *Case) drawStoreTrouble(w workload, at site) {
	anyStore := func() string { return fmt.Sprint("store", 1+w.IntN(at.stores)) }
	for range w.IntN(1 + levelOfClass(c.Shape.Class)) {
		kind := oneOf(w.dice, faults.LoseDisk, faults.FlipBit, faults.FlipBit, faults.FlipBit, faults.LoseFile,
			faults.StoreRollback, faults.StoreRollback, faults.StoreEmptied, faults.StoreReplaced, faults.StoreCutShort)
		f := faults.Fault{Kind: kind, Host: anyStore(), At: w.drawInstant(), Count: w.Int64N(1 << 40)}
		if kind == faults.StoreRollback {
			f.For = oneOf(w.dice, sec, 4*sec, w.span())
		}
		c.Faults = append(c.Faults, f)
	}
	c.drawDiskMishaps(w)
	if w.oneIn(3) {
		flap := faults.Fault{Kind: oneOf(w.dice, faults.Crash, faults.Partition, faults.Terminate), Host: anyStore(), At: w.drawInstant() / 2, For: oneOf(w.dice, sec, 7*sec)}
		for range 1 + w.IntN(3) {
			c.Faults, flap.At = append(c.Faults, flap), flap.At+flap.For+oneOf(w.dice, 100*ms, 2*sec)
		}
	}
	if w.oneIn(3) {
		c.Faults = append(c.Faults, faults.Fault{Kind: oneOf(w.dice, faults.Crash, faults.Pause), Host: "visor1", At: w.drawInstant(), For: oneOf(w.dice, sec, 6*sec)})
	}
	var steps []Step
	for range w.IntN(4) {
		steps = append(steps, Step{At: w.drawInstant(), Op: SetClass, Story: w.IntN(w.stories), Class: oneOf(w.dice, at.classes...), Force: w.oneIn(2)})
	}
	switch step := (Step{At: w.drawInstant(), Store: 1 + w.IntN(at.stores)}); w.IntN(6) {
	case 0:
		step.Op, step.Force = Mark, w.oneIn(2)
		steps = append(steps, step)
	case 1:
		step.Op, step.Span = Maintain, oneOf(w.dice, sec, 10*sec)
		steps = append(steps, step)
	case 2:
		c.Shape.Doomed, c.Shape.DoomedAt = "store1", w.drawInstant()
		step.At, step.Op, step.Store = c.Shape.DoomedAt+sec, ForgetStore, 1
		if w.oneIn(2) {
			steps = append(steps, step)
		}
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	c.Clients = append(c.Clients, steps)
}

func (c *client) setClass(step Step) {
	given := &wire.Class{Expression: step.Class}
	if !step.Force {
		given.Chronicle = &Stories[step.Story].Chronicle
	}
	c.noteClass(step.Class)
	change := &classChange{given.Chronicle, levelOfClass(step.Class), forGood}
	c.classChanges = append(c.classChanges, change)
	c.changePolicy(func() error {
		err := c.session.SetClass(given)
		if err == nil {
			change.doneAt = c.world.Now()
		}
		return err
	})
}

// entryOf returns what the catalog has of a store, or nil.
func (cl *cluster) entryOf(store uint64) *wire.StoreEntry {
	return stored[wire.StoreEntry](cl.catalog.Direct(), fmt.Sprintf("store/%016x", store))
}

// tend takes an operator's step about a store.
func (c *client) tend(step Step) {
	request := &wire.TendRequest{Store: c.storeID(step.Store), ForNs: int64(step.Span)}
	c.noteTrouble(fmt.Sprint("store", step.Store), c.world.Now(), forGood)
	switch step.Op {
	case Mark:
		c.marks = true
		if disks := c.entryOf(request.Store).GetDisks(); !step.Force && len(disks) > 0 {
			request.Disks = []uint64{disks[0].Id}
		}
	case Maintain:
		request.Step = wire.TendRequest_BEGIN_MAINTENANCE
	default:
		request.Step = wire.TendRequest_FORGET
	}
	began := c.world.Now()
	if c.session.Tend(request) != nil || step.Op != Mark || c.troubled(began, c.world.Now(), "visor") {
		return
	}
	for _, d := range c.entryOf(request.Store).GetDisks() {
		item, _ := c.catalog.Direct().Get(fmt.Sprintf("mark/%016x", d.Id))
		if meant := slices.Contains(request.Disks, d.Id); meant != (item.Revision != 0) && c.storeDamage == 0 && len(request.Disks) > 0 {
			c.world.Fail(violation(CheckTruthful, "the disks %x were marked, and that %x has a mark is %v", request.Disks, d.Id, !meant))
		}
	}
}
