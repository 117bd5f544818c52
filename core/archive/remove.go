package archive

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/name"
)

// CheckPurge returns an error wrapping env.ErrSymlink if a link stands where
// Purge would have to go.
func CheckPurge(disk env.FS, chronicle string, story *string) error {
	dirs, err := storyDirs(disk, chronicle, story)
	for _, dir := range dirs {
		if linked := disk.Revalidate(dir); errors.Is(linked, env.ErrSymlink) {
			return linked
		}
	}
	return err
}

// Purge durably removes the files of a story, or with a nil story of a whole
// chronicle, whose incarnation is at most upTo. Directories stay, since an NFS
// client might not see one that came back. So does all behind a symbolic link.
func Purge(disk env.FS, chronicle string, story *string, upTo uint64) error {
	dirs, err := storyDirs(disk, chronicle, story)
	failures := []error{err}
	for _, dir := range dirs {
		failures = append(failures, removeIf(disk, dir, func(base string) bool {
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

// RemoveTemporaries removes the half-written files that have been abandoned.
func RemoveTemporaries(disk env.FS, abandoned func(FileName) bool) error {
	return removeIf(disk, tempDir, func(base string) bool {
		n, ok := ParseFileName(strings.TrimSuffix(base, ".tmp"))
		return ok && abandoned(n)
	})
}

func storyDirs(disk env.FS, chronicle string, story *string) ([]string, error) {
	if story != nil {
		return []string{StoryDir(chronicle, *story)}, nil
	}
	entries, err := listFresh(disk, name.Escape(chronicle))
	var dirs []string
	for _, entry := range entries {
		if story, ok := name.Unescape(entry); ok {
			dirs = append(dirs, StoryDir(chronicle, story))
		}
	}
	return dirs, err
}

func removeIf(disk env.FS, dir string, doomed func(base string) bool) error {
	names, err := listFresh(disk, dir)
	if err != nil || names == nil {
		return err
	}
	for _, base := range names {
		if !doomed(base) {
			continue
		}
		// A link in a file's place is left, and must not keep the rest from going.
		if err := disk.Remove(dir + "/" + base); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, env.ErrSymlink) {
			return err
		}
	}
	return disk.SyncDir(dir)
}

// listFresh lists a directory past NFS's cache. It returns nil if there is no
// such directory, and an empty list for an empty one.
func listFresh(disk env.FS, dir string) ([]string, error) {
	Revalidate(disk, dir)
	names, err := disk.List(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, env.ErrNotDir):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return append([]string{}, names...), nil
	}
}

// Revalidate opens each directory on the way to a path, from the root down,
// so that an NFS client asks the server again about names that it once missed.
func Revalidate(disk env.FS, path string) {
	_ = disk.Revalidate(".") // the look-up that follows shows any fault
	for i, c := range path {
		if c == '/' {
			_ = disk.Revalidate(path[:i])
		}
	}
}
