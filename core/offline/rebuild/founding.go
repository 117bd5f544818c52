// Package rebuild checks an archive against its manifest, and gives it a new one: when
// its own is lost or damaged, when it comes from ChronoLog, or from a backup.
//
// Each of those founds an epoch. The catalog stops the cluster, a base log is written
// that lists every file, the catalog gets the stories, and the cluster goes on. Nothing
// is deleted on the way, and a run that is interrupted is finished by the next.
//
// This package is implementation and may change.
package rebuild

import (
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Site is a cluster's catalog and archive. What works on it blocks, as a task of Env.
type Site struct {
	Env     env.Env
	Session *session.Session
	Archive archive.Tree // an archive.Directory, or a *stores.Tree
	// GraphersStopped says that none runs, as opposed to none being heard from.
	GraphersStopped bool
}

// Founding is an epoch that has been begun. Until it is finished, the cluster
// refuses replays, new writers and graphers.
type Founding struct {
	Site
	// Before is what the catalog was like before the first run.
	Before *wire.Founding

	head     *wire.Inventory
	sequence uint64
}

// Ask returns what the catalog was like before any unfinished founding, or the error
// that Begin would. It changes nothing.
func (s Site) Ask(kind wire.Founding_Kind) (*wire.FoundingReply, error) {
	return s.open(wire.FoundingRequest_ASK, kind, &wire.Inventory{})
}

// Begin begins an epoch, raises the catalog's counters to those that were used, and with stores
// gives it the classes that it lacks. Any but a rebuild needs a catalog that has had no
// chronicle, or else is errs.Exists.
func (s Site) Begin(kind wire.Founding_Kind, used *wire.Inventory) (*Founding, error) {
	reply, err := s.open(wire.FoundingRequest_BEGIN, kind, used)
	if err != nil {
		return nil, err
	}
	f := &Founding{Site: s, Before: reply.Founding, head: reply.Inventory}
	return f, s.backEnd().prepare(f, used)
}

func (s Site) open(step wire.FoundingRequest_Step, kind wire.Founding_Kind, used *wire.Inventory) (*wire.FoundingReply, error) {
	newest, err := env.Get(s.Env, func() (uint64, error) { return NewestEpoch(s.Archive) })
	if err != nil {
		return nil, err
	}
	_, inDirectory := archive.DirectoryOf(s.Archive)
	return s.Session.StepFounding(&wire.FoundingRequest{Step: step, Kind: kind, GraphersStopped: s.GraphersStopped, InStores: !inDirectory, Inventory: &wire.Inventory{
		Epoch: &wire.Epoch{Number: max(newest, used.GetEpoch().GetNumber())},
		Stamp: used.GetStamp(), RetentionLost: used.GetRetentionLost(), Layout: used.GetLayout(),
		Incarnations: used.GetIncarnations(), Clients: used.GetClients(), Process: max(used.GetProcess(), uint64(max(s.Env.Wall(), 0))),
	}})
}

// NewestEpoch returns the highest that anything in the archive is named for. It blocks.
func NewestEpoch(a archive.Tree) (uint64, error) {
	names, err := a.List(manifest.Dir)
	if err != nil {
		return 0, err
	}
	contents := manifest.ContentsOf(formerNames(names))
	list, err := archive.ReadLogList(a)
	if err != nil {
		return 0, err
	}
	inventories, err := archive.InventoryEpochs(a)
	newest := slices.Max(append(inventories, contents.Epoch(), list.Epoch()))
	if len(contents.Checkpoints) > 0 {
		newest = max(newest, contents.Checkpoints[0].Epoch)
	}
	return newest, err
}

// Draft returns a name that nothing else ever has, for Archive.Put.
func (f *Founding) Draft() archive.FileName {
	f.sequence++
	return archive.FileName{Process: f.head.Epoch.AfterProcess, Sequence: f.sequence}
}

// File is one that an epoch begins with. Its position means nothing.
type File struct {
	manifest.File
	// Inputs are the files that it was merged from, and that are still there.
	Inputs []manifest.File
}

// Finish writes the base log and the inventory, gives the catalog the chronicles and
// stories that it lacks, and lets the cluster go on. The files, by incarnation, must be
// durable in the archive. Of the inventory's epoch only Adopted and Manage count.
func (f *Founding) Finish(inventory *wire.Inventory, files map[uint64][]File) error {
	inventory, err := f.write(inventory, files)
	if err != nil {
		return err
	}
	if err := f.commit(inventory); err != nil {
		return err
	}
	_ = f.backEnd().tidy(inventory.Epoch.Number, nil) // what an interrupted run has left only wastes space
	return nil
}

// write is the archive's half of Finish, and returns the inventory as it has kept it.
func (f *Founding) write(given *wire.Inventory, files map[uint64][]File) (*wire.Inventory, error) {
	inventory := proto.CloneOf(f.head)
	inventory.Chronicles, inventory.Stories, inventory.Keepers = given.Chronicles, given.Stories, given.Keepers
	inventory.Incarnations, inventory.Clients = max(inventory.Incarnations, given.Incarnations), max(inventory.Clients, given.Clients)
	for _, s := range inventory.Stories {
		s.Filed = len(files[s.Incarnation]) > 0
	}
	epoch := inventory.Epoch
	epoch.Founding, epoch.Adopted, epoch.Manage = false, given.Epoch.GetAdopted(), given.Epoch.GetManage()
	err := f.backEnd().writeBase(f, inventory, baseRecords(inventory, files))
	if draft := f.Draft(); err == nil {
		err = env.Do(f.Env, func() error { return f.Archive.KeepInventory(inventory, draft) })
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the new manifest: %w", err)
	}
	return inventory, nil
}

func (f *Founding) put(name string, write func(io.Writer) error) error {
	draft := f.Draft()
	return env.Do(f.Env, func() error {
		if err := archive.MakeDirs(f.Archive, path.Dir(name)); err != nil {
			return err
		}
		return f.Archive.Put(name, draft, write)
	})
}

// window is the width of those that the base log names, which only ChronoLog reads.
const window = uint64(30 * time.Second)

// baseRecords has each floor before the story's files, where ChronoLog's reading
// of that delete covers nothing.
func baseRecords(inventory *wire.Inventory, files map[uint64][]File) iter.Seq[manifest.Record] {
	return func(yield func(manifest.Record) bool) {
		at, more := manifest.Position{Log: manifest.BaseLog(inventory.Epoch.Number), Seq: 1}, true
		emit := func(r manifest.Record) {
			at.Seq, more = at.Seq+1, more && yield(r)
		}
		for _, s := range inventory.Stories {
			life := manifest.LifeOf(s)
			if s.Floor > 0 {
				emit(manifest.Expiry(life, s.Floor, inventory.Epoch.AfterProcess))
			}
			for _, f := range files[s.Incarnation] {
				r := manifest.Publication(life, f.File, window)
				for _, input := range f.Inputs {
					emit(manifest.Publication(life, input, window))
					input.Position = at
					r.Replaces = append(r.Replaces, input.Ref())
				}
				emit(r)
			}
		}
	}
}

func (f *Founding) putCheckpoint(epoch *wire.Epoch, x *manifest.Index) error {
	retired := x.TakeRetired()
	return f.put(manifest.BaseCheckpoint(epoch).Path(), func(w io.Writer) error { return x.WriteCheckpoint(w, retired, manifest.PageFiles) })
}

// commit is the catalog's half of Finish.
func (f *Founding) commit(inventory *wire.Inventory) error {
	for page := range slices.Chunk(inventory.Chronicles, wire.MaxAdditions) {
		if err := f.send(wire.FoundingRequest_ADD, inventory, &wire.Inventory{Chronicles: page}); err != nil {
			return err
		}
	}
	for page := range slices.Chunk(inventory.Stories, wire.MaxAdditions) {
		if err := f.send(wire.FoundingRequest_ADD, inventory, &wire.Inventory{Stories: page}); err != nil {
			return err
		}
	}
	return f.send(wire.FoundingRequest_FINISH, inventory, &wire.Inventory{})
}

// send takes a step with one inventory's epoch and counters, and another's lists.
func (f *Founding) send(step wire.FoundingRequest_Step, head, lists *wire.Inventory) error {
	lists.Cluster, lists.Epoch, lists.Incarnations, lists.Clients = head.Cluster, head.Epoch, head.Incarnations, head.Clients
	_, err := f.Session.StepFounding(&wire.FoundingRequest{Step: step, Inventory: lists})
	return err
}
