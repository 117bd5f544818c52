package scenarios

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/core/wire"
)

// CheckBackup fails when a backup would not restore what it has promised.
const CheckBackup Check = "a backup restores"

// promise is a run that has said that it is whole.
type promise struct {
	number uint64
	covers int64 // the tick at which it began
	// outdatedAt is when the next run began, which is before anything was dropped. It is 0 until then.
	outdatedAt time.Duration
}

// note takes in how a run has ended.
func (v *vault) note(began int64, startedAt time.Duration) {
	if n := len(v.promises); n > 0 && v.promises[n-1].outdatedAt == 0 {
		v.promises[n-1].outdatedAt = startedAt
	}
	if v.result.Backup != nil {
		v.promises = append(v.promises, promise{number: v.result.Number, covers: began})
	}
	if v.err == nil {
		clear(v.harmed)
	}
}

// excused reports whether a file may be damaged: no run has succeeded since, or its loss was accepted.
func (v *vault) excused(file string) bool { return v.harmed[file] || v.givenUp[file] }

// recordExcused is excused for both copies of a run's record. A run that was cut off may have written only the first.
func (v *vault) recordExcused(number uint64) bool {
	stem := fmt.Sprintf("%s/runs/%d", backup.MarkDir, number)
	promised := slices.ContainsFunc(v.promises, func(p promise) bool { return p.number == number })
	return v.excused(stem+".a.jsonl") && (v.excused(stem+".b.jsonl") || !promised)
}

// check makes sure that every run would restore after a power cut, and that none has gone early.
func (v *vault) check() error {
	history, err := backup.Open(v.disk.Durable())
	if errors.Is(err, backup.ErrNoBackup) && len(v.promises) == 0 {
		return nil
	}
	if err != nil {
		return violation(CheckBackup, "it cannot be read: %v", err)
	}
	runs := history.Runs()
	for _, p := range v.promises {
		there := slices.ContainsFunc(runs, func(run backup.Run) bool { return run.Number == p.number })
		hadItsTime := p.outdatedAt > 0 && v.world.Now()-p.outdatedAt >= v.keep && runs[len(runs)-1].Number > p.number
		if !there && !hadItsTime && !v.recordExcused(p.number) {
			return violation(CheckBackup, "run %d is gone before its time", p.number)
		}
	}
	for _, run := range runs {
		if err := v.checkRun(history, run); err != nil {
			return err
		}
	}
	return nil
}

func (v *vault) checkRun(history *backup.History, run backup.Run) error {
	justEnded := v.result.Backup != nil && v.result.Number == run.Number
	b, err := history.Read(run)
	if err != nil && (justEnded || !v.recordExcused(run.Number)) {
		return violation(CheckBackup, "run %d cannot be read: %v", run.Number, err)
	}
	if err != nil {
		return nil
	}
	events, whole := map[eventKey]bool{}, true
	for f := range b.All() {
		err := v.readFile(b, f, events)
		if err != nil && (justEnded || !v.excused(f.Path)) {
			return violation(CheckBackup, "run %d: %v", run.Number, err)
		}
		whole = whole && err == nil
	}
	i := slices.IndexFunc(v.promises, func(p promise) bool { return p.number == run.Number })
	if i < 0 || !whole || v.beyondRepair() {
		return nil
	}
	return v.checkEvents(b, events, v.promises[i].covers)
}

// readFile adds a file's events, and holds their ids against the backup's counters.
func (v *vault) readFile(b *backup.Backup, f manifest.File, into map[eventKey]bool) error {
	const firstLoadID = 1 << 62
	name, _ := archive.ParseFileName(path.Base(f.Path))
	if name.Process > b.Inventory.Process || name.Incarnation > b.Inventory.Incarnations {
		return fmt.Errorf("its counters do not cover %s", f.Path)
	}
	events, whole := v.recall.eventsOf(archive.Directory{FS: v.disk.Durable()}, f)
	if !whole {
		return fmt.Errorf("%s is missing or damaged", f.Path)
	}
	for _, e := range events {
		into[eventKey{name.Incarnation, e}] = true
		if client := event.Record(e).Key().Client; client > b.Inventory.Clients && client < firstLoadID {
			return fmt.Errorf("its counters do not cover %s", describe(event.Record(e)))
		}
	}
	return nil
}

// checkEvents makes sure that a run has all that was acknowledged before a tick.
func (v *vault) checkEvents(b *backup.Backup, events map[eventKey]bool, before int64) error {
	v.markUnwitnessed()
	for _, o := range v.history.Operations {
		// A run's flush does without a keeper in trouble, if nothing can know that it has the last copy.
		if o.Op != Append || o.Err != nil || o.Return > before || o.Unwitnessed {
			continue
		}
		i := slices.IndexFunc(b.Inventory.Stories, func(s *wire.Inventory_Story) bool { return s.Incarnation == o.Incarnation })
		switch alive := v.incarnation(o.Story) == o.Incarnation; {
		case i < 0 && !alive:
		case i < 0:
			return violation(CheckBackup, "run %d lacks the story of %v", b.Number, o)
		case alive && b.Inventory.Stories[i].Floor > v.floor(o.Story):
			return violation(CheckBackup, "run %d has a higher floor than the catalog for %v", b.Number, o.Story)
		case o.Event.Time() >= b.Inventory.Stories[i].Floor && !events[eventKey{o.Incarnation, string(o.Event)}]:
			return violation(CheckBackup, "run %d lacks %v", b.Number, o)
		}
	}
	return nil
}

// isRecordOf reports whether a file is a record of one of the runs that can be read.
func (v *vault) isRecordOf(history *backup.History, file string) bool {
	return slices.ContainsFunc(history.Runs(), func(run backup.Run) bool { return strings.HasPrefix(path.Base(file), fmt.Sprint(run.Number, ".")) })
}

// checkTidy makes sure that the last run has left only what the runs name.
func (v *vault) checkTidy() error {
	history, err := backup.Open(v.disk.FS())
	err = errors.Join(err, v.err, v.result.Untidy)
	if err != nil {
		return violation(CheckBackup, "it has failed: %v", err)
	}
	named := map[string]bool{}
	for _, run := range history.Runs() {
		b, err := history.Read(run)
		if err != nil {
			return violation(CheckBackup, "%v", err)
		}
		for f := range b.All() {
			named[f.Path] = true
		}
	}
	const markAndView, copies = 3, 2
	files := filesUnder(v.disk.FS(), ".")
	others := slices.DeleteFunc(files, func(file string) bool { return named[file] })
	others = slices.DeleteFunc(others, func(file string) bool {
		return v.givenUp[file] && !v.isRecordOf(history, file) && strings.Contains(file, "/runs/")
	})
	if len(others) != markAndView+copies*len(history.Runs()) {
		return violation(CheckBackup, "beside what its %d runs name, it has %s", len(history.Runs()), strings.Join(others, " "))
	}
	return nil
}
