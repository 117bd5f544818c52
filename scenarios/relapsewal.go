package scenarios

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/keeper/wal"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// walLoss is a moment at which a WAL has gone back, or been cut short.
type walLoss struct {
	synced                     []syncedBatch
	own                        *wire.KeeperMark // as the disk then had it
	inTheCatalog, inTheArchive map[uint64]*wire.WALMark
}

func (m *machine) relapse(f faults.Fault) {
	cl := m.cluster
	if m.kind != "keeper" {
		return
	}
	switch f.Kind {
	case faults.WALSwapped:
		m.swapWith(cl.machine(f.Peer))
	case faults.WALCutShort:
		m.loseFromWAL(func() { m.cutShort(choice(f.Count)) })
	default:
		if f.Kind == faults.WALUnmounted {
			m.PowerCut()
		}
		snapshot := m.disk.Snapshot()
		if f.Kind == faults.WALUnmounted {
			m.loseFromWAL(m.disk.Wipe)
		}
		log := cl.watcher.logOf(m.host)
		cl.world.After(f.For, func() {
			if cl.watcher.logOf(m.host) == log { // or else the directory has been swapped, and there would be two of it
				m.loseFromWAL(func() { m.disk.Restore(snapshot) })
			}
		})
	}
}

func (m *machine) swapWith(other *machine) {
	if other.kind != "keeper" || other == m {
		return
	}
	m.PowerCut()
	other.PowerCut()
	own, others, w := m.disk.Snapshot(), other.disk.Snapshot(), m.cluster.watcher
	m.disk.Restore(others)
	other.disk.Restore(own)
	m.damaged, other.damaged = other.damaged, m.damaged
	w.keepers[m.host], w.keepers[other.host] = w.logOf(other.host), w.logOf(m.host)
}

func (m *machine) loseFromWAL(lose func()) {
	cl := m.cluster
	m.PowerCut()
	m.noteWALLoss()
	lose()
	cl.keeperDamage++
	loss := walLoss{cl.watcher.logOf(m.host).synced, markOn(m.disk), map[uint64]*wire.WALMark{}, map[uint64]*wire.WALMark{}}
	if cl.shelves == nil {
		mark, _ := archive.ReadMark(archive.Directory{FS: cl.archive().Durable()})
		for _, wal := range mark.GetMemory().GetWals() {
			loss.inTheArchive[wal.Keeper] = &wire.WALMark{LastSeq: wal.Mark.LastSeq}
		}
	}
	for _, b := range loss.synced {
		loss.inTheCatalog[b.keeper] = cl.walMarkOf(b.keeper)
	}
	cl.walLosses = append(cl.walLosses, loss)
}

// noteWALLoss is told before a WAL suffers. To the appends that are under way, that is like the loss of its keeper.
func (m *machine) noteWALLoss() {
	cl := m.cluster
	cl.hurt = append(cl.hurt, lostKeeper{markOn(m.disk).Keeper, cl.history.tick(), false})
}

// cutShort most often takes the newest segment, or its end.
func (m *machine) cutShort(c choice) {
	files := filesUnder(m.disk.FS(), ".")
	slices.Sort(files)
	segments := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !strings.HasSuffix(file, ".wal") })
	if len(segments) == 0 {
		return
	}
	file := segments[len(segments)-1]
	if c.among(3) == 0 {
		file = files[c.among(len(files))]
	}
	used := len(strings.TrimRight(string(contentOf(m.disk.FS(), file)), "\x00"))
	reach := []int{200, used + 1}[c.among(2)]
	at := int64(max(used-1-c.among(reach), 0))
	m.cluster.world.Tracef("%s on %s suffers at byte %d", file, m.host.Name(), at)
	switch c.among(3) { // none of these fails on a disk that has just started
	case 0:
		_, _ = m.disk.FS().Remove(file), m.disk.FS().SyncDir(".")
	case 1:
		_ = m.disk.Truncate(file, at)
	default:
		_ = m.disk.FlipBit(file, 8*at+int64(c.among(8)))
	}
}

// markOn returns an empty mark if the disk has none.
func markOn(d *sim.Disk) *wire.KeeperMark {
	_, data, _ := wal.ReadMark(d.Durable())
	mark, err := wire.Unmarshal[wire.KeeperMark](data)
	if err != nil {
		return &wire.KeeperMark{}
	}
	return mark
}

func (cl *cluster) walMarkOf(keeper uint64) *wire.WALMark {
	return stored[wire.WALMark](cl.catalog.Direct(), fmt.Sprintf("wal/%016x", keeper))
}

// markUnwitnessed finds the appends that fall into the first of the two windows in which a loss cannot be
// noticed: their WAL has gone back to a moment that is not before any mark of it.
func (cl *cluster) markUnwitnessed() {
	h := cl.history
	h.keeperLost = cl.keeperDamage+len(cl.forgotten) > 0
	h.thin = cl.beyondRepair() || len(cl.forgotten) > 0
	unwitnessed := map[eventKey]bool{}
	for _, loss := range cl.walLosses {
		for _, b := range loss.synced {
			known, own := loss.inTheCatalog[b.keeper], loss.own.GetWal()
			if len(h.rollbacks) > 0 { // the catalog may have gone back too, and then the archive's mark must do
				known = loss.inTheArchive[b.keeper]
			}
			if len(h.rollbacks) > 0 && (len(cl.Faults) > 1 || slices.ContainsFunc(cl.Faults, stopsGraphers)) { // the second window: that may be stale or hidden
				known = nil
			}
			sameKeeper := loss.own.Keeper == b.keeper || loss.own.Keeper == 0
			if !sameKeeper || own.GetStarts() < known.GetStarts() || b.seq <= max(own.GetLastSeq(), known.GetLastSeq()) {
				continue
			}
			for r := range b.data.Records().All() {
				unwitnessed[eventKey{b.incarnation, string(r)}] = true
			}
		}
	}
	for _, o := range h.Operations {
		o.Unwitnessed = o.Op == Append && unwitnessed[eventKey{o.Incarnation, string(o.Event)}]
		o.Astray = o.Op == Append && slices.ContainsFunc(h.absences, func(r *rollback) bool { return r.to < o.Return && o.Call < r.noticed })
	}
}

// checkWALsWitnessed makes sure that the first window closes: at rest, the catalog knows how far each WAL has got.
func (cl *cluster) checkWALsWitnessed() error {
	for _, m := range cl.machinesOf("keeper") {
		own := markOn(m.disk)
		if stored[wire.Member](cl.catalog.Direct(), fmt.Sprintf("departed/%016x", own.Keeper)) != nil {
			continue // it has been drained, and its mark has gone with its record
		}
		if known := cl.walMarkOf(own.Keeper); !known.Reaches(own.Wal) {
			return violation(CheckLive, "the WAL of %s has got to {%v}, and the catalog knows only of {%v}", m.host.Name(), own.Wal, known)
		}
	}
	return nil
}
