package grapher

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Testimony implements member.Witness. For the archive, it is how that differs from the catalog.
func (g *Grapher) Testimony(summons *wire.Summons) ([]*wire.Testimony, error) {
	if !summons.Archive {
		return nil, nil
	}
	if g.place.trouble != nil {
		return nil, g.place.trouble
	}
	listing, err := wire.WholeInventory(nil, func(request *wire.InventoryRequest) (*wire.InventoryReply, error) {
		request.DespiteDoubt = true
		return wire.ReadInventory.AskSoon(g.link.Visors, request)
	})
	if err != nil {
		return nil, err
	}
	positions := manifest.Positions{}
	positions.Raise(summons.Positions)
	positions.Raise(g.positions)
	pages, err := env.Get(g.env, func() ([]*wire.Testimony, error) { return testify(g.archive, listing.Inventory, positions) })
	if err != nil {
		g.env.Probe("grapher cannot speak for the archive")
		return nil, fmt.Errorf("the catalog has gone back, and cannot be mended from the archive: %w; if that lasts, run 'tidemark archive rebuild'", err)
	}
	pages[len(pages)-1].Memory = &wire.Memory{Wals: g.link.Memory().Wals}
	return pages, nil
}

func testify(a archive.Archive, catalog *wire.Inventory, positions manifest.Positions) ([]*wire.Testimony, error) {
	epoch := catalog.Epoch.GetNumber()
	a.Revalidate(manifest.Path("any"))
	listed, err := archive.ReadLogList(a)
	if err != nil {
		return nil, err
	}
	positions.Raise(listed.Of(epoch))
	index := archive.LoadIndex(a, catalog.Cluster, epoch)
	if _, err := archive.CatchUp(a, index); err != nil {
		return nil, err
	}
	if behind := index.Behind(positions); len(behind) > 0 {
		return nil, fmt.Errorf("record %d of log %s is missing", positions[behind[0]], behind[0])
	}
	kept, err := a.KeptInventory(epoch)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, manifest.ErrDamaged) {
		return nil, err
	}
	known := map[manifest.Life]*wire.Inventory_Story{}
	for _, s := range catalog.Stories {
		known[manifest.LifeOf(s)] = s
	}
	if kept.GetStamp() == nil || kept.Cluster != catalog.Cluster {
		kept = nil
	}
	last := &wire.Testimony{Archive: true, Positions: positions, AsOf: kept.GetStamp(), RetentionLost: kept.GetRetentionLost(), Layout: kept.GetLayout()}
	return slices.Concat(endedIn(index, catalog), recordedIn(index, known), keptIn(kept, index, catalog, known), []*wire.Testimony{last}), nil
}

// endedIn returns the catalog's stories that the manifest knows to be destroyed.
func endedIn(index *manifest.Index, catalog *wire.Inventory) []*wire.Testimony {
	var drops []*wire.Drop
	for _, s := range catalog.Stories {
		if index.Ended(manifest.LifeOf(s)) {
			drops = append(drops, &wire.Drop{Scope: &wire.Scope{Chronicle: s.Chronicle, Story: &s.Name}, UpToIncarnation: s.Incarnation})
		}
	}
	return paged(drops, func(some []*wire.Drop) *wire.Testimony { return &wire.Testimony{Memory: &wire.Memory{Drops: some}} })
}

// recordedIn returns the manifest's stories that the catalog lacks, or has a lower floor for.
func recordedIn(index *manifest.Index, known map[manifest.Life]*wire.Inventory_Story) []*wire.Testimony {
	var stories []*wire.Inventory_Story
	for _, life := range index.Lives() {
		added, _ := index.Turnover(life)
		if floor := index.Floor(life); known[life] == nil && added > 0 || floor > known[life].GetFloor() {
			stories = append(stories, &wire.Inventory_Story{Chronicle: life.Chronicle, Name: life.Story, Incarnation: life.Incarnation, Floor: floor})
		}
	}
	return paged(stories, func(some []*wire.Inventory_Story) *wire.Testimony { return &wire.Testimony{Stories: some} })
}

// keptIn returns where the archive's inventory, which may be nil, differs from the catalog. It alone
// has retentions, classes and empty stories. The visor decides whether it is the newer of the two.
func keptIn(kept *wire.Inventory, index *manifest.Index, catalog *wire.Inventory, known map[manifest.Life]*wire.Inventory_Story) []*wire.Testimony {
	if kept == nil {
		return nil
	}
	sorted := slices.SortedFunc(slices.Values(catalog.Chronicles), byName)
	chronicles := slices.DeleteFunc(kept.Chronicles, func(c *wire.Inventory_Chronicle) bool {
		i, found := slices.BinarySearchFunc(sorted, c, byName)
		return found && proto.Equal(sorted[i], c)
	})
	stories := slices.DeleteFunc(kept.Stories, func(s *wire.Inventory_Story) bool {
		return index.Ended(manifest.LifeOf(s)) || proto.Equal(known[manifest.LifeOf(s)], s)
	})
	return slices.Concat(
		paged(kept.Keepers, func(some []*wire.Inventory_Keeper) *wire.Testimony {
			memory := &wire.Memory{}
			for _, keeper := range some {
				memory.Newcomers = append(memory.Newcomers, keeper.Id)
			}
			return &wire.Testimony{Memory: memory}
		}),
		paged(chronicles, func(some []*wire.Inventory_Chronicle) *wire.Testimony {
			return &wire.Testimony{AsOf: kept.Stamp, Chronicles: some}
		}),
		paged(wire.ClassChanges(catalog.Classes, kept.Classes), func(some []*wire.Class) *wire.Testimony {
			return &wire.Testimony{AsOf: kept.Stamp, Classes: some}
		}),
		paged(stories, func(some []*wire.Inventory_Story) *wire.Testimony {
			return &wire.Testimony{AsOf: kept.Stamp, Stories: some}
		}))
}

func byName(a, b *wire.Inventory_Chronicle) int { return cmp.Compare(a.Name, b.Name) }

func paged[T any](all []T, page func([]T) *wire.Testimony) (pages []*wire.Testimony) {
	for some := range slices.Chunk(all, wire.MaxTestified) {
		pages = append(pages, page(some))
	}
	return pages
}
