package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/hdf5"
)

// want is a file to copy.
type want struct {
	story *story
	manifest.File
}

// lacking returns those of a story's files that are to be copied, and makes their
// directory. A name is never used twice, and a file gets it only once it has been
// verified, so one that is there is not read again.
func (d directory) lacking(life manifest.Life, files []manifest.File) (lacking []manifest.File, err error) {
	for _, f := range files {
		if path.Dir(f.Path) != life.Dir() || !fs.ValidPath(f.Path) {
			return nil, fmt.Errorf("the cluster lists %q among the files of %s", f.Path, life.Dir())
		}
		size := int64(-1)
		err := archive.Stream(d, f.Path, func(r *io.SectionReader) error { size = r.Size(); return nil })
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if size != f.Bytes {
			lacking = append(lacking, f)
		}
	}
	if len(lacking) == 0 {
		return nil, nil
	}
	return lacking, d.MakeDirs(life.Dir())
}

// fault is a file that the cluster did not have, or not intact.
type fault struct {
	err   error
	tries int
	since env.Instant
}

// obtain copies a file. That it is absent or damaged is noted, and no error as yet.
func (r *run) obtain(w want) error {
	received, err := r.fetch(w.File)
	if err == nil {
		delete(r.faults, w.Path)
		r.copied.add(w.File)
		return nil
	}
	r.gauge.add(-received, -w.Bytes)
	if !errors.Is(err, errs.NotExist) && !errors.Is(err, hdf5.ErrDamaged) && !errors.Is(err, hdf5.ErrUnsupported) {
		return fmt.Errorf("cannot copy %s: %w", w.Path, err)
	}
	f := r.faults[w.Path]
	if f == nil {
		f = &fault{since: r.env.Now()}
		if r.faults[w.Path] = f; !w.story.failed {
			w.story.setbacks++
		}
	}
	f.err, f.tries, w.story.failed = err, f.tries+1, true
	return nil
}

// lasting returns an error for the files that keep being listed, and keep failing.
func (r *run) lasting(wanted []want) error {
	const tries, maxNamed = 3, 10
	var lost []error
	for _, w := range wanted {
		switch f := r.faults[w.Path]; {
		case f == nil || f.tries < tries:
		case !errors.Is(f.err, errs.NotExist):
			lost = append(lost, fmt.Errorf("the cluster's %s: %w", w.Path, f.err))
		case r.env.Now().Sub(f.since) >= r.patience:
			lost = append(lost, fmt.Errorf("the cluster's %s is missing", w.Path))
		}
	}
	if len(lost) == 0 {
		return nil
	}
	next := errors.New("'tidemark archive verify' on the cluster's archive names all such files")
	return errors.Join(append(slices.Clone(lost[:min(len(lost), maxNamed)]), next)...)
}

// fetch copies a file to a draft, which gets its name if it proves intact.
func (r *run) fetch(f manifest.File) (received int64, err error) {
	r.drafts++
	disk, temp := r.dir.FS, archive.TempDir+"/"+archive.FileName{Sequence: r.drafts}.String()+".tmp"
	draft, err := env.Get(r.env, func() (env.File, error) { return disk.Create(temp) })
	if err != nil {
		return 0, err
	}
	received, failure := r.download(f, draft)
	return received, env.Do(r.env, func() error {
		err := failure
		if err == nil {
			err = verify(io.NewSectionReader(draft, 0, received), f)
		}
		if err == nil {
			err = draft.Sync()
		}
		if err = cmp.Or(err, draft.Close()); err == nil {
			err = disk.Rename(temp, f.Path)
		}
		if err != nil {
			_ = disk.Remove(temp) // or else the next run does
		}
		return err
	})
}

func (r *run) download(f manifest.File, to io.WriterAt) (received int64, err error) {
	for received < f.Bytes {
		piece, err := r.source.ReadFile(f.Path, received)
		if err != nil || len(piece) == 0 {
			return received, err
		}
		if _, err := env.Get(r.env, func() (int, error) { return to.WriteAt(piece, received) }); err != nil {
			return received, err
		}
		received += int64(len(piece))
		r.gauge.add(int64(len(piece)), 0)
	}
	return received, nil
}

// verify reads all of a file, and holds it against its record.
func verify(r *io.SectionReader, record manifest.File) error {
	if r.Size() != record.Bytes {
		return fmt.Errorf("%w: it has %d bytes, and its record says %d", hdf5.ErrDamaged, r.Size(), record.Bytes)
	}
	f, err := hdf5.Open(r, r.Size())
	switch {
	case err != nil:
		return err
	case f.Len() != record.Events:
		return fmt.Errorf("%w: it has %d events, and its record says %d", hdf5.ErrDamaged, f.Len(), record.Events)
	case !f.Checksummed() && !record.Adopted:
		return fmt.Errorf("%w: it has lost its checksums", hdf5.ErrDamaged)
	default:
		return f.Verify()
	}
}
