package backup

import (
	"io"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// convertBytes is about half of the memory that the conversion of one file takes.
const convertBytes = 16 << 20

// converts reports whether the job writes a file in another layout than it has.
func (j *job) converts(f manifest.File) bool { return j.layout != nil && f.Layout.Wire() != *j.layout }

// convertedPath returns where a file lies once it is in the job's layout.
func (j *job) convertedPath(f manifest.File) string {
	ending := ".cols"
	if *j.layout == wire.Layout_CHRONOLOG {
		ending = ".vlen"
	}
	at := max(strings.LastIndex(f.Path, ".vlen"), strings.LastIndex(f.Path, ".cols"))
	if at < strings.LastIndex(f.Path, "/") { // ChronoLog's manifest may name any file.
		return f.Path + ending + ".h5"
	}
	return f.Path[:at] + ending + f.Path[at+len(ending):]
}

// findConverted notes a file that an interrupted run has converted.
func (j *job) findConverted(f manifest.File) error {
	found, err := env.Get(j.env, func() (found manifest.File, err error) {
		err = table.With(j.dir, j.convertedPath(f), func(t *table.Table) error {
			err := t.Survey(func(*table.Row) {})
			found = t.Found
			return err
		})
		return found, err
	})
	switch {
	case err != nil:
		return err
	case found.Layout.Wire() != *j.layout || found.Span != f.Span:
		return table.Damaged("it is not the file that is wanted")
	}
	j.sound[f.Path], j.converted[f.Path] = "", found
	return nil
}

// convert writes the events of a file that has been fetched to a draft. It belongs inside Offload.
func (j *job) convert(life manifest.Life, f manifest.File, draft string, name archive.FileName, packing table.Packing) (written manifest.File, err error) {
	path := j.convertedPath(f)
	f.Path = draft
	err = j.dir.Put(path, name, func(w io.Writer) (err error) {
		written, err = packing.Encode(w, life, scan.EventsOf(j.dir, []manifest.File{f}, convertBytes))
		return err
	})
	written.Path, written.Span = path, f.Span
	return written, err
}
