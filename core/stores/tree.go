package stores

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Tree is the archive for a command that works on all of it. It lists what the stores have
// told the planner, but for what is being deleted, and shows each epoch's newest inventory
// where a directory has it.
type Tree struct {
	*Archive
	disks    []uint64 // that every listing must cover
	mustered bool
	dirs     []string // as of the last listing of the root
}

var _ archive.Tree = (*Tree)(nil)

// NewTree returns the archive of the visors' cluster, for the command that has the Env.
func NewTree(e env.Env, visors []env.Addr) *Tree { return &Tree{Archive: New(e, visors)} }

// plannerPatience outlasts the election of a planner, and the stores' reports to it.
const plannerPatience = time.Minute

// Disks returns the ids of those whose objects are listed. The first call gives the
// stores time to report.
func (t *Tree) Disks() ([]uint64, error) {
	return resumed(t.Archive, func() ([]uint64, error) {
		err := t.muster()
		return t.disks, err
	})
}

func (t *Tree) muster() error {
	const poll = 100 * time.Millisecond
	for giveUp := t.env.Now().Add(wire.SessionTime); !t.mustered; t.env.Sleep(poll) {
		reply, err := t.page(&wire.ListObjectsRequest{Dir: manifest.Dir})
		if err != nil {
			return err
		}
		t.disks, t.mustered = reply.Disks, !reply.Listing && (!reply.Awaited || t.env.Now() >= giveUp)
	}
	return nil
}

// errStoreGone keeps a listing that has become short from passing for a whole one.
var errStoreGone = errs.New(errs.Unavailable, "a store or a disk has dropped out meanwhile; run this again once 'tidemark store ls' shows it as up, or to go on without it")

func (t *Tree) page(request *wire.ListObjectsRequest) (*wire.ListObjectsReply, error) {
	return rpc.Retry(t.env, t.env.Now().Add(plannerPatience), func() (*wire.ListObjectsReply, error) {
		reply, err := askPlanner(t.Archive, wire.ListObjects, request, rpc.CallTimeout)
		if err == nil && t.mustered && slices.ContainsFunc(t.disks, func(id uint64) bool { return !slices.Contains(reply.Disks, id) }) {
			return nil, errStoreGone
		}
		return reply, err
	})
}

// names returns those of a directory's objects, or without one the directories' paths.
func (t *Tree) names(dir string) (names []string, _ error) {
	if err := t.muster(); err != nil {
		return nil, err
	}
	for after := ""; ; after = names[len(names)-1] {
		reply, err := t.page(&wire.ListObjectsRequest{Dir: dir, After: after})
		if err != nil {
			return nil, err
		}
		names = append(names, reply.Names...)
		if !reply.More {
			return names, nil
		}
	}
}

// List implements archive.Tree. A chronicle's stories are as of the last listing of the root.
func (t *Tree) List(dir string) ([]string, error) {
	return resumed(t.Archive, func() (names []string, err error) {
		switch {
		case dir == archive.InventoryDir:
			return t.inventoryFiles()
		case dir == manifest.Dir, strings.Contains(dir, "/"):
			return t.names(dir)
		case dir == ".":
			t.dirs, err = t.names("")
			return t.below(""), err
		default:
			return t.below(dir + "/"), nil
		}
	})
}

// below returns the sorted names that follow a prefix in the directories' paths.
func (t *Tree) below(prefix string) (names []string) {
	for i, _ := slices.BinarySearch(t.dirs, prefix); i < len(t.dirs) && strings.HasPrefix(t.dirs[i], prefix); i++ {
		name, _, _ := strings.Cut(t.dirs[i][len(prefix):], "/")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (t *Tree) inventoryFiles() (files []string, _ error) {
	names, err := t.names(manifest.Dir)
	for _, n := range inventoriesIn(names) {
		files = append(files, path.Base(archive.InventoryPath(n.epoch)))
	}
	slices.Sort(files)
	return slices.Compact(files), err
}

// Open passes over an inventory that its grapher did not live to finish.
func (t *Tree) Open(name string) (archive.Object, error) {
	if path.Dir(name) != archive.InventoryDir {
		return t.Archive.Open(name)
	}
	names, err := t.List(manifest.Dir)
	if err != nil {
		return nil, err
	}
	for _, n := range inventoriesIn(names) {
		if archive.InventoryPath(n.epoch) != name {
			continue
		}
		if object, err := t.Archive.Open(n.path()); !errors.Is(err, fs.ErrNotExist) {
			return object, err
		}
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

// KeepInventory removes no other, since the next run may need it if this one is interrupted.
func (t *Tree) KeepInventory(inventory *wire.Inventory, draft archive.FileName) error {
	_, err := t.putInventory(inventory, draft)
	return err
}

// Outdated returns the paths of the checkpoints and inventories from before an epoch.
func (t *Tree) Outdated(epoch uint64) (outdated []string, _ error) {
	names, err := t.List(manifest.Dir)
	for _, n := range inventoriesIn(names) {
		if n.epoch < epoch {
			outdated = append(outdated, n.path())
		}
	}
	for _, c := range manifest.ContentsOf(names).Checkpoints {
		if c.Epoch < epoch {
			outdated = append(outdated, c.Path())
		}
	}
	return outdated, err
}

// Discard is Remove for objects in any directories. During a founding it takes that run's process, and otherwise 0.
func (t *Tree) Discard(process uint64, objects []string) error {
	byDir := map[string][]string{}
	for _, object := range objects {
		byDir[path.Dir(object)] = append(byDir[path.Dir(object)], path.Base(object))
	}
	for _, dir := range ordered.Keys(byDir) {
		if err := t.discard(process, dir, byDir[dir]); err != nil {
			return err
		}
	}
	return nil
}

// Pieces returns the valid pieces of an object, each as if on a store of its own.
func (t *Tree) Pieces(object string) ([]class.Piece, error) {
	reply, err := askPatiently(t, wire.Locate, &wire.LocateRequest{Path: object})
	return piecesAt(reply.GetLocations()), err
}

// Learn returns once the planner has read all that the catalog has now.
func (t *Tree) Learn() error {
	_, err := askPatiently(t, wire.Learn, &wire.Empty{})
	return err
}

func askPatiently[Q, R any](t *Tree, m rpc.Method[Q, R], request *Q) (*R, error) {
	return resumed(t.Archive, func() (*R, error) {
		return rpc.Retry(t.env, t.env.Now().Add(plannerPatience), func() (*R, error) { return askPlanner(t.Archive, m, request, rpc.CallTimeout) })
	})
}
