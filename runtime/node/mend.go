package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// OwnArchive returns where a data directory's archive is, unless another is configured.
func OwnArchive(dir string) string { return filepath.Join(dir, archiveName) }

// IsDataDir reports whether a node has run on a directory.
func IsDataDir(dir string) bool {
	info, err := os.Lstat(filepath.Join(dir, lockName))
	return err == nil && info.Mode().IsRegular()
}

// KeeperDirs returns the directories of the WALs in a data directory.
func KeeperDirs(dir string) (paths []string) {
	for {
		path := filepath.Join(dir, keeperName(len(paths)))
		if _, err := os.Lstat(path); err != nil {
			return paths
		}
		paths = append(paths, path)
	}
}

// SetKeeperAside renames one of the KeeperDirs, durably, so that a new keeper takes
// its place, and returns its new path.
func SetKeeperAside(path string) (string, error) {
	dir, aside := filepath.Dir(path), path+".old"
	keepers := KeeperDirs(dir)
	for n := 2; exists(aside); n++ {
		aside = fmt.Sprintf("%s.old%d", path, n)
	}
	if err := os.Rename(path, aside); err != nil {
		return "", err
	}
	if path != keepers[len(keepers)-1] { // The keepers' numbers must have no gap.
		return aside, MakePrivate(path)
	}
	return aside, host.SyncDir(dir)
}

// LinkArchive makes an archive elsewhere a data directory's own, durably.
func LinkArchive(dir, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if err := os.Remove(OwnArchive(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) { // It is an empty directory.
		return err
	}
	if err := os.Symlink(path, OwnArchive(dir)); err != nil {
		return err
	}
	return host.SyncDir(dir)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Abandon is Close for a node that has put nothing in its catalog. If the node made the
// catalog, it removes it, so that the directory does not seem to have a catalog of its own.
func (n *Node) Abandon() error {
	n.data.abandoned = !n.data.hadCatalog
	return n.Close()
}

// checkUnused refuses to make a catalog for an archive that has files. It would
// give out their incarnations again, and a destroy would then delete them.
func (n *Node) checkUnused() error {
	file := anyFile(archive.Directory{FS: n.archive})
	if file == "" {
		return nil
	}
	advice := "if its catalog is lost, run 'tidemark archive rebuild --data %[3]s'; if it is ChronoLog's, 'tidemark archive adopt --data %[3]s'"
	if n.options.Config.ArchiveDir != "" {
		advice += "; give either the same settings as here"
	}
	return fmt.Errorf("%s has files, such as %s, and %s has no catalog for them; "+advice, n.archivePath, file, n.options.Dir)
}

// anyFile returns the path of a log or a file of events, or "". What cannot be
// listed is left for the grapher to report.
func anyFile(a archive.Directory) string {
	if contents, _ := a.Contents(); len(contents.Logs) > 0 {
		return manifest.Path(contents.Logs[0])
	}
	chronicles, _ := a.List(".")
	for _, chronicle := range chronicles {
		if _, ok := name.Unescape(chronicle); !ok {
			continue
		}
		stories, _ := a.List(chronicle)
		for _, story := range stories {
			files, _ := a.List(chronicle + "/" + story)
			for _, file := range files {
				if _, ok := archive.ParseFileName(file); ok {
					return chronicle + "/" + story + "/" + file
				}
			}
		}
	}
	return ""
}
