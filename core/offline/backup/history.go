package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
)

// History is the runs that a directory has. Its methods block, and belong inside Offload.
type History struct {
	dir directory
	// mark also has the runs that were cut short between their record and the mark. Its
	// cluster is 0 if the directory does not say.
	mark      mark
	markFault error  // why the stored mark could not be used
	marked    uint64 // the newest run that the stored mark has
	shown     uint64 // the run that the view is of, or 0
}

// ErrNoBackup is wrapped by the error for a directory in which no run has finished.
var ErrNoBackup = errors.New("it holds no backup")

// Open returns a directory's history, which has at least one run. It blocks, and belongs inside Offload.
func Open(disk env.FS) (*History, error) {
	h, err := openHistory(directory{archive.Directory{FS: disk}})
	switch {
	case err != nil:
		return nil, err
	case len(h.mark.Runs) > 0:
		return h, nil
	case errors.Is(h.markFault, fs.ErrNotExist):
		return nil, fmt.Errorf("%w; name a directory that 'tidemark backup' has written, or if this one has lost its %s, "+
			"run 'tidemark archive import' on it", ErrNoBackup, MarkDir)
	default:
		return nil, fmt.Errorf("%w, since the first has not finished; run 'tidemark backup' again", ErrNoBackup)
	}
}

func openHistory(d directory) (*History, error) {
	h := &History{dir: d}
	h.mark, h.markFault = d.readMark()
	if h.markFault != nil && !errors.Is(h.markFault, fs.ErrNotExist) && !errors.Is(h.markFault, manifest.ErrDamaged) {
		return nil, h.markFault
	}
	own, err := d.List(MarkDir)
	if err != nil || len(own) == 0 {
		return h, err
	}
	h.shown, err = d.epoch()
	if err != nil {
		return nil, err
	}
	h.marked = h.newest().Number
	if err := h.addUnmarkedRuns(); err != nil {
		return nil, err
	}
	// A log that is damaged has no owner, and the next run replaces it.
	owner, unread := manifest.Owner(d.FS, manifest.BaseLog(h.shown))
	if unread == nil && h.mark.Cluster != 0 && owner != h.mark.Cluster {
		return nil, errLive // it has been rebuilt for another catalog
	}
	return h, nil
}

// addUnmarkedRuns goes by the records and the view. A run that cannot be read still counts,
// so that the one before does not pass for the newest.
func (h *History) addUnmarkedRuns() error {
	records, err := h.dir.List(recordDir)
	if err != nil {
		return err
	}
	numbers := []uint64{h.shown}
	for _, name := range records {
		numbers = append(numbers, recordNumber(name))
	}
	if h.shown == 0 { // then the inventory may be all that is left of a run
		inventory, _ := archive.ReadInventory(h.dir)
		numbers = append(numbers, inventory.GetEpoch().GetNumber())
	}
	if h.markFault != nil && len(records) == 0 && h.shown > 1 { // then nothing says that the runs before have had their time
		numbers = append(numbers, h.shown-1)
	}
	slices.Sort(numbers)
	for _, number := range numbers {
		if number <= h.newest().Number {
			continue
		}
		run := Run{Number: number}
		b, err := h.load(number)
		if errors.Is(err, errNewer) {
			return err
		}
		if err == nil {
			run = b.Run
		}
		if err == nil && h.mark.Cluster == 0 {
			h.mark.Cluster = b.Inventory.Cluster
		}
		h.mark.Runs = append(h.mark.Runs, run)
	}
	return nil
}

// isUnmarked reports whether nothing in the directory says that it is a backup.
func (h *History) isUnmarked() bool {
	return errors.Is(h.markFault, fs.ErrNotExist) && len(h.mark.Runs) == 0
}

// Runs returns them from the oldest to the newest. One that cannot be read may have no time.
func (h *History) Runs() []Run { return h.mark.Runs }

// newest returns the zero Run if there is none.
func (h *History) newest() (run Run) {
	if n := len(h.mark.Runs); n > 0 {
		run = h.mark.Runs[n-1]
	}
	return run
}

// AsOf returns the run that ended last, of those that had by a time. Going by the dates, and
// not by the order of the runs, leaves each one within reach after a clock has been set back.
func (h *History) AsOf(wall int64) (last Run, found bool) {
	for _, run := range h.mark.Runs {
		if run.Ended.Wall <= wall && (!found || run.Ended.Wall >= last.Ended.Wall) {
			last, found = run, true
		}
	}
	return last, found
}

// Read returns what a run has left, without a look at the files.
func (h *History) Read(run Run) (*Backup, error) {
	b, err := h.load(run.Number)
	if err != nil {
		return nil, err
	}
	b.Run = run // which the view knows only in part
	return b, nil
}

// load tries each copy of the run's record, and then the view.
func (h *History) load(number uint64) (*Backup, error) {
	var failures []error
	for _, name := range recordPaths(number) {
		text, err := archive.ReadAll(h.dir, name)
		if err == nil {
			var b *Backup
			b, err = decodeRecord(text, number)
			if err == nil {
				return b, nil
			}
		}
		failures = append(failures, faultOf(name, err))
	}
	if number != h.shown {
		return nil, errors.Join(failures...)
	}
	b, err := h.dir.readView(number)
	switch {
	case err == nil:
		return b, nil
	case h.mark.Version == 1:
		return nil, fmt.Errorf("the backup's %w", err)
	default:
		return nil, errors.Join(append(failures, fmt.Errorf("the backup's %w", err))...)
	}
}

// faultOf says what is wrong with one of the backup's files.
func faultOf(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the backup's %s is missing", name)
	}
	return fmt.Errorf("the backup's %s: %w", name, err)
}
