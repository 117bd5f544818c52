package rebuild

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
)

// asideSuffix ends the names of logs and checkpoints that a later epoch has outdated.
const asideSuffix = ".outdated"

// setAside renames our logs and checkpoints of earlier epochs. A grapher that wakes
// up can then append to none, so every file that has a record is there to be listed.
func setAside(a archive.Directory, epoch uint64) error {
	names, err := a.List(manifest.Dir)
	if err != nil || names == nil {
		return err
	}
	contents := manifest.ContentsOf(names)
	logs, err := ourLogs(a, slices.DeleteFunc(contents.Logs, func(log string) bool { return manifest.EpochOf(log) >= epoch }))
	if err != nil {
		return err
	}
	var outdated []string
	for _, log := range logs {
		outdated = append(outdated, manifest.Path(log))
	}
	for _, c := range contents.Checkpoints {
		if c.Epoch < epoch {
			outdated = append(outdated, c.Path())
		}
	}
	for _, from := range outdated {
		if err := renameSafely(a.FS, from, from+asideSuffix, names); err != nil {
			return err
		}
	}
	return a.FS.SyncDir(manifest.Dir)
}

// renameSafely first moves a file that has the new name, as when a log has been put
// back from a copy, to a name that is not taken.
func renameSafely(disk env.FS, from, to string, taken []string) error {
	isTaken := func(name string) bool { _, found := slices.BinarySearch(taken, path.Base(name)); return found }
	free := to
	for n := 2; isTaken(free); n++ {
		free = fmt.Sprint(to, n)
	}
	if free != to {
		if err := disk.Rename(to, free); err != nil {
			return err
		}
	}
	return disk.Rename(from, to)
}

// ourLogs leaves out those that may be ChronoLog's, and refuses one of a newer release.
func ourLogs(a archive.Tree, logs []string) (ours []string, _ error) {
	const enough = 4 << 10
	if _, inDirectory := archive.DirectoryOf(a); !inDirectory { // only our graphers write to the catalog
		return logs, nil
	}
	for _, log := range logs {
		var start []byte
		err := archive.Stream(a, manifest.Path(log), func(r *io.SectionReader) (err error) {
			start, err = io.ReadAll(io.LimitReader(r, enough))
			return err
		})
		if err != nil {
			return nil, err
		}
		first, _, _ := bytes.Cut(start, []byte("\n"))
		var opening manifest.Record
		if _, err := manifest.Parse(slices.Concat(first, []byte("\n"))); errors.Is(err, manifest.ErrForeign) && json.Unmarshal(first, &opening) == nil && opening.Seq > 0 {
			return nil, fmt.Errorf("%s: %w", manifest.Path(log), err)
		}
		if manifest.EpochOf(log) > 0 || bytes.Contains(start, []byte(`,"crc":`)) || bytes.Contains(start, []byte(`,"seq":`)) {
			ours = append(ours, log)
		}
	}
	return ours, nil
}

// RemoveManifest deletes our logs and checkpoints, those that were set aside too, and
// leaves ChronoLog's. It blocks.
func RemoveManifest(d archive.Directory) error {
	epoch, err := NewestEpoch(d)
	if err == nil {
		err = setAside(d, epoch+1)
	}
	if err != nil {
		return err
	}
	names, err := d.List(manifest.Dir)
	if err != nil || names == nil {
		return err
	}
	return d.Remove(manifest.Dir, slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasSuffix(strings.TrimRight(name, "0123456789"), asideSuffix)
	})...)
}

// formerly shows a reader the manifest as it was before anything was set aside.
type formerly struct{ env.FS }

func (f formerly) Open(name string) (env.File, error) {
	file, err := f.FS.Open(name)
	if errors.Is(err, fs.ErrNotExist) && path.Dir(name) == manifest.Dir {
		return f.FS.Open(name + asideSuffix)
	}
	return file, err
}

func (f formerly) List(dir string) ([]string, error) {
	names, err := f.FS.List(dir)
	if dir == manifest.Dir {
		names = formerNames(names)
	}
	return names, err
}

func formerNames(names []string) []string {
	former := make([]string, len(names))
	for i, name := range names {
		former[i] = strings.TrimSuffix(name, asideSuffix)
	}
	slices.Sort(former)
	return slices.Compact(former)
}
