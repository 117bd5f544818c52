package archive

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/name"
)

// CheckPurge returns an error wrapping env.ErrSymlink if a link stands where Purge would have to go.
func (d Directory) CheckPurge(chronicle string, story *string) error {
	dirs, err := d.storyDirs(chronicle, story)
	for _, dir := range dirs {
		if linked := d.FS.Revalidate(dir); errors.Is(linked, env.ErrSymlink) {
			return linked
		}
	}
	return err
}

// Purge leaves the directories, since an NFS client might not see one that came
// back, and all that is behind a symbolic link.
func (d Directory) Purge(chronicle string, story *string, upTo uint64) error {
	dirs, err := d.storyDirs(chronicle, story)
	failures := []error{err}
	for _, dir := range dirs {
		failures = append(failures, d.removeIf(dir, func(base string) bool {
			n, ours := ParseFileName(base)
			return ours && n.Incarnation <= upTo
		}))
	}
	for _, err := range failures {
		if err != nil && !errors.Is(err, env.ErrSymlink) {
			return err
		}
	}
	return nil
}

// RemoveDrafts clears away the half-written objects that have been abandoned.
func (d Directory) RemoveDrafts(abandoned func(FileName) bool) error {
	return d.removeIf(TempDir, func(base string) bool {
		n, ok := ParseFileName(strings.TrimSuffix(base, tempSuffix))
		return ok && abandoned(n)
	})
}

func (d Directory) storyDirs(chronicle string, story *string) ([]string, error) {
	if story != nil {
		return []string{name.Dir(chronicle, *story)}, nil
	}
	entries, err := d.List(name.Escape(chronicle))
	var dirs []string
	for _, entry := range entries {
		if story, ok := name.Unescape(entry); ok {
			dirs = append(dirs, name.Dir(chronicle, story))
		}
	}
	return dirs, err
}

func (d Directory) removeIf(dir string, doomed func(base string) bool) error {
	names, err := d.List(dir)
	if err != nil || names == nil {
		return err
	}
	return d.Remove(dir, slices.DeleteFunc(names, func(base string) bool { return !doomed(base) })...)
}

// Remove implements Archive.
func (d Directory) Remove(dir string, names ...string) error {
	for _, base := range names {
		// A link in a file's place is left, and must not keep the rest from going.
		if err := d.FS.Remove(dir + "/" + base); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, env.ErrSymlink) {
			return err
		}
	}
	return d.FS.SyncDir(dir)
}
