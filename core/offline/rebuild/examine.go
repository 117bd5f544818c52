package rebuild

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/hdf5"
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
		if c.err = archive.Stream(a, path, c.read); c.err == nil {
			break
		}
		a.Revalidate(path)
	}
	return c
}

func (c *content) read(r *io.SectionReader) error {
	f, err := hdf5.Open(r, r.Size())
	if err != nil {
		return err
	}
	defer f.Release()
	c.opened, c.Events, c.Bytes, c.Adopted = true, f.Len(), r.Size(), !f.Checksummed()
	if f.Checksummed() { // for the padding, which no row leads to
		if err := f.Verify(); err != nil {
			return err
		}
	}
	return c.scan(f.Scan(0, f.Len(), 1<<20))
}

func (c *content) scan(s *hdf5.Scanner) error {
	var previous, next event.Records
	for number := 0; ; {
		rows, err := s.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, row := range rows {
			next = next[:0].Append(event.Key{Time: row.Time, Client: row.Client, Index: row.Index}, row.Payload)
			switch {
			case row.Time > math.MaxInt64 || len(row.Payload) > event.MaxPayloadBytes:
				return fmt.Errorf("%w: row %d has a time or a size that no event can have", hdf5.ErrDamaged, number)
			case number == 0:
				c.Span.Start, c.storyID = row.Time, row.StoryID
			case event.Compare(previous.First(), next.First()) > 0:
				return fmt.Errorf("%w: row %d is out of order", hdf5.ErrDamaged, number)
			}
			raise(&c.client, row.Client)
			c.Span.End, previous, next, number = row.Time+1, next, previous, number+1
		}
	}
}

// against returns the file's error, or else one if it is not what its record says.
func (c content) against(record manifest.File) error {
	if c.err == nil && (c.Events != record.Events || c.Bytes != record.Bytes || c.Span != record.Span || c.Adopted != record.Adopted) {
		return fmt.Errorf("%w: it is not the file that the manifest recorded", hdf5.ErrDamaged)
	}
	return c.err
}

// IsOurs reports whether a file has our checksums. Its name does not tell it from one
// of ChronoLog's. It blocks.
func IsOurs(a archive.Tree, path string) (ours bool, err error) {
	err = archive.Stream(a, path, func(r *io.SectionReader) error {
		f, err := hdf5.Open(r, r.Size())
		ours = err == nil && f.Checksummed()
		return err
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
		if found[i] = examine(a, paths[i]); found[i].err != nil && !lasting(found[i].err) {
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
