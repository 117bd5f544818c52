// Package chronolog reads the manifest of an archive that ChronoLog 3.3 wrote, by
// ChronoLog's rules. All of it blocks, and belongs inside Offload.
//
// This package is implementation and may change.
package chronolog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// Story is a story that has live files.
type Story struct {
	Chronicle, Name string
	Files           []File // by their starts
}

// File is a published file that no delete covers.
type File struct {
	Path       string
	Start, End uint64 // of its window
	Events     int64  // or -1, if the record does not say
}

// Read returns the stories in ChronoLog's logs, in order of their names. With an
// error they are those of the lines that could be read.
func Read(disk env.FS) ([]Story, error) {
	var m Manifest
	err := m.CatchUp(disk)
	return m.Stories(), err
}

// Manifest is what has been read of ChronoLog's logs. Its zero value has read nothing.
type Manifest struct{ logs map[string]*log }

// CatchUp reads all that it can of what is new, and passes over Tidemark's logs.
// It reports the first damaged line of each log, every time.
func (m *Manifest) CatchUp(disk env.FS) error {
	contents, err := manifest.List(disk)
	failures := []error{err}
	if m.logs == nil {
		m.logs = map[string]*log{}
	}
	for _, name := range contents.Of(0).Logs {
		if m.logs[name] == nil {
			m.logs[name] = &log{path: manifest.Path(name), live: shelves{}}
		}
		failures = append(failures, m.logs[name].catchUp(disk))
	}
	return errors.Join(failures...)
}

// Found reports whether any log has a record of ChronoLog's.
func (m *Manifest) Found() bool {
	for _, l := range m.logs {
		if l.records > 0 {
			return true
		}
	}
	return false
}

// Remarks says what has been passed over that is no damage: an unfinished last line,
// an unknown op, or a log with nothing in it.
func (m *Manifest) Remarks() (remarks []error) {
	for l := range ordered.Values(m.logs) {
		if l.unknown != nil {
			remarks = append(remarks, l.unknown)
		}
		if l.empty() {
			remarks = append(remarks, fmt.Errorf("%s is empty; if it had records, their files are left out", l.path))
		}
		if l.torn {
			remarks = append(remarks, fmt.Errorf("%s: its last line does not end in a newline or has a hole, and is not taken for a record", l.path))
		}
	}
	return remarks
}

// Stories returns those that have live files, in order of their names.
func (m *Manifest) Stories() (stories []Story) {
	all := shelves{}
	for l := range ordered.Values(m.logs) {
		for chronicle, shelf := range l.live {
			for story, files := range shelf {
				all.add(chronicle, story, files...)
			}
		}
	}
	for _, chronicle := range ordered.Keys(all) {
		for _, story := range ordered.Keys(all[chronicle]) {
			files := all[chronicle][story]
			slices.SortStableFunc(files, func(a, b File) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Path, b.Path)) })
			stories = append(stories, Story{chronicle, story, slices.CompactFunc(files, func(a, b File) bool { return a.Path == b.Path })})
		}
	}
	return stories
}

// shelves has files by chronicle and story.
type shelves map[string]map[string][]File

func (s shelves) add(chronicle, story string, files ...File) {
	if s[chronicle] == nil {
		s[chronicle] = map[string][]File{}
	}
	s[chronicle][story] = append(s[chronicle][story], files...)
}

func (s shelves) remove(chronicle, story string, doomed func(File) bool) {
	if kept := slices.DeleteFunc(s[chronicle][story], doomed); len(kept) > 0 {
		s[chronicle][story] = kept
	} else {
		delete(s[chronicle], story)
	}
}
