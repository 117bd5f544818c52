package inplace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Imported counts what an import has done.
type Imported struct {
	Stories int
	// Each event was added, was there already, or was refused.
	Added, Present, Refused int64
}

// Import copies the stories in a scope, which is nil for all, into a cluster with their
// keys, and flushes them. It appends only the events that a replay there lacks, so it can
// be repeated. It warns of what cannot be read or taken, and goes on. Progress is in files.
func (a *Archive) Import(s *session.Session, scope *wire.Scope, progress func(done, total int64)) (Imported, error) {
	stories, err := a.inScope(scope)
	if err != nil {
		return Imported{}, err
	}
	job := &importer{archive: a, session: s, progress: progress}
	for _, story := range stories {
		job.total += int64(len(a.live(story.query())))
	}
	for _, story := range stories {
		if err := job.copy(story); err != nil {
			return job.Imported, fmt.Errorf("%s: %w", story.label(), err)
		}
	}
	// Whether or not this run has added to them, since an earlier one may have been cut short.
	for _, chronicle := range slices.Compact(job.chronicles) {
		if _, err := s.Flush(cmp.Or(scope, &wire.Scope{Chronicle: chronicle})); err != nil {
			return job.Imported, err
		}
	}
	return job.Imported, nil
}

func (a *Archive) inScope(scope *wire.Scope) (stories []Story, err error) {
	if scope == nil {
		return a.Stories(nil), nil
	}
	var names []string
	if scope.Story != nil {
		names = append(names, *scope.Story)
	}
	names, err = a.Choose(scope.Chronicle, names, "")
	for _, story := range names {
		stories = append(stories, Story{scope.Chronicle, story})
	}
	return stories, err
}

func (s Story) query() query.Query {
	return query.Query{Chronicle: s.Chronicle, Stories: []string{s.Name}, Span: event.Always}
}

func (s Story) label() string { return (&wire.Story{Chronicle: s.Chronicle, Name: s.Name}).Label() }

type importer struct {
	Imported
	archive     *Archive
	session     *session.Session
	chronicles  []string // of the stories so far
	progress    func(done, total int64)
	done, total int64
}

// runFunc makes a function an event.Run.
type runFunc func() (event.Block, error)

func (f runFunc) Next() (event.Block, error) { return f() }

func mergerOf(next runFunc) *event.Merger {
	return event.NewMerger([]event.Source{{Span: event.Always, Run: next}})
}

func (j *importer) copy(story Story) error {
	if err := name.Check(story.Chronicle, story.Name); err != nil {
		j.archive.fault(story.label(), fmt.Errorf("%s is left out: %w", story.label(), err))
		return nil
	}
	if err := j.create(story); err != nil {
		return err
	}
	source, target := j.archive.Replay(story.query()), &target{session: j.session, story: story}
	missing := &scan.Difference{Of: mergerOf(func() (event.Block, error) {
		defer func() { j.progress(min(j.done+int64(source.Finished()), j.total), j.total) }()
		return source.Next()
	})}
	missing.Less = mergerOf(func() (event.Block, error) { return target.read(missing.Head.Time()) })
	err := target.take(missing)
	j.Stories, j.chronicles, j.done = j.Stories+1, append(j.chronicles, story.Chronicle), j.done+int64(source.Finished())
	j.Added, j.Present, j.Refused = j.Added+target.added, j.Present+missing.Common, j.Refused+target.refused
	for _, r := range target.refusals {
		j.archive.options.Warn(fmt.Errorf("%s: %w", story.label(), r))
	}
	return err
}

// create asks first, since even a create that fails is a change to the catalog.
func (j *importer) create(story Story) error {
	scope := &wire.Scope{Chronicle: story.Chronicle, Story: &story.Name}
	_, err := j.session.Retention(scope)
	if errors.Is(err, errs.NotExist) {
		err = j.session.Create(scope, nil)
	}
	if errors.Is(err, errs.Exists) {
		return nil
	}
	return err
}
