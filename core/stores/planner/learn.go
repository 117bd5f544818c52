package planner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/repair"
	"github.com/tidemark-log/tidemark/core/wire"
)

// learnInterval is how late the planner may hear of what is written to the catalog.
const learnInterval = time.Second

// Prompt has the planner read the catalog soon. It does not block.
func (p *Planner) Prompt() {
	p.prompted = true
	p.news.Broadcast()
}

// Learn answers the method of that name.
func (p *Planner) Learn(*wire.Empty) (*wire.Empty, error) { return &wire.Empty{}, p.learn() }

func (p *Planner) runLearning() {
	for !p.stopped {
		p.prompted = false
		if p.learn() == nil { // the lease shows a fault that lasts
			p.clearTombstones()
		}
		env.Await(p.news, p.env.Now().Add(learnInterval), func() bool { return p.prompted || p.stopped })
	}
}

func (p *Planner) learn() error {
	p.learning.Lock()
	defer p.learning.Unlock()
	for {
		news, err := p.catalog.News(p.standing.GetChanges(), p.graves.drops, p.graves.tombstones)
		if err != nil {
			return err
		}
		if news.Standing != nil {
			p.takeStanding(news.Standing)
		}
		p.takeDeletes(news)
		if news.Standing != nil || len(news.Drops)+len(news.Tombstones) > 0 {
			p.changed.Broadcast()
		}
		if !news.More {
			return p.finishFirstReading(news.Cluster)
		}
	}
}

// finishFirstReading reads the traces after the tombstones, so it misses none that an earlier
// planner is clearing just now.
func (p *Planner) finishFirstReading(cluster uint64) error {
	if p.cluster == 0 {
		blocks, err := p.catalog.Buried()
		if err != nil {
			return err
		}
		p.graves.takeTraces(blocks)
	}
	p.cluster = cluster
	return nil
}

func storeIn(s *wire.Standing, id uint64) *wire.StoreEntry {
	if i := slices.IndexFunc(s.GetStores(), func(e *wire.StoreEntry) bool { return e.Id == id }); i >= 0 {
		return s.Stores[i]
	}
	return nil
}

// enrolled reports whether the catalog has a store as it describes itself.
func (p *Planner) enrolled(store *wire.StoreEntry) bool {
	known, entry := storeIn(p.standing, store.Id), proto.CloneOf(store)
	entry.Inherit(known)
	return proto.Equal(known, entry)
}

func (p *Planner) takeStanding(next *wire.Standing) {
	before := p.standing
	p.standing = next
	for _, old := range before.GetStores() {
		if storeIn(next, old.Id) == nil {
			delete(p.sessions, old.Id) // if it is running, it registers as a new one
			p.plan.Forget(old.Id)
		}
	}
	for _, store := range next.Stores {
		old := storeIn(before, store.Id)
		p.plan.Know(store.Id)
		if store.MaintenanceSteps != old.GetMaintenanceSteps() {
			p.plan.SetMaintenance(store.Id, p.maintenanceEnd(store, old != nil))
		}
	}
	for _, disk := range slices.Concat(before.GetMarked(), next.Marked) {
		p.plan.SetMarked(disk, slices.Contains(next.Marked, disk))
	}
	if !proto.Equal(before.GetClasses(), next.Classes) || len(before.GetStores()) != len(next.Stores) {
		p.plan.SetClasses(classesOf(next.Classes.Classes, len(next.Stores)))
	}
}

// maintenanceEnd times a maintenance by itself if the planner has seen it begin. Otherwise it goes
// by the reckoning, which another visor with a wrong clock may have read hours ahead.
func (p *Planner) maintenanceEnd(store *wire.StoreEntry, justBegun bool) env.Instant {
	length, left := time.Duration(store.MaintenanceNs), time.Duration(store.MaintenanceUntil-p.standing.Elapsed)
	switch {
	case !store.Maintenance:
		return 0
	case store.MaintenanceUntil == 0:
		return repair.Forever
	case justBegun:
		return p.env.Now().Add(length)
	default:
		return p.env.Now().Add(max(min(left, cmp.Or(length, left)), 0)) // A catalog of version 1 has no length.
	}
}

// classesOf returns the class of each directory. Checkpoints are kept as copies that
// can lose as many stores as any object can, since without them none can be found.
func classesOf(set []*wire.Class, stores int) func(dir string) class.Class {
	var usual class.Class
	own, highest := map[string]class.Class{}, 0
	for _, given := range set {
		c, _ := class.Parse(given.Expression, given.Mode) // one from a newer release is the zero Class, whose objects are left alone
		if given.Chronicle == nil || c.Level() < stores { // a class that cannot be met has no objects, and must not stop checkpoints
			highest = max(highest, c.Level())
		}
		if given.Chronicle == nil {
			usual = c
		} else {
			own[name.Escape(*given.Chronicle)] = c
		}
	}
	own[manifest.Dir] = class.Copies(min(highest+1, class.MaxCopies))
	return func(dir string) class.Class {
		chronicle, _, _ := strings.Cut(dir, "/")
		if c, ok := own[chronicle]; ok {
			return c
		}
		return usual
	}
}
