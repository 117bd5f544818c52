package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/wire"
)

// margin is how far a restored cluster's counters are above the backup's. The lost one
// went on giving out ids, which live on in its clients and in what may be saved of it.
const margin = 1 << 32

// RestoreOptions configure Restore.
type RestoreOptions struct {
	// NoRetention leaves out every retention. Floors stay.
	NoRetention bool
	// SkipDamaged goes on without the files that the backup has lost.
	SkipDamaged bool
	// Progress, if not nil, is told how many bytes are in place, and how many are to be.
	Progress func(done, total int64)
}

// DamageError names the files that a backup has lost.
type DamageError struct{ Files []error }

func (e *DamageError) Error() string { return errors.Join(e.Files...).Error() }

// Restore gives a new cluster the backup b, which was read from a directory. It returns
// what it has restored, and the files that it was allowed to go without. From its first
// change until it has finished, in this call or a later, the cluster does nothing else.
func Restore(site rebuild.Site, disk env.FS, b *Backup, o RestoreOptions) (restored *Backup, skipped []error, err error) {
	state, err := site.Ask(wire.Founding_RESTORE)
	if err != nil {
		return nil, nil, err
	}
	if err := env.Do(site.Env, func() error { return checkVacant(site.Archive, state.Inventory.Cluster, b) }); err != nil {
		return nil, nil, err
	}
	inventory := inventoryFor(b, o)
	founding, err := site.Begin(wire.Founding_RESTORE, inventory)
	if err != nil {
		return nil, nil, err
	}
	lost, err := copyBack(founding, archive.Directory{FS: disk}, b, &gauge{total: b.Size().Bytes, report: o.Progress})
	if err != nil {
		return nil, nil, err
	}
	restored, files := &Backup{Run: b.Run, Began: b.Began, Inventory: inventory, Files: map[manifest.Life][]manifest.File{}}, map[uint64][]rebuild.File{}
	for _, s := range inventory.Stories {
		life := manifest.LifeOf(s)
		for _, f := range b.Files[life] {
			if lost[f.Path] != nil {
				skipped = append(skipped, lost[f.Path])
				continue
			}
			restored.Files[life], files[s.Incarnation] = append(restored.Files[life], f), append(files[s.Incarnation], rebuild.File{File: f})
		}
	}
	if len(skipped) > 0 && !o.SkipDamaged {
		return nil, nil, &DamageError{skipped}
	}
	return restored, skipped, founding.Finish(inventory, files)
}

func inventoryFor(b *Backup, o RestoreOptions) *wire.Inventory {
	inventory := proto.CloneOf(b.Inventory)
	inventory.Incarnations += margin
	inventory.Clients += margin
	if o.NoRetention {
		for _, c := range inventory.Chronicles {
			c.Retention = nil
		}
		for _, s := range inventory.Stories {
			s.Retention = nil
		}
	}
	return inventory
}

// checkVacant refuses an archive that has more than a restore of b by this cluster would leave.
func checkVacant(a archive.Tree, cluster uint64, b *Backup) error {
	expected := map[string]bool{}
	for f := range b.All() {
		expected[f.Path], expected[path.Dir(f.Path)], expected[path.Dir(path.Dir(f.Path))] = false, true, true
	}
	other, err := firstStray(a, expected)
	if err != nil {
		return err
	}
	contents, err := a.Contents()
	for _, log := range contents.Logs {
		if errors.Is(a.ReadLog(cluster, log, manifest.Cursor{}).Err, manifest.ErrForeign) {
			other = manifest.Path(log)
		}
	}
	if other != "" {
		return fmt.Errorf("the archive has other data, such as %s; restore into one that is empty", other)
	}
	return err
}

// firstStray returns a path that is not among those expected, which are true if they are directories.
func firstStray(a archive.Tree, expected map[string]bool) (string, error) {
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		names, err := a.List(dirs[0])
		if err != nil {
			return "", err
		}
		for _, name := range names {
			entry := path.Join(dirs[0], name)
			switch isDir, known := expected[entry]; {
			case isDir:
				dirs = append(dirs, entry)
			case !known && !slices.Contains([]string{archive.TempDir, archive.InventoryDir, manifest.Dir, lostAndFound}, entry):
				return entry, nil
			}
		}
	}
	return "", nil
}

// copyBack puts the backup's files in place durably, and returns what is wrong with those that it has lost.
func copyBack(to *rebuild.Founding, from archive.Tree, b *Backup, g *gauge) (lost map[string]error, err error) {
	files, lost := slices.Collect(b.All()), map[string]error{}
	var dirs []string
	for _, f := range files {
		dirs = append(dirs, path.Dir(f.Path))
	}
	dirs = slices.Compact(dirs)
	inEachDir := func(do func(dir string) error) error {
		return each(to.Env, dirs, func(dir string) error { return env.Do(to.Env, func() error { return do(dir) }) })
	}
	if d, inDirectory := archive.DirectoryOf(to.Archive); inDirectory {
		if err := env.Do(to.Env, func() error { return d.RemoveDrafts(func(archive.FileName) bool { return true }) }); err != nil {
			return nil, err
		}
		if err := inEachDir(d.MakeDirs); err != nil {
			return nil, err
		}
	}
	err = each(to.Env, files, func(f manifest.File) error {
		var damage, err error
		draft := to.Draft()
		to.Env.Offload(func() { damage, err = place(to.Archive, from, b.checked(f), draft) })
		if err != nil {
			return fmt.Errorf("cannot restore %s: %w", f.Path, err)
		}
		g.add(f.Bytes, 0)
		if damage != nil {
			lost[f.Path] = damage
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// To remove nothing syncs the directory, which an interrupted run may not have.
	return lost, inEachDir(func(dir string) error { return to.Archive.Remove(dir) })
}

// place copies a file unless it is there intact. Damage is what is wrong with the backup's.
func place(to, from archive.Tree, f checked, draft archive.FileName) (damage, err error) {
	if _, err := f.verifyIn(to); err == nil {
		return nil, nil
	}
	if _, err := f.verifyIn(from); err != nil {
		return faultOf(f.Path, err), nil
	}
	err = to.Put(f.Path, draft, func(w io.Writer) error {
		return archive.Stream(from, f.Path, func(r *io.SectionReader) error {
			_, err := io.CopyBuffer(w, r, make([]byte, min(f.Bytes, 1<<20)))
			return err
		})
	})
	if err == nil {
		_, err = f.verifyIn(to)
	}
	return nil, err
}

// Expiring returns the stories of which a retention by age keeps less, at the given time, than the backup has.
func (b *Backup) Expiring(now int64) (lives []manifest.Life) {
	inherited := map[string]*wire.Retention{}
	for _, c := range b.Inventory.Chronicles {
		inherited[c.Name] = c.Retention
	}
	for _, s := range b.Inventory.Stories {
		life, age := manifest.LifeOf(s), cmp.Or(s.Retention, inherited[s.Chronicle]).GetAgeNs()
		tooOld := func(f manifest.File) bool {
			oldest := f.Span.Start
			if oldest < s.Floor { // then it is not known, and a floor lags by up to an hour anyway
				oldest = min(s.Floor+uint64(time.Hour), f.Span.End-1)
			}
			return int64(oldest) < now-age
		}
		if age > 0 && !b.Inventory.Epoch.Spares(s.Incarnation) && slices.ContainsFunc(b.Files[life], tooOld) {
			lives = append(lives, life)
		}
	}
	return lives
}
