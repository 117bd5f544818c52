package rebuild

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/chronolog"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// evidence is what the archive says of its files, as far as it can still be read. It
// is of the last epoch before the founding, and has nothing of an interrupted run's.
type evidence struct {
	index   *manifest.Index
	retired []manifest.Retired
	logs    int
	listed  archive.LogList
	damaged map[string]bool // the logs that have lines which cannot be read
	based   bool            // the index is known to have all of a base log, and so every adopted file

	inventory *wire.Inventory // the newest that can be read, or nil
	owner     uint64          // the cluster that wrote the epoch, or 0
	clusters  []uint64        // all that are known to have had the archive
	marked    []*wire.Drop    // the latest destroys, as the archive's mark has them

	markless bool // the directory has no mark at all

	legacy    chronolog.Manifest
	legacyErr error
	unadopted map[string]bool

	inStores     bool
	endsLost     bool          // the index is a checkpoint's, and the later records have gone with the catalog
	storesAbsent bool          // some are known to be, or may be
	classes      []*wire.Class // that a lost catalog had
	doubts       []Finding     // reasons to think that files are lost of which nothing else knows

	notes []string // on what could not be read
}

// gather fails only for what another try might be able to read.
func gather(d archive.Directory, epoch uint64) (*evidence, error) {
	ev := &evidence{damaged: map[string]bool{}}
	if err := ev.readInventories(d, epoch); err != nil {
		return nil, err
	}
	if err := ev.readManifest(archive.Directory{FS: formerly{d.FS}}, epoch); err != nil {
		return nil, err
	}
	ev.legacyErr = ev.legacy.CatchUp(d.FS)
	if ev.legacyErr != nil && !lasting(ev.legacyErr) {
		return nil, ev.legacyErr
	}
	mark, err := archive.ReadMark(d)
	if err != nil && !lasting(err) {
		return nil, err
	}
	ev.markless = errors.Is(err, fs.ErrNotExist)
	if ev.owner == 0 || ev.owner == mark.GetCluster() {
		ev.marked = mark.GetMemory().GetDrops()
	}
	ev.unadopted, err = readUnadopted(d)
	return ev, err
}

// readInventories falls back on that of an earlier epoch. No incarnation is used
// twice, so what it says was destroyed still is.
func (ev *evidence) readInventories(a archive.Tree, epoch uint64) error {
	epochs, err := archive.InventoryEpochs(a)
	for _, each := range slices.DeleteFunc(epochs, func(each uint64) bool { return each > epoch }) {
		switch inventory, err := archive.ReadInventoryOf(a, each); {
		case lasting(err):
			ev.notes = append(ev.notes, err.Error())
		case err != nil:
			return err
		case inventory.Incarnations > 0 || len(inventory.Chronicles) > 0: // or else it is a new catalog's
			ev.inventory, ev.clusters = cmp.Or(ev.inventory, inventory), append(ev.clusters, inventory.Cluster)
			if each == epoch {
				ev.owner = inventory.Cluster
			}
		}
	}
	return err
}

func (ev *evidence) readManifest(d archive.Directory, epoch uint64) error {
	d.Revalidate(manifest.Path("any"))
	contents, err := d.Contents()
	if err != nil {
		return err
	}
	logs, err := ourLogs(d, contents.Of(epoch).Logs)
	if err != nil {
		return err
	}
	owner, err := ownerOf(d, logs)
	if err != nil {
		return err
	}
	ev.logs = len(logs)
	if owner != 0 {
		ev.owner, ev.clusters = owner, append(ev.clusters, owner)
	}
	ev.index = archive.LoadIndex(d, ev.owner, epoch)
	if err := ev.readLogs(d, logs); err != nil {
		return err
	}
	ev.listed, err = d.ReadLogList()
	return err
}

// readLogs reads on from the index's checkpoint.
func (ev *evidence) readLogs(a archive.Tree, logs []string) error {
	epoch := ev.index.Epoch
	for _, log := range logs {
		switch err := readLog(a, ev.index, log, func(retired []manifest.Retired) { ev.retired = append(ev.retired, retired...) }); {
		case lasting(err), errors.Is(err, manifest.ErrForeign):
			ev.damaged[log], ev.notes = true, append(ev.notes, err.Error())
		case errors.Is(err, manifest.ErrTrimmed):
			ev.damaged[log], ev.doubts = true, append(ev.doubts, trimmed(log))
		case err != nil:
			return err
		case log == manifest.BaseLog(epoch):
			ev.based = ev.inventory.GetEpoch().GetNumber() == epoch && ev.index.Cursor(log).Records >= ev.inventory.Epoch.BaseRecords
		}
	}
	ev.retired = append(ev.retired, ev.index.TakeRetired()...)
	return nil
}

func trimmed(log string) Finding {
	return Finding{Missing, manifest.Path(log), "its older records were in checkpoints, and the stores that answer have none of those"}
}

// ownerOf returns the cluster that the first log with a sound start names, or 0.
func ownerOf(d archive.Directory, logs []string) (uint64, error) {
	for _, log := range logs {
		if owner, err := manifest.Owner(d.FS, log); !lasting(err) && !errors.Is(err, manifest.ErrForeign) {
			return owner, err
		}
	}
	return 0, nil
}

// readLog adds what is new in a log to the index, and hands on what that retires.
func readLog(a archive.Tree, x *manifest.Index, log string, retired func([]manifest.Retired)) error {
	return archive.ReadToEnd(a, x.Cluster, log, x.Cursor(log), func(news manifest.News) {
		x.Add(news)
		retired(x.TakeRetired())
	}).Err
}

// census is an inventory that can be asked about a life. Its zero value knows nothing.
type census struct {
	covered uint64
	stories map[manifest.Life]*wire.Inventory_Story
}

// censusOf takes an inventory, which may be nil, to be whole up to an incarnation.
func censusOf(inventory *wire.Inventory, covered uint64) census {
	c := census{covered, map[manifest.Life]*wire.Inventory_Story{}}
	for _, s := range inventory.GetStories() {
		c.stories[manifest.LifeOf(s)] = s
	}
	return c
}

func (c census) covers(life manifest.Life) bool { return life.Incarnation <= c.covered }

func (c census) destroyed(life manifest.Life) bool { return c.covers(life) && c.stories[life] == nil }
