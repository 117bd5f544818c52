package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// runTime is what users know a run by. It is exact, so that --as-of with it picks that very run.
func runTime(run backup.Run) string {
	if run.Ended.Wall == 0 {
		return "an unknown time"
	}
	return lines.FormatTime(time.Unix(0, run.Ended.Wall), nil)
}

// runChoice is the part of a backup that restore is asked for.
type runChoice struct {
	dir     *backupDir
	history *backup.History
	scope   []string // An empty scope means all of the backup.
}

// pick reads the last run that had ended by a time, or with the zero time the newest.
func (c runChoice) pick(asOf time.Time) (*backup.Backup, error) {
	runs := c.history.Runs()
	run, found := runs[len(runs)-1], true
	if !asOf.IsZero() {
		run, found = c.history.AsOf(asOf.UnixNano())
	}
	if !found {
		return nil, fmt.Errorf("it has no run that had ended by %s; give --as-of one of these times:\n%s", lines.FormatTime(asOf, nil), someTimes(runs))
	}
	b, found, err := c.read(run)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the run of %s cannot be read:\n%w\n%s", runTime(run), err, c.suggest())
	case !found:
		return nil, fmt.Errorf("the run of %s has no %s\n%s", runTime(run), scopeLabel(c.scope), c.suggest())
	default:
		return b, nil
	}
}

func (c runChoice) read(run backup.Run) (b *backup.Backup, found bool, err error) {
	b, err = c.history.Read(run)
	if err != nil || len(c.scope) == 0 {
		return b, err == nil, err
	}
	b, found = b.Only(scopeOf(c.scope))
	return b, found, nil
}

// suggest names the newest run that would do.
func (c runChoice) suggest() string {
	for _, run := range slices.Backward(c.history.Runs()) {
		if _, found, _ := c.read(run); found {
			return "the last run that will do is chosen by --as-of " + runTime(run)
		}
	}
	if len(c.scope) > 0 {
		return "no run that can be read has it; check the name, or name another backup"
	}
	return "no run can be read; name another backup, or run 'tidemark backup' again if the cluster is still there"
}

// someTimes has a line for each run, and leaves out the middle of a long list.
func someTimes(runs []backup.Run) string {
	const atEachEnd = 5
	var times []string
	for _, run := range runs {
		times = append(times, "  "+runTime(run))
	}
	if hidden := len(times) - 2*atEachEnd; hidden > 1 {
		times = slices.Replace(times, atEachEnd, atEachEnd+hidden, fmt.Sprintf("  (%d more, which --list shows)", hidden))
	}
	return strings.Join(times, "\n")
}

// list prints what each run has of the scope.
func (c runChoice) list() error {
	rows := []string{"ENDED\tSTORIES\tFILES\tSIZE"}
	var failures []error
	for _, run := range c.history.Runs() {
		b, _, err := c.read(run)
		if err != nil {
			failures = append(failures, fmt.Errorf("the run of %s cannot be read:\n%w", runTime(run), err))
			continue
		}
		size := b.Size()
		rows = append(rows, fmt.Sprintf("%s\t%d\t%d\t%s", runTime(run), len(b.Inventory.Stories), size.Files, humanize.IBytes(uint64(size.Bytes))))
	}
	return errors.Join(writeTable(stdout, rows), errors.Join(failures...))
}
