package backup

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// HistoryError names what earlier runs have lost for good. The newest run is whole.
type HistoryError struct{ Losses []error }

func (e *HistoryError) Error() string { return errors.Join(firstFew(e.Losses)...).Error() }

// firstFew keeps a list of faults short enough to read.
func firstFew(faults []error) []error {
	const most = 10
	if len(faults) <= most {
		return slices.Clone(faults)
	}
	return append(slices.Clone(faults[:most]), fmt.Errorf("and %d more", len(faults)-most))
}

// audit reads every file that a run names, and returns what is wrong with each that is not sound.
func (j *job) audit() (faults map[string]error) {
	files, faults := slices.Collect(ordered.Values(j.named)), map[string]error{}
	for _, f := range files {
		j.gauge.add(0, f.Bytes)
	}
	_ = each(j.env, files, func(f namedFile) error { // which has no error
		if err := j.inspect(f.checked); err != nil {
			faults[f.Path] = faultOf(f.Path, err)
		}
		j.gauge.add(f.Bytes, 0)
		return nil
	})
	return faults
}

// fetchForEarlierRuns tries once for each faulty file that the new run has not needed. The
// cluster still has it during its grace.
func (j *job) fetchForEarlierRuns(faults map[string]error) {
	for _, name := range ordered.Keys(faults) {
		if j.isSound(name) {
			continue
		}
		f := j.named[name]
		j.gauge.add(0, f.Bytes)
		if env.Do(j.env, func() error { return j.dir.MakeDirs(path.Dir(name)) }) == nil {
			_ = j.fetch(f.checked) // If it fails, the file counts as lost.
		}
	}
}

// losses returns what earlier runs lack and has not been given up, and all the files that they lack.
func (u *upkeep) losses(faults map[string]error) (unaccepted []error, files []string) {
	unaccepted = slices.Collect(ordered.Values(u.unreadable))
	for _, name := range ordered.Keys(faults) {
		if _, needed := u.named[name]; !needed {
			continue
		}
		files = append(files, name)
		if _, accepted := slices.BinarySearch(u.mark.GivenUp, name); !accepted {
			unaccepted = append(unaccepted, faults[name])
		}
	}
	return unaccepted, files
}
