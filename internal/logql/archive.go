package logql

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/plan"
)

// Archive is the Store of an archive that is read in place. It must be used by the task that opened the archive.
type Archive struct{ Archive *inplace.Archive }

func (a Archive) err() error {
	if faults := a.Archive.Faults(); faults > 0 {
		return errs.New(errs.Partial, "the answer would lack events, since %d of the archive's files could not be read in full", faults)
	}
	return nil
}

// Chronicles implements Store.
func (a Archive) Chronicles(context.Context) (names []string, _ error) {
	for _, s := range a.Archive.Stories(nil) {
		names = append(names, s.Chronicle)
	}
	return slices.Compact(names), a.err()
}

// Stories implements Store.
func (a Archive) Stories(_ context.Context, chronicle string) ([]plan.Story, error) {
	return a.Archive.Labelled(chronicle), a.err()
}

// Tally implements Store.
func (a Archive) Tally(_ context.Context, p *plan.Plan, g *query.Grouping) (*query.Tally, error) {
	tally, err := p.Tally(a.Archive.Source(), g)
	return tally, cmp.Or(err, a.err())
}

// Read implements Store.
func (a Archive) Read(_ context.Context, parts []plan.Part, yield func(event.Block) bool) error {
	stream := plan.Merge(a.Archive.Source(), parts)
	defer stream.Close()
	for {
		block, err := stream.Next()
		if err := cmp.Or(err, a.err()); err != nil || len(block.Records) == 0 || !yield(block) {
			return err
		}
	}
}

// Follow passes some of the lines that are there to yield, and then those of each new file. Like any follower
// of an archive, it keeps to the stories that it began with. They must be of one chronicle. It takes no bookmark.
func (a Archive) Follow(ctx context.Context, e *Engine, q *Query, w Following, yield func(News) error) error {
	if q.logs == nil {
		return errNotFollowable
	}
	window := Window{Start: w.Start, End: time.Unix(0, math.MaxInt64), Limit: w.Limit}
	p, err := e.prepareLines(ctx, q, window)
	switch {
	case err != nil:
		return err
	case len(p.Parts) == 0:
		return errs.New(errs.NotExist, "no story in the archive fits the selector")
	case p.Stories[0].Chronicle != p.Stories[len(p.Stories)-1].Chronicle:
		return invalid("in an archive a query can follow only one chronicle; choose it, as in {chronicle=%q}", p.Stories[0].Chronicle)
	}
	wanted := p.Parts[0].Query // The parts differ only in their stories.
	wanted.Stories = nil
	for _, story := range p.Stories {
		wanted.Stories = append(wanted.Stories, story.Name)
	}
	var news News
	var events *inplace.Follow
	if w.Limit == All {
		events = a.Archive.Follow(wanted)
	} else if events, err = a.Archive.FollowNew(wanted); err == nil {
		news.Lines, err = e.Lines(ctx, q, window)
	}
	// If a merge has overtaken the first lines, some may be from files that the follower will give too.
	given := map[identity]bool{}
	for _, l := range news.Lines {
		given[identity{l.Story.Chronicle, l.Story.Name, l.Text, l.Key}] = true
	}
	for err == nil {
		if err := yield(news); err != nil {
			return err
		}
		var block event.Block
		block, err = events.Next()
		for news.Lines = nil; len(block.Records) > 0; {
			r, place := block.Pop()
			story, passed := p.Stories[place], p.run(p.streams[place], r.Time(), r.Payload())
			if passed != nil && !given[identity{story.Chronicle, story.Name, string(passed.line), r.Key()}] {
				news.Lines = append(news.Lines, lineOf(story, r.Key(), passed))
			}
		}
	}
	return err
}
