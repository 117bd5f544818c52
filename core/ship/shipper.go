package ship

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
)

const (
	defaultStepBytes = 2 << 20
	// scanInterval is how long a change can go unnoticed where the file system tells of none.
	scanInterval = 5 * time.Second
	// gatherTime is the least time between two steps of a log that is not behind, which spares syncs.
	gatherTime = 100 * time.Millisecond
	// forgetAfter is how long the state keeps a log that has no files.
	forgetAfter = 7 * 24 * time.Hour
)

// Shipper follows logs. Only tasks of its Env may call it.
type Shipper struct {
	env     env.Env
	options Options
	finder  finder
	state   stateFile
	horizon horizon
	// stateIsNew lasts until the first search for logs.
	stateIsNew bool

	logs map[string]*log
	// byFile has each log under the paths of its files.
	byFile map[string]*log
	// queue has the logs that wait for a look, in the order of their turns.
	queue   []*log
	changed env.Cond
	scanAt  env.Instant
	// sending is the bytes of the steps under way, and busy counts the logs that wait for the store.
	sending, busy int
	// unpacking counts the logs that keep a packed file open.
	unpacking int

	status     Status
	complaints complaints
	failure    error // With Once, it is the first.
}

// A log is a position, and what the process knows beside it.
type log struct {
	position
	story string
	// unsaved means that the state lacks the position.
	unsaved bool
	// followed means that a pattern has found the log. Others are only kept in the state.
	followed bool

	queued, busy bool
	due          env.Instant // It gets no look before this.
	// finished is for Once, and means that the log needs no more looks.
	finished bool
	failures int // They are counted since the last success.

	// idle is the files at the last look, if that found nothing to do.
	idle     []Stat
	caughtUp int64
	behind   int64
	notes    notes
	// open is the packed file that the last step was from. Opening it again would decompress it from the start.
	open *file

	history *history
	depth   int
}

// New reads the state, and returns a shipper that has not begun.
func New(e env.Env, o Options) (*Shipper, error) {
	for _, pattern := range o.Patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, errs.New(errs.InvalidArgument, "the pattern %q is malformed; close each [, and put \\ before one that stands for itself", pattern)
		}
	}
	o.StepBytes = cmp.Or(o.StepBytes, defaultStepBytes)
	s := &Shipper{
		env: e, options: o, state: stateFile{dir: o.State}, changed: e.NewCond(), logs: map[string]*log{}, byFile: map[string]*log{},
		finder:     finder{files: o.Files, patterns: o.Patterns, oldDir: o.OldDir, known: map[string]bool{}, dirs: map[string]*directory{}},
		complaints: complaints{env: e},
	}
	saved, err := env.Get(e, s.state.load)
	switch {
	case errors.Is(err, errDamagedState):
		e.Log().Warn("the state is damaged, so the stories will say where to go on")
		fallthrough
	case errors.Is(err, fs.ErrNotExist):
		saved.Since, s.stateIsNew = e.Wall(), true
	case err != nil:
		return nil, err
	case saved.Chronicle != o.Chronicle:
		return nil, errs.New(errs.InvalidArgument, "the state is of the chronicle %q; give each chronicle a state directory of its own", saved.Chronicle)
	}
	s.horizon = saved.horizon
	for _, p := range saved.Positions {
		// A log whose live file is absent may still have lines in its rotations.
		s.add(p).followed = slices.ContainsFunc(o.Patterns, func(pattern string) bool { return fits(pattern, string(p.Path)) })
	}
	return s, nil
}

func (s *Shipper) add(p position) *log {
	l := &log{position: p, story: s.options.Story(string(p.Path))}
	s.logs[string(p.Path)], s.finder.known[string(p.Path)] = l, true
	return l
}

// Run follows the logs for ever. With Once, it returns when each has been sent or has failed.
func (s *Shipper) Run() error {
	s.scan()
	if len(s.byFile) == 0 && len(s.options.Patterns) > 0 {
		s.env.Log().Warn("no file fits the patterns yet", "patterns", s.options.Patterns)
	}
	for !s.options.Once || len(s.queue) > 0 || s.busy > 0 {
		if !s.options.Once && s.env.Now() >= s.scanAt {
			s.scan()
		}
		if s.options.Once && errs.Transient(s.failure) {
			return s.failure // Each of the other logs would wait as long for the store.
		}
		if wake, due := s.nextTurn(); due {
			s.round()
		} else {
			s.changed.WaitUntil(wake)
		}
	}
	return cmp.Or(s.failure, s.save())
}

// Written says that a file has changed. It does not block.
func (s *Shipper) Written(path string) {
	if l := s.byFile[path]; l != nil {
		s.enqueue(l)
	}
}

// Moved says that a file may have been made, renamed or removed. It does not block.
func (s *Shipper) Moved() {
	const soon = 250 * time.Millisecond
	s.scanAt = min(s.scanAt, s.env.Now().Add(soon))
	s.changed.Broadcast()
}

// Status does not block.
func (s *Shipper) Status() Status {
	status := s.status
	for _, l := range s.logs { // Sums do not depend on the order.
		if l.followed && l.Missing == 0 {
			status.Logs++
			status.Behind += l.behind
		}
		status.Failing += min(l.failures, 1)
	}
	return status
}

func (s *Shipper) enqueue(l *log) {
	l.idle = nil
	if !l.queued && !l.finished {
		l.queued, s.queue = true, append(s.queue, l)
		s.changed.Broadcast()
	}
}

// scan finds new logs, and the changes that no notification has told of.
func (s *Shipper) scan() {
	s.scanAt = s.env.Now().Add(scanInterval)
	found, err := env.Get(s.env, func() ([]string, error) {
		s.finder.forget()
		return s.finder.discover()
	})
	if err != nil {
		s.complain("some logs cannot be looked for", "", err)
	}
	paths := slices.DeleteFunc(ordered.Keys(s.logs), func(path string) bool { return !s.logs[path].followed })
	paths = slices.Compact(slices.Sorted(slices.Values(append(paths, found...))))
	listings, failures := make([][]*file, len(paths)), make([]error, len(paths))
	s.env.Offload(func() {
		for i, path := range paths {
			listings[i], failures[i] = s.finder.filesOf(path)
		}
	})
	clear(s.byFile)
	for i, path := range paths {
		s.examine(path, listings[i], failures[i])
	}
	s.stateIsNew = false
	s.forgetMissing()
}

// examine queues a log unless its files are as they were when it had nothing to do.
func (s *Shipper) examine(path string, files []*file, err error) {
	l := s.logs[path]
	if l == nil && len(files) == 0 && err == nil {
		return // It is a directory, or the like.
	}
	if l == nil {
		old := slices.ContainsFunc(files, func(f *file) bool { return f.began() < s.horizon.Since })
		l = s.add(position{Path: pathText(path), ID: SourceID(s.options.Host, path), Next: s.horizon.Next, Lost: s.stateIsNew || old || err != nil})
		l.unsaved = true
	}
	l.followed = true
	for _, f := range files {
		s.byFile[f.path] = l
	}
	if l.idle == nil || err != nil || !slices.EqualFunc(files, l.idle, func(f *file, s Stat) bool { return f.Stat == s }) {
		l.behind = backlog(l.position, files)
		s.enqueue(l)
	}
}

// forgetMissing keeps the state from growing for ever where logs come and go.
func (s *Shipper) forgetMissing() {
	now := s.env.Wall()
	for path, l := range s.logs { // The order does not matter.
		if !l.followed && l.Missing == 0 {
			l.Missing, l.unsaved = now, true
		}
		if l.Missing != 0 && now-l.Missing > int64(forgetAfter) && !l.queued && !l.busy {
			s.horizon = horizon{max(s.horizon.Since, l.Missing), max(s.horizon.Next, l.Next)}
			delete(s.logs, path)
			delete(s.finder.known, path)
		}
	}
}

// save makes every position durable.
func (s *Shipper) save() error {
	var saved []*log
	e := entry{Chronicle: s.options.Chronicle, horizon: s.horizon}
	adding := s.state.takesAdditions()
	if adding {
		e = entry{}
	}
	for _, l := range s.logs {
		if l.unsaved || !adding {
			saved = append(saved, l)
		}
	}
	slices.SortFunc(saved, func(a, b *log) int { return cmp.Compare(a.Path, b.Path) })
	for _, l := range saved {
		e.Positions, l.unsaved = append(e.Positions, l.position), false
	}
	err := env.Do(s.env, func() error {
		switch {
		case !adding:
			return s.state.replace(e)
		case len(saved) > 0:
			return s.state.add(e)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("the state cannot be saved: %w", err)
	}
	return nil
}

func (s *Shipper) complain(message, log string, err error) {
	s.failure = cmp.Or(s.failure, err)
	if !s.options.Once {
		s.complaints.warn(message, log, err)
	}
}
