package planner

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/wire"
)

// graves is the deletes that the catalog has recorded. Nothing else makes the planner
// delete an object: one that it merely knows nothing of, it keeps whole like any other.
type graves struct {
	drops, tombstones uint64                   // the last that have been read
	destroyed         map[string]uint64        // the highest incarnation, by a story's directory or a chronicle's
	buried            map[string]int           // how many tombstones name a path
	standing          []grave                  // oldest first
	traces            map[blockID]*wire.Buried // of the tombstones that have been cleared
}

type grave struct {
	*wire.Tombstone
	since env.Instant
}

func newGraves() graves {
	return graves{destroyed: map[string]uint64{}, buried: map[string]int{}, traces: map[blockID]*wire.Buried{}}
}

func (g *graves) has(object string) bool {
	if g.buried[object] > 0 || g.hasTrace(object) {
		return true
	}
	dir := path.Dir(object)
	upTo := max(g.destroyed[dir], g.destroyed[path.Dir(dir)])
	if upTo == 0 {
		return false
	}
	file, ok := archive.ParseFileName(path.Base(object))
	return ok && file.Incarnation <= upTo
}

func (p *Planner) takeDeletes(news *wire.PlannerNews) {
	g := &p.graves
	for _, drop := range news.Drops {
		dirs := []string{name.Dir(drop.Scope.Chronicle, drop.Scope.GetStory())}
		scope := dirs[0]
		if drop.Scope.Story == nil {
			scope = name.Escape(drop.Scope.Chronicle)
			dirs = slices.DeleteFunc(p.plan.Dirs(), func(dir string) bool { return !strings.HasPrefix(dir, scope+"/") })
		}
		g.drops, g.destroyed[scope] = drop.Number, drop.UpToIncarnation
		for _, dir := range dirs {
			for _, base := range p.plan.Names(dir) {
				if g.has(dir + "/" + base) {
					p.plan.Doom(dir + "/" + base)
				}
			}
		}
	}
	for _, t := range news.Tombstones {
		g.tombstones, g.standing = t.Number, append(g.standing, grave{t, p.env.Now()})
		for _, base := range t.Names {
			g.buried[t.Dir+"/"+base]++
			p.plan.Doom(t.Dir + "/" + base)
		}
	}
}

const (
	// tombstoneTime is longer than any write or transfer of the object can have been under way.
	tombstoneTime = 3 * time.Minute
	// maxBuried bounds what the catalog keeps for a store that stays away. If that comes back
	// after all, their traces have its pieces deleted.
	maxBuried = 1 << 20
)

// clearTombstones clears those of which every store is known to have nothing.
func (p *Planner) clearTombstones() {
	g, now := &p.graves, p.env.Now()
	kept := time.Duration(p.env.Knob("seconds for which a planner keeps a tombstone", int(tombstoneTime/time.Second), 8)) * time.Second
	if len(g.standing) == 0 || now.Sub(g.standing[0].since) < kept {
		return
	}
	allHeard := !slices.ContainsFunc(p.standing.Stores, func(store *wire.StoreEntry) bool {
		s := p.sessions[store.Id]
		return s == nil || !s.listed || s.problem != ""
	})
	var numbers []uint64
	for _, t := range g.standing[:min(len(g.standing), env.MaxWrites-1)] {
		gone := allHeard && now.Sub(t.since) >= kept && !slices.ContainsFunc(t.Names, func(base string) bool { return p.plan.Has(t.Dir + "/" + base) })
		if !gone && len(g.buried) <= maxBuried {
			break
		}
		numbers = append(numbers, t.Number)
	}
	if len(numbers) == 0 || p.leaveTraces(g.standing[:len(numbers)]) != nil || p.catalog.Clear(numbers) != nil {
		return
	}
	for _, t := range g.standing[:len(numbers)] {
		for _, base := range t.Names {
			g.buried[t.Dir+"/"+base]--
			if g.buried[t.Dir+"/"+base] == 0 {
				delete(g.buried, t.Dir+"/"+base)
			}
		}
	}
	g.standing = slices.Delete(g.standing, 0, len(numbers))
	p.prompted = p.prompted || len(numbers) == env.MaxWrites-1
}
