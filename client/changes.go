package client

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/core/session"
)

// Cursor says which events of one chronicle a reader has had. It is text of up to [MaxCursorBytes] that is safe in a URL,
// and outlasts restarts, failovers and compactions. The empty cursor is before all events.
type Cursor string

// MaxCursorBytes bounds a cursor. Most have under a hundred bytes, and about 30 more for each further keeper.
const MaxCursorBytes = arrival.MaxCursorBytes

// ChangeOptions say where [Client.Changes] begins and ends.
type ChangeOptions struct {
	// After is the cursor of the last batch that the reader has dealt with.
	After Cursor
	// Follow goes on with new events as they come, through any pause, restart or failover.
	Follow bool
	// Newest, if set, has a reader without a cursor begin with the newest so many events.
	Newest *int
}

// Batch is some events, which may be none, and the cursor after them. A program that stores the
// cursor together with its results, and goes on from there, gets each event exactly once.
type Batch struct {
	Events []Event
	Cursor Cursor
	// State is Partial if some events cannot be had just now. They come in a later batch, unless Lost is true. Then
	// the cursor moves past events that are gone for good, as after an expiry, a destroy or a restore. Reasons say which.
	State   State
	Reasons []string
	Lost    bool
	// Current is true if no later event is known to wait.
	Current bool
	// Labels is nil unless the query asks for labels. It has those of each event's story, by the story's name, as they
	// were at some time after the event was acknowledged. Batches may share it.
	Labels map[string]map[string]string

	block   event.Block // has no records
	stories []plan.Story
}

// Life tells a story from the destroyed ones that had its name.
type Life struct {
	Name        string
	Incarnation uint64
}

// Lives returns the story of each event.
func (b Batch) Lives() []Life {
	lives := make([]Life, len(b.Events))
	for i := range lives {
		index := b.block.Story
		if len(b.block.Stories) > 0 {
			index = b.block.Stories[i]
		}
		story := b.stories[index&^plan.Marks]
		lives[i] = Life{story.Name, story.Incarnation}
	}
	return lives
}

// heartbeat is the longest that a follower goes without a batch. The session gives one sooner, unless it is waiting for a call.
var heartbeat = 5 * time.Second

// Changes yields the query's events that are new to a cursor, late ones and those of new stories too. They come in key order
// as far as they were waiting together. The query's Since applies only without a cursor, and only to the events that are
// there already. The chronicle need not exist. If the query says ReuseData, a batch lasts until the next.
//
// Without Follow, it ends once it has yielded all that was acknowledged before it began, and a batch that is Current. With Follow,
// a batch comes at least every five seconds. Either way the last thing that it yields may be an error, which is [ErrPartial] if the
// last batch was. A follower ends like that only after a loss. The last cursor is then still good to go on from.
func (c *Client) Changes(ctx context.Context, q Query, o ChangeOptions) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		reader, err := c.changes(ctx, q, o)
		if err != nil {
			yield(Batch{}, err)
			return
		}
		defer c.conn().Process().Run(context.Background(), reader.Close) //nolint:errcheck // A closed client has nothing left to close.
		var events []Event
		var labels map[string]map[string]string
		quiet := Batch{Cursor: o.After, State: Partial, Reasons: []string{session.Unanswered}}
		for {
			var next session.Batch
			next, err = reader.await(cancel, func() bool { return yield(quiet, nil) })
			if err == errUnwanted { //nolint:errorlint // It is never wrapped.
				return
			} else if err != nil {
				break
			}
			if q.Labels && next.Begins {
				labels = labelsOf(next.Described)
			}
			quiet = Batch{Cursor: Cursor(next.Cursor.String()), State: State(next.Outcome.State), Reasons: slices.Clone(next.Outcome.Reasons)}
			batch := quiet
			batch.Labels, batch.Lost, batch.Current = labels, next.Lost, next.Current
			batch.block, batch.stories = event.Block{Story: next.Block.Story, Stories: next.Block.Stories}, next.Described
			events = slices.Grow(events[:0], next.Block.Records.Len())
			for len(next.Block.Records) > 0 {
				events = append(events, Event{})
				events[len(events)-1].pop(&next.Block, next.Stories, next.RepeatsBefore)
			}
			batch.Events = events
			if !yield(batch, nil) {
				return
			}
			if !q.ReuseData || q.Reserve != nil {
				events = nil
			}
		}
		if err != session.ErrEnd { //nolint:errorlint // Other errors have its code.
			yield(Batch{}, err)
		}
	}
}

var errUnwanted = errors.New("the reader wants no more batches")

// await is Next from outside the session. While a follower waits, await calls beat at each heartbeat. If that returns false, it cancels the reader's context.
func (s *sifter) await(cancel func(), beat func() bool) (session.Batch, error) {
	if !s.follow {
		return get(s.ctx, s.client, s.Next)
	}
	var batch session.Batch
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		batch, err = get(s.ctx, s.client, s.Next)
	}()
	defer func() {
		select {
		case <-done:
		default: // The loop over the batches has ended, or has panicked.
			cancel()
			<-done
		}
	}()
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return batch, err
		case <-ticker.C:
			if !beat() {
				return session.Batch{}, errUnwanted
			}
		}
	}
}

func (c *Client) changes(ctx context.Context, q Query, o ChangeOptions) (*sifter, error) {
	after, err := arrival.ParseCursor(string(o.After))
	if err != nil {
		return nil, err
	}
	var newest *uint64
	if o.Newest != nil && *o.Newest < 0 {
		return nil, errs.New(errs.InvalidArgument, "cannot begin with the newest %d events", *o.Newest)
	} else if o.Newest != nil {
		newest = new(uint64(*o.Newest))
	}
	return &sifter{ctx: ctx, client: c, query: q, newest: newest, after: after, follow: o.Follow}, nil
}
