package rebuild

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
)

// content is what a reading of a whole file has found.
type content struct {
	manifest.File
	opened  bool   // or else only its path is known
	storyID uint64 // of its first row
	client  uint64 // the highest that a counter could have given out
	err     error
}

// examine reads a file, and does not take one bad reading for an answer.
func examine(a archive.Tree, path string) (c content) {
	for range 2 {
		c = content{File: manifest.File{Path: path}}
		c.err = table.With(a, path, c.read)
		if c.err == nil {
			break
		}
		a.Revalidate(path)
	}
	return c
}

func (c *content) read(t *table.Table) error {
	first := true
	err := t.Survey(func(row *table.Row) {
		if first {
			c.storyID, first = row.StoryID, false
		}
		raise(&c.client, row.Client)
	})
	c.File, c.opened = t.Found, true
	return err
}

// against returns the file's error, or else one if it is not what its record says.
func (c content) against(record manifest.File) error {
	return cmp.Or(c.err, table.Check(c.File, record))
}

// IsOurs reports whether a file has our checksums. Its name does not tell it from one
// of ChronoLog's. It blocks.
func IsOurs(a archive.Tree, path string) (ours bool, err error) {
	err = table.With(a, path, func(t *table.Table) error {
		ours = !t.Found.Adopted
		return nil
	})
	if lasting(err) {
		return false, nil
	}
	return ours, err
}

// contents has the files that have been examined, by path. A name is never used
// for another file, so each is read once.
type contents map[string]content

// examine adds files. It fails for one that another try might be able to read.
func (all contents) examine(e env.Env, a archive.Tree, paths []string, progress Progress) error {
	paths = slices.DeleteFunc(paths, func(path string) bool { _, known := all[path]; return known })
	found := make([]content, len(paths))
	err := each(e, len(paths), progress.of("checking", "file"), func(i int) error {
		found[i] = examine(a, paths[i])
		if found[i].err != nil && !lasting(found[i].err) {
			return fmt.Errorf("cannot read %s: %w", paths[i], found[i].err)
		}
		return nil
	})
	for _, c := range found {
		all[c.Path] = c
	}
	return err
}

// of takes a file that has not been examined for one that is not there.
func (all contents) of(path string) content {
	if c, ok := all[path]; ok {
		return c
	}
	return content{File: manifest.File{Path: path}, err: fs.ErrNotExist}
}
