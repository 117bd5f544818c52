package local

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// CheckStopped returns an error that names the daemons that are running, if any are.
func (c *Cluster) CheckStopped() error {
	var running []string
	for _, d := range c.Daemons {
		if pid, err := c.PID(d); err != nil {
			return err
		} else if pid != 0 {
			running = append(running, d.Name())
		}
	}
	if len(running) > 0 {
		return fmt.Errorf("the cluster in %s is running (%s); stop it first", c.Dir, strings.Join(running, ", "))
	}
	for _, d := range c.Daemons {
		// A daemon that was started by hand has no pid file.
		if err := node.CheckIdle(c.path(d.Name())); err != nil {
			return err
		}
	}
	return nil
}

// CheckArchive refuses an archive that has Tidemark's files and no manifest to
// say whose they are. Once the cluster had written one, Clean would take them for ours.
func (c *Cluster) CheckArchive() error {
	root := os.DirFS(c.ArchiveDir())
	// These fail only for a bad pattern.
	if logs, _ := fs.Glob(root, manifest.Dir+"/*.log"); len(logs) > 0 {
		return nil
	}
	files, _ := fs.Glob(root, "*/*/*.h5")
	for _, file := range files {
		if _, ok := archive.ParseFileName(filepath.Base(file)); ok {
			return fmt.Errorf("%s has another cluster's files, such as %s, and no manifest; choose another archive, "+
				"or start with --without-graphers and run 'tidemark archive rebuild'", c.ArchiveDir(), file)
		}
	}
	return nil
}

// Clean deletes the data and logs of a cluster that has stopped, and says what
// it has left in the archive and why.
func (c *Cluster) Clean() (left []string, err error) {
	if err := c.CheckStopped(); err != nil {
		return nil, err
	}
	left, done, err := c.cleanArchive()
	if err != nil {
		return left, err
	}
	doomed := []string{logsName, pidsName}
	for _, d := range c.Daemons {
		doomed = append(doomed, d.Name())
	}
	if done { // Otherwise the plan is needed to finish another time.
		doomed = append(doomed, planName, lockName)
	}
	for _, entry := range doomed {
		if err := os.RemoveAll(c.path(entry)); err != nil {
			return left, err
		}
	}
	removeEmptyDirs(c.Dir)
	return left, nil
}

// cleanArchive deletes only files that the cluster has written. It follows no
// symbolic link but the root, and keeps the manifest for the files behind one.
func (c *Cluster) cleanArchive() (left []string, done bool, err error) {
	if c.InStores() {
		return nil, true, nil // The archive goes with the stores' data.
	}
	root := c.ArchiveDir()
	disk, err := host.OpenDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, true, nil
	} else if err != nil {
		return nil, false, err
	}
	defer disk.Close()
	d := archive.Directory{FS: disk}
	epoch, err := c.checkOwner(d)
	if errors.Is(err, manifest.ErrForeign) {
		return []string{fmt.Sprintf("%s is left as it is, since it is another cluster's archive", root)}, true, nil
	} else if err != nil {
		return nil, false, fmt.Errorf("%s: %w", root, err)
	}
	// Without the inventory, any epoch but the first may have begun with an adoption.
	inventory, _ := archive.ReadInventoryOf(d, epoch)
	spare := epoch > 0 && (inventory == nil || inventory.Epoch.Spares(1))
	left, err = purge(d, spare)
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", root, err)
	}
	if len(left) > 0 {
		return append(left, fmt.Sprintf("%s is left, since it lists the files behind links; remove the links and clean again",
			filepath.Join(root, manifest.Dir))), false, nil
	}
	doomed := []string{archive.TempDir, manifest.Dir, archive.InventoryDir}
	if spare {
		left = []string{fmt.Sprintf("ChronoLog's files and logs in %s are left, since they were adopted without --manage", root)}
		doomed, err = []string{archive.TempDir, archive.InventoryDir}, rebuild.RemoveManifest(d)
	}
	for _, dir := range doomed {
		if err == nil {
			err = os.RemoveAll(filepath.Join(root, dir))
		}
	}
	return left, true, err
}

// checkOwner returns the archive's epoch, or an error unless it is this cluster's.
func (c *Cluster) checkOwner(d archive.Directory) (epoch uint64, err error) {
	epoch, err = rebuild.NewestEpoch(d)
	if err != nil {
		return 0, err
	}
	if c.ID == 0 && (epoch > 0 || c.CheckArchive() != nil) { // The cluster has never run, so it has written nothing.
		return 0, manifest.ErrForeign
	}
	return epoch, d.CheckOwner(cmp.Or(c.ID, noCluster), epoch)
}

// noCluster is no cluster's id, since real ids are odd.
const noCluster = 2

// purge deletes the files of every story, and names the links that it has met.
func purge(d archive.Directory, spareAdopted bool) (links []string, err error) {
	entries, err := d.List(".")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		chronicle, ok := name.Unescape(entry)
		if !ok {
			continue
		}
		if err := d.CheckPurge(chronicle, nil); errors.Is(err, env.ErrSymlink) {
			links = append(links, fmt.Sprintf("chronicle %q is not wholly deleted: %v", chronicle, err))
		}
		if spareAdopted {
			err = purgeOurs(d, entry)
		} else {
			err = d.Purge(chronicle, nil, math.MaxUint64)
		}
		if err != nil && !errors.Is(err, env.ErrSymlink) {
			return nil, err
		}
	}
	return links, nil
}

// purgeOurs deletes a chronicle's files if they have our checksums.
func purgeOurs(d archive.Directory, chronicle string) error {
	stories, err := d.List(chronicle)
	for _, story := range stories {
		dir := chronicle + "/" + story
		files, err := d.List(dir)
		files = slices.DeleteFunc(files, func(file string) bool { return !isOurs(d, dir, file) })
		if len(files) > 0 {
			err = d.Remove(dir, files...)
		}
		if err != nil && !errors.Is(err, env.ErrSymlink) {
			return err
		}
	}
	return err
}

func isOurs(d archive.Directory, dir, file string) bool {
	_, named := archive.ParseFileName(file)
	ours, _ := rebuild.IsOurs(d, dir+"/"+file) // In doubt the file stays.
	return named && ours
}

// removeEmptyDirs removes every directory under root, itself included, that has
// no file or link below it.
func removeEmptyDirs(root string) {
	var dirs []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // What cannot be read stays.
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir) // This fails unless the directory is empty.
	}
}
