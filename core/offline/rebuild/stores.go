package rebuild

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

// inStores is the backEnd of an archive in stores. They have the files, the inventory and
// the checkpoints. The ends of the logs are in the catalog, and go with it.
type inStores struct {
	Site
	tree *stores.Tree
}

func (s inStores) gather(before *wire.Founding, catalog *wire.Inventory) (*evidence, error) {
	ev := &evidence{damaged: map[string]bool{}, inStores: true, endsLost: before.Blank, clusters: catalog.Predecessors}
	var err error
	offload(s.Env, func() { err = s.read(ev, before.Since, catalog) })
	if err != nil {
		return nil, err
	}
	if !before.Blank {
		return ev, s.weighAbsences(ev, nil)
	}
	if err := checkOneArchive(catalog.Predecessors, ev.inventory); err != nil {
		return nil, err
	}
	if ev.inventory == nil {
		return ev, s.inferClasses(ev)
	}
	ev.classes = ev.inventory.Classes
	return ev, s.weighAbsences(ev, ev.inventory)
}

func (s inStores) read(ev *evidence, epoch uint64, catalog *wire.Inventory) error {
	if err := ev.readInventories(s.tree, epoch); err != nil {
		return err
	}
	ev.owner = 0 // each store has made sure of that
	ev.clusters = slices.Concat(ev.clusters, ev.inventory.GetPredecessors())
	if err := s.loadCheckpoint(ev, epoch, catalog.Cluster); err != nil {
		return err
	}
	contents, err := s.tree.Contents()
	if err != nil {
		return err
	}
	logs := contents.Of(epoch).Logs
	ev.logs = len(logs)
	return ev.readLogs(s.tree, logs)
}

// loadCheckpoint begins the index with the furthest that can be read, whether or not a catalog names it.
func (s inStores) loadCheckpoint(ev *evidence, epoch, cluster uint64) error {
	names, err := s.tree.List(manifest.Dir)
	if err != nil {
		return err
	}
	ev.index = manifest.NewIndex(cluster, epoch)
	for _, c := range manifest.ContentsOf(names).Of(epoch).Checkpoints {
		x, err := archive.ReadCheckpoint(s.tree, c)
		if err == nil {
			ev.index = x
			return nil
		}
		if !errors.Is(err, fs.ErrNotExist) { // stores serve no damaged byte, so another try may succeed
			return fmt.Errorf("cannot read %s: %w", c.Path(), err)
		}
	}
	return nil
}

// checkOneArchive refuses the disks of catalogs that did not succeed one another. Their
// incarnations would mean different stories.
func checkOneArchive(offered []uint64, inventory *wire.Inventory) error {
	stranger := func(cluster uint64) bool {
		return cluster != inventory.GetCluster() && !slices.Contains(inventory.GetPredecessors(), cluster)
	}
	if len(offered) > 1 && slices.ContainsFunc(offered, stranger) {
		return fmt.Errorf("the stores have brought disks of the clusters %d, as each disk's %%disk.json says, and those never had one archive; "+
			"start the visors on empty directories again, with only the disks of one", offered)
	}
	return nil
}

// weighAbsences finds out whether so many of an inventory's stores are absent that a file
// could be on those alone. Without an inventory it goes by the catalog.
func (s inStores) weighAbsences(ev *evidence, known *wire.Inventory) (err error) {
	if known == nil {
		known, err = s.Session.InventoryDespiteDoubt()
		if err != nil {
			return err
		}
	}
	present, err := env.Get(s.Env, s.tree.Disks)
	if err != nil {
		return err
	}
	var absent []Finding
	for _, store := range known.Stores {
		if slices.ContainsFunc(store.Disks, func(id uint64) bool { return !slices.Contains(present, id) }) {
			absent = append(absent, Finding{Missing, store.Label(), "it is down or lacks a disk, and files may be on the absent stores alone"})
		}
	}
	ev.storesAbsent = len(absent) > 0
	recordsLost := ev.endsLost || len(ev.damaged) > 0 // or else each file that is missing has a record to name it
	if recordsLost && len(absent) > lowestLevel(known.Classes) {
		ev.doubts = append(ev.doubts, absent...)
		return nil
	}
	for _, f := range absent {
		ev.notes = append(ev.notes, f.Path+" is down or lacks a disk; the other stores have been read in its place")
	}
	return nil
}

func lowestLevel(classes []*wire.Class) int {
	lowest := class.MaxCopies
	for _, given := range classes {
		c, _ := class.Parse(given.Expression, given.Mode) // the zero Class, of a newer release, can lose no store
		lowest = min(lowest, max(c.Level(), 0))
	}
	return lowest
}

// prepare gives the catalog the classes before any object is written by them, or any that
// is there is held to them.
func (s inStores) prepare(f *Founding, inventory *wire.Inventory) error {
	var predecessors []uint64
	if f.Before.Kind == wire.Founding_REBUILD { // a backup's would bring objects that the restored cluster does not know
		predecessors = inventory.GetPredecessors()
	}
	for page := range slices.Chunk(inventory.GetClasses(), wire.MaxAdditions) {
		if err := f.send(wire.FoundingRequest_ADD, f.head, &wire.Inventory{Classes: page, Predecessors: predecessors}); err != nil {
			return err
		}
	}
	return env.Do(s.Env, s.tree.Learn)
}

// fence has nothing to do, since the catalog takes no record of an earlier epoch.
func (inStores) fence(uint64) error { return nil }

// secure has nothing to do either, since a store reports only the pieces that are durable.
func (inStores) secure(listing, Progress) error { return nil }

// writeBase writes only a checkpoint, since the catalog has no room for a record of every file.
// The catalog then has the base log as one that has been trimmed to its end.
func (s inStores) writeBase(f *Founding, inventory *wire.Inventory, records iter.Seq[manifest.Record]) error {
	now, err := s.Session.InventoryDespiteDoubt()
	if err != nil {
		return err
	}
	inventory.Classes, inventory.Stores, inventory.Predecessors = now.Classes, now.Stores, now.Predecessors
	epoch := inventory.Epoch
	x, log := manifest.NewIndex(inventory.Cluster, epoch.Number), manifest.BaseLog(epoch.Number)
	offload(s.Env, func() {
		epoch.BaseRecords = 1 // a log's first record only says whose it is
		x.Add(manifest.News{Log: log, Cursor: manifest.Cursor{Records: epoch.BaseRecords}})
		for r := range records {
			epoch.BaseRecords++
			r.Seq = epoch.BaseRecords
			x.Add(manifest.News{Log: log, Cursor: manifest.Cursor{Records: r.Seq}, Records: []manifest.Record{r}})
		}
	})
	return f.putCheckpoint(epoch, x)
}

// bury finishes the deletes that went with the catalog.
func (s inStores) bury(f *Founding, dead []string) (bool, error) {
	err := env.Do(s.Env, func() error { return s.tree.Discard(f.head.Epoch.AfterProcess, dead) })
	return err == nil, err
}

// tidy comes after the end, since a run that takes over might need those objects, or find the rest of their pieces.
func (s inStores) tidy(epoch uint64, remnants []string) error {
	return env.Do(s.Env, func() error {
		outdated, err := s.tree.Outdated(epoch)
		if err != nil {
			return err
		}
		unreadable, err := s.stillUnreadable(remnants)
		if err != nil {
			return err
		}
		return s.tree.Discard(0, slices.Concat(outdated, unreadable))
	})
}

// stillUnreadable leaves out the objects whose stores were only slow to answer.
func (s inStores) stillUnreadable(objects []string) (unreadable []string, _ error) {
	for _, object := range objects {
		pieces, err := s.tree.Pieces(object)
		if err != nil {
			return nil, err
		}
		if class.Level(pieces) < 0 {
			unreadable = append(unreadable, object)
		}
	}
	_, err := s.tree.List(manifest.Dir) // which fails if a store has dropped out
	return unreadable, err
}
