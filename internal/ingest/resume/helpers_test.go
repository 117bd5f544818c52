package resume_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/internal/ingest/resume"
)

const day = 24 * time.Hour

var errInterrupted = errors.New("interrupted")

type event struct {
	time int64
	key  resume.Key
	line int64
	data string
}

// story stands for a story's events and its part of the catalog.
type story struct {
	now     time.Time
	flags   lines.Flags
	values  map[string]int64
	given   map[string]time.Time
	events  map[event]bool
	steps   int         // Unless negative, so many more calls succeed.
	flushes func() bool // Unless nil, it says after each record whether the input has paused.
	pipes   bool
	onAdd   func()
}

func newStory() *story {
	return &story{
		now:    time.Date(2024, 3, 15, 14, 0, 0, 0, time.UTC),
		values: map[string]int64{}, given: map[string]time.Time{}, events: map[event]bool{}, steps: -1,
	}
}

func (s *story) step() error {
	if s.steps == 0 {
		return errInterrupted
	}
	s.steps--
	return nil
}

func (s *story) Get(_ context.Context, name string) (int64, bool, error) {
	value, found := s.values[name]
	return value, found, nil
}

// Add takes effect even if it fails, as a call does whose answer is lost.
func (s *story) Add(_ context.Context, name string, value int64) (int64, error) {
	if other := s.onAdd; other != nil {
		s.onAdd = nil
		other()
	}
	if _, found := s.values[name]; !found {
		s.values[name], s.given[name] = value, s.now
	}
	return s.values[name], s.step()
}

func (s *story) put(ctx context.Context, key resume.Key, rec lines.Record) error {
	at, err := rec.Time.UnixNano(), s.step()
	if rec.Time.IsZero() && err == nil {
		at, err = s.Add(ctx, key.Load, s.now.UnixNano())
	}
	if err == nil {
		s.events[event{at, key, rec.Line, string(rec.Data)}] = true
	}
	return err
}

// pass moves the clock on, and forgets names as the catalog does.
func (s *story) pass(d time.Duration) {
	s.now = s.now.Add(d)
	maps.DeleteFunc(s.values, func(name string, _ int64) bool { return s.now.Truncate(day).Sub(s.given[name].Truncate(day)) > 7*day })
}

// loseCatalog leaves the names that events have.
func (s *story) loseCatalog() {
	clear(s.values)
	for e := range s.events {
		s.values[e.key.Load] = e.time
	}
}

func (s *story) reader(text string) *lines.Reader {
	options, err := s.flags.Options(time.Now)
	if err != nil {
		panic(err)
	}
	return lines.NewReader(strings.NewReader(text), "file", options)
}

// load is one run, with a file for each text.
func (s *story) load(texts ...string) error {
	s.pass(time.Minute)
	ctx := context.Background()
	run := resume.NewRun(s, "app", len(texts) > 1, func() time.Time { return s.now })
	for part, text := range texts {
		again := s.reader(text).Next
		if s.pipes {
			again = nil
		}
		if err := s.feed(ctx, run.File(part, s.put, again), s.reader(text)); err != nil {
			return err
		}
	}
	return run.End(ctx)
}

func (s *story) feed(ctx context.Context, f *resume.File, r *lines.Reader) error {
	defer f.Close()
	for {
		rec, err := r.Next()
		if err == io.EOF {
			return f.End(ctx)
		}
		if err == nil {
			err = f.Add(ctx, rec)
		}
		if err == nil && s.flushes != nil && s.flushes() {
			err = f.Flush(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (s *story) replay() []event {
	return slices.SortedFunc(maps.Keys(s.events), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.key.Part, b.key.Part), cmp.Compare(a.line, b.line), cmp.Compare(a.data, b.data))
	})
}

func (s *story) payloads() (all []string) {
	for _, e := range s.replay() {
		all = append(all, e.data)
	}
	return all
}
