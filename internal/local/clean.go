package local

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/name"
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
		// One that was started by hand has no pid file.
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
			return fmt.Errorf("%s has another cluster's files, such as %s, and no manifest; choose another archive", c.ArchiveDir(), file)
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
	if done { // or else the plan is needed to finish another time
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
	root := c.ArchiveDir()
	disk, err := host.OpenDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, true, nil
	} else if err != nil {
		return nil, false, err
	}
	defer disk.Close()
	if err := manifest.CheckOwner(disk, c.ID, 0); errors.Is(err, manifest.ErrForeign) {
		return []string{fmt.Sprintf("%s is left as it is, since it is another cluster's archive", root)}, true, nil
	} else if err != nil {
		return nil, false, fmt.Errorf("%s: %w", root, err)
	}
	if left, err = purge(disk); err != nil {
		return nil, false, fmt.Errorf("%s: %w", root, err)
	}
	if len(left) > 0 {
		return append(left, fmt.Sprintf("%s is left, since it lists the files behind links; remove the links and clean again",
			filepath.Join(root, manifest.Dir))), false, nil
	}
	for _, dir := range []string{archive.TempDir, archive.InventoryDir, manifest.Dir} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(root, dir)))
	}
	return nil, true, err
}

// purge deletes the files of every story, and names the links that it has met.
func purge(disk env.FS) (links []string, err error) {
	entries, err := disk.List(".")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		chronicle, ok := name.Unescape(entry)
		if !ok {
			continue
		}
		if err := (archive.Directory{FS: disk}).CheckPurge(chronicle, nil); errors.Is(err, env.ErrSymlink) {
			links = append(links, fmt.Sprintf("chronicle %q is not wholly deleted: %v", chronicle, err))
		}
		if err := (archive.Directory{FS: disk}).Purge(chronicle, nil, math.MaxUint64); err != nil {
			return nil, err
		}
	}
	return links, nil
}

// removeEmptyDirs removes every directory under root, itself included, that has
// no file or link below it.
func removeEmptyDirs(root string) {
	var dirs []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // what cannot be read stays
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir) // which fails unless it is empty
	}
}
