package backup

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Source is the cluster that is backed up. A session.Session is one.
type Source interface {
	Flush(*wire.Scope) (manifest.Positions, error)
	Inventory() (*wire.Inventory, error)
	Files(chronicle, story string, through manifest.Positions) (*wire.FilesReply, error)
	ReadFile(path string, offset int64) ([]byte, error)
}

// Options configure Take.
type Options struct {
	// Patience is how long a file that the cluster lists may be absent, since NFS can hide one.
	Patience time.Duration
	// Progress, if not nil, is told how many bytes have been copied, and how many are to be.
	Progress func(done, total int64)
}

// Result is what Take has done.
type Result struct {
	*Backup
	Copied  Count
	Removed int64 // files
	// Untidy says why some that are no longer needed remain. The backup is whole all the same.
	Untidy error
}

// run is one Take.
type run struct {
	env      env.Env
	source   Source
	dir      directory
	patience time.Duration
	gauge    gauge

	through manifest.Positions // cover all that was acknowledged before the run
	faults  map[string]*fault  // by path
	drafts  uint64
	copied  Count
}

// story is one that the cluster had when the run began.
type story struct {
	manifest.Life
	files    []manifest.File // as last listed
	setbacks int             // listings that came to nothing
	failed   bool            // one of the files has not been had
}

// Take brings the backup in a directory up to date, so that it has every event that
// was acknowledged before the call. The caller sees to it that no other runs there.
func Take(e env.Env, source Source, disk env.FS, o Options) (Result, error) {
	r := &run{
		env: e, source: source, dir: directory{archive.Directory{FS: disk}}, patience: o.Patience,
		gauge: gauge{report: o.Progress}, faults: map[string]*fault{},
	}
	b, err := r.gather()
	if err == nil {
		err = env.Do(e, func() error { return r.dir.commit(b) })
	}
	if err != nil {
		return Result{}, err
	}
	removed, err := env.Get(e, func() (int64, error) { return r.dir.prune(b) })
	return Result{b, r.copied, removed, err}, nil
}

// gather copies the files, and returns the backup that they make.
func (r *run) gather() (b *Backup, err error) {
	began := r.env.Wall()
	// The token's rights, and whose directory it is, are better known before a long flush.
	first, err := r.inventory()
	if err != nil {
		return nil, err
	}
	if _, err := env.Get(r.env, func() (bool, error) { return r.dir.check(first.Cluster) }); err != nil {
		return nil, err
	}
	if r.through, err = r.source.Flush(nil); err != nil {
		return nil, err
	}
	if err := env.Do(r.env, func() error { return r.dir.claim(first.Cluster) }); err != nil {
		return nil, err
	}
	stories := make([]*story, len(first.Stories))
	for i, s := range first.Stories {
		stories[i] = &story{Life: manifest.LifeOf(s)}
	}
	if err := r.copyAll(stories); err != nil {
		return nil, err
	}
	// Files have later events too, so only an inventory from after them has counters that cover their ids.
	last, err := r.inventory()
	if err != nil {
		return nil, err
	}
	if last.Cluster != first.Cluster || last.Epoch.GetNumber() != first.Epoch.GetNumber() {
		return nil, errors.New("the cluster's archive was rebuilt meanwhile; run the backup again")
	}
	return assemble(began, last, stories), nil
}

func (r *run) inventory() (*wire.Inventory, error) {
	inventory, err := r.source.Inventory()
	if inventory.GetEpoch().GetFounding() {
		return nil, errors.New("an adoption, rebuild or restore of the cluster's archive is unfinished; finish that first")
	}
	return inventory, err
}

// assemble leaves out what was destroyed or has expired during the run. A story
// that was made during it is empty.
func assemble(began int64, inventory *wire.Inventory, stories []*story) *Backup {
	copied := map[manifest.Life][]manifest.File{}
	for _, s := range stories {
		copied[s.Life] = s.files
	}
	b := &Backup{Began: began, Inventory: inventory, Files: map[manifest.Life][]manifest.File{}}
	for _, s := range inventory.Stories {
		life := manifest.LifeOf(s)
		b.Files[life] = slices.DeleteFunc(copied[life], func(f manifest.File) bool { return f.Span.End <= s.Floor })
		inventory.Incarnations = max(inventory.Incarnations, s.Incarnation) // a later page may be newer than the counters
	}
	inventory.Keepers = nil // the files have all that the backup promises
	inventory.Epoch = &wire.Epoch{AfterProcess: inventory.Process, Adopted: inventory.Epoch.GetAdopted(), Manage: inventory.Epoch.GetManage()}
	return b
}

// copyAll works in rounds until it has, for each story, all the files of one listing.
// A file that fails has most likely been merged into another, which the next names.
func (r *run) copyAll(stories []*story) error {
	const maxSetbacks = 100
	for backoff := (wire.Backoff{}); len(stories) > 0; {
		var wanted []want
		err := each(r.env, stories, func(s *story) error {
			lacking, err := r.list(s)
			for _, f := range lacking {
				wanted = append(wanted, want{s, f})
				r.gauge.add(0, f.Bytes)
			}
			return err
		})
		if err != nil {
			return err
		}
		// The small files are the next to be merged.
		slices.SortStableFunc(wanted, func(a, b want) int { return cmp.Compare(a.Bytes, b.Bytes) })
		if err := cmp.Or(each(r.env, wanted, r.obtain), r.lasting(wanted)); err != nil {
			return err
		}
		stories = slices.DeleteFunc(slices.Clone(stories), func(s *story) bool { return !s.failed })
		for _, s := range stories {
			if s.setbacks > maxSetbacks {
				return fmt.Errorf("the files of %s keep going before they can be copied; raise grapher.removal_grace_secs", s.Dir())
			}
		}
		if len(stories) > 0 {
			r.env.Sleep(backoff.Next(r.env))
		}
	}
	return nil
}

// list asks for a story's files, and returns those that the directory lacks.
func (r *run) list(s *story) (lacking []manifest.File, err error) {
	s.files, s.failed = nil, false
	listing, err := r.source.Files(s.Chronicle, s.Story, r.through)
	switch {
	case errors.Is(err, errs.NotExist), err == nil && listing.Incarnation != s.Incarnation:
		return nil, nil // it has been destroyed
	case err != nil:
		return nil, fmt.Errorf("cannot list the files of %s: %w", s.Dir(), err)
	}
	files := make([]manifest.File, len(listing.Files))
	for i, f := range listing.Files {
		files[i] = manifest.File{Path: f.Path, Span: event.Span{Start: f.Start, End: f.End}, Events: f.Events, Bytes: f.Bytes, Adopted: f.Adopted}
	}
	s.files = files
	return env.Get(r.env, func() ([]manifest.File, error) { return r.dir.lacking(s.Life, files) })
}
