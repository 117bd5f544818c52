package inplace

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/hdf5"
)

const blockBytes = 256 << 10

// Replay is a query's events in key order, each once. It passes over what it cannot
// read, which the archive counts among its faults.
type Replay struct {
	archive *Archive
	query   session.Query
	follow  *Follow // if it is one of a follower's rounds
	trial   bool    // it only counts, and leaves faults to the replay that follows it

	from     uint64 // the time at which it begins
	surplus  uint64 // events still to be passed over, to leave the newest
	planned  []*file
	reading  *reading
	events   *difference
	last     item // that the merge has yielded
	resuming bool // a new merge has yet to get past that
	finished int  // files, in earlier merges
}

// Replay returns a replay that begins at its first Next. It holds no file open between calls.
func (a *Archive) Replay(q session.Query) *Replay {
	return &Replay{archive: a, query: q, from: q.Span.Start}
}

// Next returns the next events, which stay valid, or none at the end. Its error is
// always nil, and makes it an event.Run.
func (r *Replay) Next() (event.Block, error) {
	if r.events == nil {
		r.findNewest()
		r.plan()
	}
	var block event.Block
	for e := r.archive.env; ; {
		var err error
		var ended bool
		e.Offload(func() { ended, err = r.fill(&block) })
		e.Sleep(0) // which is where an interrupt takes effect
		for _, flaw := range r.reading.flaws {
			r.report(flaw)
		}
		r.reading.flaws = nil
		if f, failed := errors.AsType[*failure](err); failed {
			r.cope(f)
		} else if ended || len(block.Records) > 0 {
			return block, nil
		}
	}
}

// live returns the files of the query's stories that may have events in the span.
func (a *Archive) live(q session.Query, span event.Span) (files []*file) {
	a.env.Offload(func() {
		for i, story := range q.Stories {
			for _, f := range a.layout.files(Story{q.Chronicle, story}, span) {
				f.story, files = uint32(i), append(files, f)
			}
		}
	})
	return files
}

// plan begins a merge of the files that are live now, from where the last one got to.
func (r *Replay) plan() {
	a := r.archive
	if r.resuming = r.last.record != nil; r.resuming {
		r.from = r.last.record.Time()
		r.reportExpired()
	}
	files, printed := a.live(r.query, r.query.Span), []*file(nil)
	if r.follow != nil && !r.trial {
		files, printed = r.follow.choose(files, r.last.record)
	}
	r.planned, r.finished = files, r.Finished()
	span := event.Span{Start: r.from, End: r.query.Span.End}
	r.reading = &reading{store: a.store, span: span, whole: r.follow != nil}
	r.events = &difference{of: r.reading.merge(files), less: (&reading{store: a.store, span: span}).merge(printed)}
}

// reportExpired names the stories in which a floor has overtaken the replay, and left a gap in it.
func (r *Replay) reportExpired() {
	for _, f := range r.planned {
		story := Story{r.query.Chronicle, r.query.Stories[f.story]}
		if !r.trial && f.reach().Overlaps(event.Span{Start: r.from, End: r.archive.layout.floor(story)}) {
			r.archive.faultAll(fmt.Errorf("events of story %q expired before they were read", story.Name))
		}
	}
}

// Finished returns how many files have been read to their ends.
func (r *Replay) Finished() int {
	if r.reading == nil {
		return 0
	}
	return r.finished + r.reading.finished
}

// fill does a block's worth of work.
func (r *Replay) fill(block *event.Block) (ended bool, err error) {
	for work := 0; work < blockBytes && len(block.Records) < blockBytes; {
		next, err := r.events.next()
		if next.record == nil {
			return err == nil, err
		}
		work += len(next.record)
		if r.resuming = r.resuming && next.compare(r.last) <= 0; r.resuming {
			continue
		}
		r.last = item{append(r.last.record[:0], next.record...), next.story}
		if r.surplus > 0 {
			r.surplus--
			continue
		}
		block.Records, block.Stories = append(block.Records, next.record...), append(block.Stories, next.story)
	}
	return false, nil
}

// cope decides how to go on from a file that has failed.
func (r *Replay) cope(f *failure) {
	a, failed := r.archive, f.run.file
	damaged := errors.Is(f, hdf5.ErrDamaged) || errors.Is(f, hdf5.ErrUnsupported)
	switch {
	case f.run.reading != r.reading:
		r.follow.warnOfRepeats(f)
		f.run.givenUp = true
	case !damaged && failed.flat == nil && a.retired(Story{r.query.Chronicle, r.query.Stories[failed.story]}, failed):
		r.plan()
	case r.follow != nil && !f.run.yielded && (!damaged || !failed.inspected):
		if f.run.givenUp = true; !r.trial {
			r.follow.postpone(f)
		}
	default:
		r.report(f)
		f.run.skip()
	}
}

func (r *Replay) report(f *failure) {
	if !r.trial {
		r.archive.fault(f.run.file.Path, f.err)
	}
}

// A destroy removes files before it says so in the manifest, so a file that is gone is
// given some time to be explained.
const grace, gracePoll = time.Second, 50 * time.Millisecond

// retired reports whether a running cluster has merged, expired or destroyed a file
// since it was chosen.
func (a *Archive) retired(story Story, f *file) (gone bool) {
	for deadline := a.env.Now().Add(grace); ; a.env.Sleep(gracePoll) {
		// Once one file is lost, a million may be, and none should cost a wait of its own.
		if !a.lostFile || a.env.Now().Sub(a.refreshed) > grace {
			a.refresh()
		}
		a.env.Offload(func() {
			gone = !slices.ContainsFunc(a.layout.files(story, f.reach()), func(live *file) bool { return live.Path == f.Path })
		})
		if gone {
			return true
		}
		if a.lostFile = a.lostFile || a.env.Now() > deadline; a.lostFile {
			return false
		}
	}
}
