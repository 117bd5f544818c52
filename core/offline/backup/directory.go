package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/name"
)

// lostAndFound is all that an empty disk has.
const lostAndFound = "lost+found"

// directory is where backups go. All its methods block, and belong inside Offload.
type directory struct{ archive.Directory }

var errLive = errors.New("it is a cluster's archive, and no backup; name another directory")

// epoch returns that of the view, or 0 if there is none.
func (d directory) epoch() (uint64, error) {
	contents, err := d.Contents()
	if slices.ContainsFunc(contents.Logs, func(log string) bool { return log != manifest.BaseLog(manifest.EpochOf(log)) }) {
		return 0, errLive // a grapher has been at work here
	}
	return contents.Epoch(), err
}

// Check returns an error unless a directory is empty or has a backup, finished or
// not. It changes nothing. It blocks, and belongs inside Offload.
func Check(disk env.FS) error {
	_, err := directory{archive.Directory{FS: disk}}.check(anyCluster)
	return err
}

const anyCluster = 0

// check is Check for one cluster's backup.
func (d directory) check(cluster uint64) (*History, error) {
	h, err := openHistory(d)
	switch {
	case err != nil:
		return nil, err
	case h.isUnmarked():
		return h, d.checkEmpty()
	case cluster != anyCluster && h.mark.Cluster != 0 && h.mark.Cluster != cluster:
		return nil, fmt.Errorf("it is the backup of another cluster, %x, and this is %x; name another directory", h.mark.Cluster, cluster)
	default:
		return h, nil
	}
}

func (d directory) checkEmpty() error {
	names, err := d.List(".")
	names = slices.DeleteFunc(names, func(name string) bool { return name == MarkDir || name == archive.TempDir || name == lostAndFound })
	switch {
	case slices.Contains(names, manifest.Dir), slices.Contains(names, archive.InventoryDir):
		return fmt.Errorf("it is a cluster's archive, or a backup that has lost its %s; name another directory", MarkDir)
	case len(names) > 0:
		return fmt.Errorf("it is no backup, and has other things in it, such as %q; name a directory that is new or empty", names[0])
	default:
		return err
	}
}

func (d directory) removeIf(dir string, doomed func(base string) bool) (int64, error) {
	names, err := list(d, dir)
	names = slices.DeleteFunc(names, func(base string) bool { return !doomed(base) })
	if len(names) == 0 {
		return 0, err
	}
	return int64(len(names)), d.Remove(dir, names...)
}

// storyDirs returns whatever lies where a story's directory would.
func storyDirs(a archive.Tree) (dirs []string, err error) {
	chronicles, err := a.List(".")
	for _, chronicle := range chronicles {
		if _, ok := name.Unescape(chronicle); !ok {
			continue
		}
		stories, failure := list(a, chronicle)
		for _, story := range stories {
			dirs = append(dirs, chronicle+"/"+story)
		}
		err = cmp.Or(err, failure)
	}
	return dirs, err
}

// list passes over what cannot be ours: links, and directories such as lost+found that are another user's.
func list(a archive.Tree, dir string) ([]string, error) {
	names, err := a.List(dir)
	if errors.Is(err, env.ErrSymlink) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return names, err
}
