package scenarios

import (
	"bytes"
	"hash/crc32"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// rollback is a stretch of the catalog's history that it has lost, in ticks.
type rollback struct {
	from, to int64
	// noticed is when the catalog has opened an inquiry, or has heard from every keeper. Until then it is in
	// the dark, which is the second window: all that it has heard from may have gone back with it.
	noticed int64
	// troubled says that a witness may have been kept from the catalog. If not, the dark excuses nothing.
	troubled bool
	vouched  map[*sim.Host]int
}

// otherCatalog is what the visors have while theirs is away. All that its cluster answers is in the dark.
type otherCatalog struct {
	*sim.Catalog
	absence *rollback
}

// The count of a rollback has the choices of rollBack, and above them its variants.
const (
	rollbackChoices     = 1 << 8
	withWALBits         = 3 << 8  // If both bits are set, the first keeper shares the catalog's disk.
	withoutGraphersBits = 3 << 10 // If both bits are set, no grapher runs during the changes that are lost.
)

func stopsGraphers(f faults.Fault) bool { return f.Count&withoutGraphersBits == withoutGraphersBits }

func (cl *cluster) relapseCatalog(f faults.Fault) {
	switch {
	case f.Kind == faults.CatalogDamaged:
		cl.garbling = f.Count | 1
		cl.world.After(f.For, func() { cl.garbling = 0 })
	case f.Kind == faults.CatalogEmptied:
		cl.emptyCatalog(f)
	case cl.root() != nil: // going back to nothing is the loss of the catalog, which a sequel has
		snapshot, from := cl.catalog.Snapshot(), cl.history.tick()
		if f.Count&withWALBits == withWALBits {
			cl.machine("keeper1").relapse(faults.Fault{Kind: faults.WALRollback, Host: "keeper1", For: f.For})
		}
		if stopsGraphers(f) {
			cl.machine(grapherHost).KeepDown(cl.world.Now() + f.For)
			cl.machine(standbyHost).KeepDown(cl.world.Now() + f.For)
			cl.restart("grapher")
		}
		cl.world.After(f.For, func() { cl.rollBack(f, snapshot, from) })
	}
}

func (cl *cluster) rollBack(f faults.Fault, snapshot *sim.CatalogSnapshot, from int64) {
	h, c := cl.history, choice(f.Count)
	// The visors of an outside etcd may run on, and then only those know that have seen the lost changes.
	running := f.Kind == faults.CatalogRollback && c.among(4) == 0
	if !running {
		cl.restart("visor")
	}
	if c.among(4) == 0 {
		cl.restart("keeper", "grapher", "player")
	}
	grapherRan := !stopsGraphers(f)
	cl.bindPolicies(grapherRan)
	cl.catalog.Restore(snapshot)
	if cl.shelves != nil { // the catalog has their manifest
		cl.archiveDamaged, cl.shelves.orders = true, orderLog{}
	}
	unknown := func(host string) bool { return len(cl.keepersAt(host)) == 0 }
	troubled := len(cl.Faults) > 1 || cl.keeperDamage > 0 || slices.ContainsFunc(numbered("keeper", cl.Shape.Keepers), unknown) || running && cl.Shape.Visors > 1
	troubled = troubled || !grapherRan && f.Count&withWALBits == withWALBits
	if troubled {
		cl.binding = policies{}
	}
	r := &rollback{from: from, to: h.tick(), noticed: never, troubled: troubled, vouched: map[*sim.Host]int{}}
	h.rollbacks = append(h.rollbacks, r)
	for _, o := range h.Operations {
		o.Forgotten = o.Forgotten || o.Op == Expire && o.Call > from
	}
	if f.Kind == faults.CatalogRecovered {
		cl.world.Fail(visor.Doubt(cl.catalog.Direct(), cl.world.Rand().Uint64(), sim.Epoch+int64(cl.world.Now())))
	}
	cl.watchInquiry()
}

func (h *History) inTheDark() bool {
	return slices.ContainsFunc(h.rollbacks, func(r *rollback) bool { return r.noticed == never })
}

func (cl *cluster) watchInquiry() {
	if h := cl.history; h.inTheDark() && cl.root().GetInquiry().GetOpen() {
		for _, r := range h.rollbacks {
			r.noticed = min(r.noticed, h.tick())
		}
	}
}

// noteVouch is given what a visor sends to a keeper. The first reply may be from before the rollback.
func (cl *cluster) noteVouch(keeper *sim.Host, e *rpc.Envelope) {
	if _, ok := wire.Heartbeat.ReplyIn(e); !ok || cl.otherCatalog != nil {
		return
	}
	for _, r := range cl.history.rollbacks {
		r.vouched[keeper]++
		silent := func(m *machine) bool { return r.vouched[m.host] < 2 }
		if r.noticed == never && !slices.ContainsFunc(cl.machinesOf("keeper"), silent) {
			r.noticed = cl.history.tick()
		}
	}
}

// emptyCatalog starts the visors without their directories. Afterwards an operator restarts all members.
func (cl *cluster) emptyCatalog(f faults.Fault) {
	if cl.otherCatalog != nil || cl.root().GetProcess() == 0 || cl.shelves == nil && !cl.root().GetReach().GetMarked() { // or else the archive may become the other's
		return
	}
	h := cl.history
	other := &otherCatalog{cl.world.NewCatalog(), &rollback{from: h.tick(), to: h.tick(), noticed: never, troubled: true}}
	cl.otherCatalog, h.absences = other, append(h.absences, other.absence)
	cl.restart("visor")
	if c := choice(f.Count); c.among(2) == 0 {
		cl.restart("keeper", "grapher", "player", "store")
	}
	cl.world.After(f.For, func() {
		cl.otherCatalog, other.absence.noticed = nil, h.tick()
		if cl.archiveEmptied { // The other cluster may have taken the empty directory for its own, so the operator clears it.
			cl.machine(filesHost).disk.Wipe()
		}
		cl.restart("visor", "keeper", "grapher", "player", "store")
	})
}

// wipeStrangers empties the directories of the keepers, and the stores' disks, that were set up while the catalog was away.
func (cl *cluster) wipeStrangers() {
	if cl.shelves != nil && !cl.shelves.catalogLost { // A rebuild takes over the disks of a lost catalog.
		cl.shelves.wipeForeignDisks()
	}
	for _, m := range cl.machines {
		if m.stranger {
			m.stranger = false
			m.wipe()
		}
	}
}

// connect returns the catalog as a visor that starts now finds it.
func (cl *cluster) connect(p *sim.Process) env.Catalog {
	if cl.otherCatalog != nil {
		return p.Connect(cl.otherCatalog.Catalog)
	}
	return garbled{p.Connect(cl.catalog), &cl.garbling}
}

// garbled is a catalog in which a quarter of the values have a flipped bit, unless the choice is 0.
type garbled struct {
	env.Catalog
	choice *int64
}

func (g garbled) garble(item env.Item) env.Item {
	if *g.choice == 0 || len(item.Value) == 0 {
		return item
	}
	c := choice(*g.choice/2) + choice(crc32.ChecksumIEEE([]byte(item.Key)))
	if c.among(4) == 0 {
		item.Value = bytes.Clone(item.Value)
		item.Value[c.among(len(item.Value))] ^= 1 << c.among(8)
	}
	return item
}

func (g garbled) Get(key string) (env.Item, error) {
	item, err := g.Catalog.Get(key)
	return g.garble(item), err
}

func (g garbled) List(prefix, after string, limit int) ([]env.Item, error) {
	items, err := g.Catalog.List(prefix, after, limit)
	for i, item := range items {
		items[i] = g.garble(item)
	}
	return items, err
}
