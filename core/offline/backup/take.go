package backup

import (
	"errors"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Source is the cluster that is backed up. A session.Session is one.
type Source interface {
	Flush(*wire.Scope) (manifest.Positions, error)
	Inventory() (*wire.Inventory, error)
	HasForgotten(*wire.Stamp) (bool, error)
	Files(chronicle, story string, through manifest.Positions) (*wire.FilesReply, error)
	ReadFile(path string, offset int64) ([]byte, error)
}

// Options configure Take. An export goes by the first two.
type Options struct {
	// Patience is how long a file that the cluster lists may be absent, since NFS can hide one.
	Patience time.Duration
	// Progress, if not nil, is told how many bytes have been checked or copied, and how many are to be.
	Progress func(done, total int64)
	// Keep is how long what a run drops stays. With nil it is DefaultKeep, or the last run's
	// if that is longer, so that one run without it removes nothing early.
	Keep *time.Duration
	// Uptime, if not nil, returns the parts of a Moment that do not depend on the date.
	Uptime func() (boot string, uptime time.Duration)
	// AcceptLoss goes on where there would be a SourceError or a HistoryError.
	AcceptLoss bool
}

// Result is what Take has done.
type Result struct {
	*Backup
	Change
	Runs    []Run // that the directory has now
	Copied  Count
	Removed int64    // files
	Mended  []string // what was damaged or missing in the directory, and is whole again
	GivenUp []error  // what earlier runs have lost, if that has been accepted in this one
	// Untidy says why some files that are no longer needed remain. The backup is whole all the same.
	Untidy error
}

// taker is one Take.
type taker struct {
	*job
	options Options
	history *upkeep
	keep    time.Duration
	damaged map[string]error // by path: the directory's files that are not sound
}

// Take adds a run to the backup in a directory, which has every event that was acknowledged
// before the call. Without an error, every file of every run there has been read and found
// sound, or its loss accepted. With a HistoryError the result holds too. The caller sees to it
// that no other runs there.
func Take(e env.Env, source Source, disk env.FS, o Options) (Result, error) {
	t := &taker{job: newJob(e, source, disk, o), options: o}
	began := e.Wall()
	first, err := t.prepare()
	if err != nil {
		return Result{}, err
	}
	t.damaged = t.audit()
	b, err := t.gather(began, first)
	if err != nil {
		return Result{}, err
	}
	change, err := t.judge(b)
	if err != nil {
		return Result{}, err
	}
	t.fetchForEarlierRuns(t.damaged)
	b.Ended = t.now()
	if err := env.Do(e, func() error { return t.history.commit(b, ordered.Keys(t.sound)) }); err != nil {
		return Result{}, err
	}
	return t.conclude(Result{Backup: b, Change: change, Copied: t.copied})
}

func (t *taker) now() Moment {
	now := Moment{Wall: t.env.Wall()}
	if t.options.Uptime != nil {
		now.Boot, now.Uptime = t.options.Uptime()
	}
	return now
}

// prepare flushes the cluster and readies the directory, and returns the stories to copy.
func (t *taker) prepare() (*wire.Inventory, error) {
	// The token's rights, and whose directory it is, are better known before a long flush.
	first, err := t.inventory()
	if err != nil {
		return nil, err
	}
	if _, err := env.Get(t.env, func() (*History, error) { return t.dir.check(first.Cluster) }); err != nil {
		return nil, err
	}
	t.through, err = t.source.Flush(nil)
	if err != nil {
		return nil, err
	}
	t.history, err = env.Get(t.env, func() (*upkeep, error) { return t.dir.claim(first.Cluster) })
	if err != nil {
		return nil, err
	}
	t.named, t.keep = t.history.named, max(DefaultKeep, t.history.newest().Keep)
	if t.options.Keep != nil {
		t.keep = *t.options.Keep
	}
	// What has had its time makes room first, or else a disk that is full would stay so.
	now := t.now()
	return first, env.Do(t.env, func() error { return t.history.expire(now, t.keep, false) })
}

// gather copies the files, and returns the backup that they make.
func (t *taker) gather(began int64, first *wire.Inventory) (*Backup, error) {
	stories := make([]*story, len(first.Stories))
	for i, s := range first.Stories {
		stories[i] = &story{Life: manifest.LifeOf(s)}
	}
	if err := t.copyAll(stories); err != nil {
		return nil, err
	}
	// Files have later events too, so only an inventory from after them has counters that cover their ids.
	last, err := t.inventory()
	if err != nil {
		return nil, err
	}
	if last.Cluster != first.Cluster || last.Epoch.GetNumber() != first.Epoch.GetNumber() {
		return nil, errors.New("the cluster's archive was rebuilt meanwhile; run the backup again")
	}
	b := t.assemble(began, last, stories)
	b.Keep, b.SourceEpoch = t.keep, first.Epoch.GetNumber()
	return b, nil
}

// judge refuses a run that lacks events of the one before. A rebuild since then excuses
// that, since it has had the operator accept its losses.
func (t *taker) judge(b *Backup) (Change, error) {
	forgetful, err := wentBack(t.source, t.history.previous, b)
	if err != nil {
		return Change{}, err
	}
	change, err := env.Get(t.env, func() (Change, error) { return t.dir.compare(t.history.previous, b, t.sound, forgetful) })
	rebuilt := b.SourceEpoch > change.Previous.SourceEpoch
	if len(change.Lost) > 0 && !rebuilt && !t.options.AcceptLoss {
		return Change{}, &SourceError{change.Lost}
	}
	return change, err
}

// conclude removes what has had its time, and then accounts for the damage that the run has met.
func (t *taker) conclude(r Result) (Result, error) {
	h := t.history
	r.Untidy = env.Do(t.env, func() error { return h.expire(r.Ended, t.keep, true) })
	r.Mended, r.Removed = h.mended, h.removed
	for _, name := range ordered.Keys(t.damaged) {
		if t.isSound(name) {
			r.Mended = append(r.Mended, name)
			delete(t.damaged, name)
		}
	}
	var err error
	switch losses, files := h.losses(t.damaged); {
	case len(losses) > 0 && !t.options.AcceptLoss:
		err = &HistoryError{losses}
	case len(losses) > 0 || !slices.Equal(files, h.mark.GivenUp):
		r.GivenUp = losses
		if err := env.Do(t.env, func() error { return h.giveUp(files) }); err != nil {
			return Result{}, err
		}
	}
	r.Runs = h.Runs()
	return r, err
}
