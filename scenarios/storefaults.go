package scenarios

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/stores/store"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// drawDiskMishaps has stores' disks go away and come back. Now and then all go back in time together,
// which no class survives.
func (c *Case) drawDiskMishaps(w workload) {
	stores := numbered("store", c.Shape.Stores)
	for range oneOf(w.dice, 0, 0, 1, 1, 2, 3) {
		f := faults.Fault{Kind: oneOf(w.dice, faults.StoreUnmounted, faults.StoreSwapped), For: oneOf(w.dice, 300*ms, 7*sec, 20*sec)}
		if w.oneIn(3) {
			f.Kind, f.For = faults.StoreHang, oneOf(w.dice, 20*sec, 40*sec, 100*sec)
		}
		f.Host, f.At, f.Count = oneOf(w.dice, stores...), w.drawInstant(), w.Int64N(1<<40)
		c.Faults = append(c.Faults, f)
	}
	if w.oneIn(12) {
		f := faults.Fault{Kind: faults.StoreRollback, At: w.drawInstant() / 2, For: w.span() / 2, Count: w.Int64N(1 << 40)}
		for _, f.Host = range stores {
			c.Faults = append(c.Faults, f)
		}
	}
}

// A fault's count is taken apart like this.
const (
	secondDiskBit = 1 << iota
	rebootBit
	choiceUnit
)

// Befall implements faults.Machine.
func (m *machine) Befall(f faults.Fault) {
	if !m.isStore() {
		return
	}
	s, at := m.cluster.shelves, place{m, int(f.Count&secondDiskBit) % len(m.disks())}
	d := m.disks()[at.number]
	change := func(step func()) {
		if f.Count&rebootBit != 0 {
			m.PowerCut()
		}
		step()
	}
	damage := func(step func()) {
		s.noteStoreDamage()
		s.noteLoss(piecesOn(m, d))
		change(step)
		s.noteLoss(piecesOn(m, d)) // a snapshot may bring back some that were damaged
	}
	switch f.Kind {
	case faults.StoreUnmounted, faults.StoreSwapped:
		if s.standIns[at] == nil {
			change(func() { s.cover(at, f) })
			s.world.After(f.For, func() { change(func() { s.uncover(at) }) })
		}
	case faults.StoreHang:
		d.Stall(f.For)
		s.hangs = append(s.hangs, hang{m, s.world.Now(), s.world.Now() + f.For})
	case faults.StoreRollback:
		snapshot := d.Snapshot()
		s.world.After(f.For, func() { damage(func() { d.Restore(snapshot) }) })
	case faults.StoreEmptied:
		damage(d.Wipe)
	case faults.StoreReplaced:
		damage(func() { d.Restore(s.stranger()) })
	default:
		damage(func() { cutShort(piecesOn(m, d), f.Count/choiceUnit) })
	}
}

// stranger returns a disk of the same cluster that no store has.
func (s *shelves) stranger() *sim.DiskSnapshot {
	d := sim.NewDisk(0)
	if cluster := s.root().GetCluster(); cluster != 0 { // a disk of its own does not fail
		_ = d.FS().Mkdir(archive.TempDir)
		identity, _ := d.FS().Create(store.IdentityName)
		_, _ = identity.WriteAt(fmt.Appendf(nil, `{"version":1,"cluster":%d,"id":%d}`, cluster, s.world.Rand().Uint64()>>1|1), 0)
		_, _, _ = identity.Sync(), identity.Close(), d.FS().SyncDir(".")
	}
	return d.Snapshot()
}

// cutShort spoils a few of the newest pieces.
func cutShort(pieces []storedPiece, choice int64) {
	age := func(p storedPiece) archive.FileName {
		name, _ := archive.ParseFileName(path.Base(p.Path))
		return name
	}
	slices.SortStableFunc(pieces, func(a, b storedPiece) int {
		return cmp.Or(cmp.Compare(age(b).Process, age(a).Process), cmp.Compare(age(b).Sequence, age(a).Sequence))
	})
	for i, p := range pieces[:min(len(pieces), 1+int(choice%4))] {
		size := int64(len(contentOf(p.disk.Durable(), p.File())))
		if choice>>(2+i)&1 == 0 && size > 0 {
			_ = p.disk.Truncate(p.File(), choice%size) // the size is within what is durable
		} else {
			_ = p.disk.FS().Remove(p.File())
		}
	}
}

// hang is a time during which one of a store's disks does not answer.
type hang struct {
	store       *machine
	from, until time.Duration
}
