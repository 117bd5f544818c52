package rebuild

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// inDirectory is the backEnd of an archive in a file system.
type inDirectory struct {
	Site
	root archive.Directory
}

func (d inDirectory) gather(before *wire.Founding, _ *wire.Inventory) (ev *evidence, err error) {
	offload(d.Env, func() { ev, err = gather(d.root, before.Since) })
	return ev, err
}

func (inDirectory) prepare(*Founding, *wire.Inventory) error { return nil }

func (d inDirectory) fence(epoch uint64) error {
	if err := env.Do(d.Env, func() error { return setAside(d.root, epoch) }); err != nil {
		return fmt.Errorf("cannot set the old manifest aside: %w", err)
	}
	return nil
}

// secure syncs the folders, since whoever wrote a file that had no record may have died before it could.
func (d inDirectory) secure(there listing, progress Progress) error {
	folders := slices.DeleteFunc(slices.Clone(there.folders), func(f folder) bool { return len(f.files) == 0 })
	err := each(d.Env, len(folders), progress.of("syncing", "story"), func(i int) error { return d.root.FS.SyncDir(folders[i].dir()) })
	if err != nil {
		return err
	}
	return env.Do(d.Env, d.checkUndisturbed)
}

// checkUndisturbed looks for the log of a grapher that this catalog's visors do not hear.
func (d inDirectory) checkUndisturbed() error {
	names, err := d.root.List(manifest.Dir)
	if err != nil {
		return err
	}
	logs, err := ourLogs(d.root, manifest.ContentsOf(names).Logs)
	if len(logs) > 0 {
		return fmt.Errorf("%s has been written meanwhile; stop every grapher that has this archive, and run this again", manifest.Path(logs[0]))
	}
	return err
}

func (d inDirectory) writeBase(f *Founding, inventory *wire.Inventory, records iter.Seq[manifest.Record]) error {
	epoch, now := inventory.Epoch, d.Env.Wall()
	err := f.put(manifest.Path(manifest.BaseLog(epoch.Number)), func(w io.Writer) (err error) {
		epoch.BaseRecords, err = manifest.WriteBase(w, inventory.Cluster, epoch.Number, now, records)
		return err
	})
	if err != nil {
		return err
	}
	x, err := d.readBase(inventory)
	if err != nil || epoch.BaseRecords < checkpointRecords {
		return err
	}
	return f.putCheckpoint(epoch, x)
}

// checkpointRecords is the length from which a base log takes a player noticeably long.
const checkpointRecords = 10_000

// readBase reads the base log back, which also shows that players will be able to.
func (d inDirectory) readBase(inventory *wire.Inventory) (*manifest.Index, error) {
	epoch := inventory.Epoch
	x, log := manifest.NewIndex(inventory.Cluster, epoch.Number), manifest.BaseLog(epoch.Number)
	var last manifest.News
	offload(d.Env, func() { last = archive.ReadToEnd(d.root, x.Cluster, log, x.Cursor(log), x.Add) })
	if last.Cursor.Records != epoch.BaseRecords {
		return nil, cmp.Or(last.Err, x.Shortfall(log))
	}
	return x, nil
}

// bury leaves all to the operator, who can look at a file before removing it.
func (inDirectory) bury(*Founding, []string) (bool, error) { return false, nil }

func (inDirectory) tidy(uint64, []string) error { return nil }
