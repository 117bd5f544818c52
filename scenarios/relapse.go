package scenarios

import (
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
)

// relapseOneIn is how many cases there are for one in which durable state goes back or is another's.
const relapseOneIn = 4

// relapses is what a run has to remember of those.
type relapses struct {
	drops        []*wire.Drop // all that the catalog has ever had
	hurt         []lostKeeper // each time that a WAL has suffered
	walLosses    []walLoss
	otherCatalog *otherCatalog // nil unless the visors have that for now
	garbling     int64         // 0, or the choice of the catalog's entries that are damaged for now
	otherArchive *otherArchive // nil unless some processes have that for now

	policyChanges policyChanges
	binding       policies
}

// drawRelapses adds one to three. A third of the time they are the case's only faults, and nothing is then excused.
func (c *Case) drawRelapses(w workload) {
	if w.oneIn(3) {
		c.Faults = nil
	}
	families := [][]faults.Kind{faults.WALKinds, faults.WALKinds[:2], faults.CatalogKinds, faults.CatalogKinds[:2], faults.ArchiveKinds}
	if c.Shape.Stores > 0 {
		families = families[:len(families)-1]
	}
	if w.oneIn(3) { // for the keepers to have the only copies
		c.Shape.Keeper.Window, c.Shape.Keeper.ChunkBytes = min(2*w.span(), restTime/4), settings.DefaultKeeper().ChunkBytes
	}
	for range oneOf(w.dice, 1, 1, 1, 2, 3) {
		f := faults.Fault{Kind: oneOf(w.dice, oneOf(w.dice, families...)...), At: w.drawInstant(), Count: w.Int64N(1 << 40)}
		f.For = oneOf(w.dice, 30*ms, w.beat, 3*sec, w.span()/2)
		if slices.Contains(faults.WALKinds, f.Kind) {
			f.Host = fmt.Sprint("keeper", 1+w.IntN(c.Shape.Keepers))
		}
		if f.Kind == faults.WALRollback && w.oneIn(3) { // an operator stops the keeper first
			const drain = 3 * sec
			f.At, f.For = f.At/4, w.span()/2+drain
			c.Faults = append(c.Faults, faults.Fault{Kind: faults.Terminate, Host: f.Host, At: f.At + f.For - drain, For: drain})
		}
		if f.Kind == faults.CatalogEmptied {
			c.Backups = Backups{} // the first might be of the other cluster
		}
		if f.Kind == faults.WALSwapped {
			f.Peer, f.Count = fmt.Sprint("keeper", 1+w.IntN(c.Shape.Keepers)), 0
		}
		c.Faults = append(c.Faults, f)
	}
}

func (cl *cluster) relapse(f faults.Fault) {
	switch {
	case slices.Contains(faults.WALKinds, f.Kind):
		cl.machine(f.Host).relapse(f)
	case slices.Contains(faults.CatalogKinds, f.Kind):
		cl.relapseCatalog(f)
	case cl.shelves == nil:
		cl.relapseArchive(f)
	}
}

// choice is a fault's count, from which one decision after another is taken.
type choice int64

func (c *choice) among(n int) int {
	picked := int(int64(*c) % int64(n))
	*c /= choice(n)
	return picked
}

// restart kills the processes of some roles, which then start again.
func (cl *cluster) restart(roles ...string) {
	for _, m := range cl.machinesOf(roles...) {
		if m.process != nil {
			m.process.Crash()
		}
	}
}

// mayHaveLost reports whether status may rightly ask an operator to accept a loss. A catalog that has gone
// back cannot know what a keeper had that has gone since, nor join two lives of one name.
func (cl *cluster) mayHaveLost() bool {
	h := cl.history
	return cl.beyondRepair() || len(h.rollbacks) > 0 && (len(cl.forgotten) > 0 || cl.keeperDamage > 0 || h.bornInTheDark())
}
