package scenarios

import (
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Earlier is the first part of a run, as the last release has left it when all its processes were stopped.
// The case's faults run from the beginning, and its processes from At on.
type Earlier struct {
	At         time.Duration
	Ticks      int64 // of its history
	Operations []EarlierOperation
	Catalog    []env.Item
	Disks      map[string][]Tree // by host

	// The rest is what the observers had seen, as in keeperLog and shelves.
	Batches map[string][]struct {
		Incarnation uint64
		Data        []byte
	}
	Logs       Tree
	Written    map[string][]byte
	Buried     map[string]bool
	LeastLevel int
}

// EarlierOperation is an operation with the parts of its error, if it has a Text.
type EarlierOperation struct {
	Operation Operation
	Code      errs.Code
	Doubt     bool
	Text      string
}

// Tree is what a disk has.
type Tree struct {
	Dirs  []string // each after its parent
	Files map[string][]byte
}

func (t Tree) writeTo(disk env.FS) (err error) {
	for _, dir := range t.Dirs {
		_ = disk.Mkdir(dir) // it may be there
	}
	for _, name := range ordered.Keys(t.Files) {
		f, err := disk.Create(name)
		if err != nil {
			return err
		}
		_, err = f.WriteAt(t.Files[name], 0)
		if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	for _, dir := range append([]string{"."}, t.Dirs...) {
		err = errors.Join(err, disk.SyncDir(dir))
	}
	return err
}

// inherit puts what the earlier release has left into a cluster whose processes have yet to start.
func (cl *cluster) inherit(e *Earlier) (err error) {
	cl.troubles = append(cl.troubles, trouble{part: inNetwork, until: e.At + aftermath})
	for _, m := range cl.machines {
		m.KeepDown(e.At)
		for i, tree := range e.Disks[m.host.Name()] {
			err = errors.Join(err, tree.writeTo(m.disks()[i].FS()))
		}
		for _, b := range e.Batches[m.host.Name()] {
			cl.watcher.logOf(m.host).batches[batchKey{b.Incarnation, event.Batch(b.Data).Sum()}] = &watchedBatch{data: b.Data, inherited: true}
			cl.watcher.largest = max(cl.watcher.largest, len(b.Data))
		}
	}
	cl.inheritHistory(e)
	err = errors.Join(err, cl.inheritCatalog(e))
	if s := cl.shelves; s != nil {
		maps.Copy(s.written, e.Written)
		maps.Copy(s.buried, e.Buried)
		cl.leastLevel, cl.classChanges = e.LeastLevel, []*classChange{{nil, e.LeastLevel, forGood}}
		for _, m := range s.stores {
			for _, d := range m.disks() {
				for _, p := range piecesOn(m, d) {
					s.made[p.Path] = append(s.made[p.Path], p)
				}
			}
		}
		err = errors.Join(err, e.Logs.writeTo(s.logs.FS()))
	}
	return err
}

func (cl *cluster) inheritHistory(e *Earlier) {
	h := cl.history
	h.clock, h.inherited = e.Ticks, e.Ticks
	for _, saved := range e.Operations {
		o := &saved.Operation
		if saved.Text != "" {
			o.Err = errs.New(saved.Code, "%s", saved.Text)
		}
		if saved.Doubt {
			o.Err = errs.Doubt(o.Err)
		}
		switch o.Op {
		case Acquire:
			cl.holds = append(cl.holds, &hold{o, e.Ticks, never})
		case Expire:
			cl.floors[lifeKey{o.Story, o.Incarnation}] = o.Floor
		default:
		}
		h.Operations = append(h.Operations, o)
	}
}

// inheritCatalog gives the keys that had leases new ones.
func (cl *cluster) inheritCatalog(e *Earlier) (err error) {
	const week = 7 * 24 * time.Hour
	catalog, watch := cl.catalog.Direct(), cl.catalog.OnCommit
	cl.catalog.OnCommit = nil
	defer func() { cl.catalog.OnCommit = watch }()
	lifetimes := map[string]time.Duration{"hold": cl.Shape.Visor.ClientLease, "planner": wire.SessionTime, "answer": 10 * time.Minute, "load": week}
	if len(e.Catalog) == 1 && e.Catalog[0].Key == "class/" { // No visor has run, and that is the class which every case with stores begins with.
		return nil
	}
	for _, item := range e.Catalog {
		w := env.Write{Key: item.Key, Value: item.Value}
		if kind, _, _ := strings.Cut(item.Key, "/"); lifetimes[kind] > 0 {
			w.Lease, _ = catalog.Grant(e.At + lifetimes[kind]) // without a visor in between, nothing fails
		}
		_, failure := catalog.Commit("no such key", 0, []env.Write{w})
		err = errors.Join(err, failure)
		cl.watchLives([]env.Write{w})
	}
	return err
}
