package client

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
)

// State says how far a replay can be trusted.
type State int

// The states, from best to worst.
const (
	// Complete is a snapshot: for each story, linearizable with its appends,
	// replays and destroys.
	Complete State = iota
	// Degraded has every event that was acknowledged before it began, but is no
	// snapshot. A degraded playback may have more events than were asked for.
	Degraded
	// Partial may lack acknowledged events.
	Partial
)

func (s State) String() string { return strings.ToLower(wire.State(s).String()) }

// Replay is a stream of events, for one goroutine. Range over All, or call Next
// until it returns false or Close; then check Err.
type Replay struct {
	ctx    context.Context
	client *Client
	query  Query
	newest *uint64
	follow bool
	// histogram, if it is set, takes the place of the events.
	histogram *query.Histogram

	stories []string
	source  source
	// One of these is the source.
	cut      *session.Replay
	follower *follower
	parts    *session.Source

	names         []string // by which the block names stories
	repeatsBefore uint64
	outcome       *wire.Outcome
	block         event.Block
	event         Event
	ended         bool
	err           error
}

type source interface {
	Next() (event.Block, error)
	Close()
}

// Replay returns the query's events in key order, each once. They are read as
// they are asked for, in bounded memory, for as long as ctx lasts.
func (c *Client) Replay(ctx context.Context, q Query) *Replay {
	return &Replay{ctx: ctx, client: c, query: q, outcome: &wire.Outcome{}}
}

// Playback is Replay of the newest n events, in ascending order.
func (c *Client) Playback(ctx context.Context, q Query, n int) *Replay {
	r := c.Replay(ctx, q)
	r.newest = new(uint64(n))
	if n < 0 {
		r.ended, r.err = true, errs.New(errs.InvalidArgument, "cannot play back %d events", n)
	}
	return r
}

// Follow is Replay, and then each new event once, late ones and those of new stories too. It is [Client.Changes] for a program
// that keeps no cursor, so Since applies only to the events that are there already. It goes on through any pause, restart or
// failover without a gap, and meanwhile State tells whether some events are delayed. It ends only with an error: [ErrPartial] if
// events that it had yet to get are gone for good.
func (c *Client) Follow(ctx context.Context, q Query) *Replay {
	r := c.Replay(ctx, q)
	r.follow = true
	return r
}

// Tail is Follow that begins with a Playback.
func (c *Client) Tail(ctx context.Context, q Query, n int) *Replay {
	r := c.Playback(ctx, q, n)
	r.follow = true
	return r
}

// All yields the events, and closes the replay when the loop ends.
func (r *Replay) All() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		defer r.Close()
		for r.Next() && yield(r.event) {
		}
	}
}

// Next moves to the next event, or returns false at the end or on an error.
func (r *Replay) Next() bool {
	if len(r.block.Records) == 0 && !r.fetch() {
		return false
	}
	r.event.pop(&r.block, r.names, r.repeatsBefore)
	return true
}

// Event returns the event that Next moved to.
func (r *Replay) Event() Event { return r.event }

// Buffered reports whether Next has an event at hand. When it has not, a program
// that buffers its output should flush it.
func (r *Replay) Buffered() bool { return len(r.block.Records) > 0 }

// Begun reports whether the replay has taken its cut, after which a follower misses
// no event. Unlike the other methods, it may be called while Next is waiting.
func (r *Replay) Begun() bool {
	begun, _ := get(r.ctx, r.client, func() (bool, error) {
		return r.cut != nil && r.cut.Floors() != nil || r.follower != nil && r.follower.begun, nil
	})
	return begun
}

// Stories returns the stories that are merged, once Next has been called. A follower adds each new one with its first event, and in time drops those that are destroyed.
func (r *Replay) Stories() []string { return slices.Clone(r.stories) }

// Err returns what ended the replay early, or [ErrPartial] if it ran to its end
// and is partial.
func (r *Replay) Err() error { return r.err }

// State returns the state of the events so far, and at the end of the replay. A
// replay that ended with an error is Partial.
func (r *Replay) State() State {
	if r.err != nil {
		return Partial
	}
	return State(r.outcome.State)
}

// Reasons says why the replay is degraded or partial.
func (r *Replay) Reasons() []string { return slices.Clone(r.outcome.Reasons) }

// Boundary returns about where the archive ended and the keepers' events began:
// their highest watermark, or with none the oldest time that they held. It is
// the zero time if they had nothing of the stories.
func (r *Replay) Boundary() time.Time { return timeOrZero(r.outcome.Boundary) }

// Floor returns, once Next has been called, the time below which a story's events
// had expired when the replay began. It is the zero time if there is none.
func (r *Replay) Floor(story string) time.Time {
	if r.parts != nil {
		return timeOrZero(r.parts.Floors[story])
	}
	if r.follower != nil {
		return timeOrZero(r.follower.floors[story])
	}
	if i, merged := slices.BinarySearch(r.stories, story); merged && r.cut != nil && i < len(r.cut.Floors()) {
		return timeOrZero(r.cut.Floors()[i])
	}
	return time.Time{}
}

// Close ends the replay. It may be repeated.
func (r *Replay) Close() {
	r.ended, r.block = true, event.Block{}
	if r.source != nil {
		_ = r.client.conn().Process().Run(context.Background(), r.source.Close) // a closed client has nothing left to close
		r.source = nil
	}
}

func (r *Replay) fetch() bool {
	if r.ended {
		return false
	}
	if r.query.Reserve != nil {
		r.block, r.event = event.Block{}, Event{} // which would keep their page in memory
	}
	if r.source == nil {
		r.block, r.err = get(r.ctx, r.client, r.begin)
	} else {
		r.block, r.err = get(r.ctx, r.client, r.source.Next)
	}
	if len(r.block.Records) > 0 {
		return true
	}
	if r.err == nil {
		r.err = r.outcome.Err()
	}
	r.Close()
	return false
}

// begin returns the first events. It lists the stories again if one that it
// listed is destroyed before the replay has begun.
func (r *Replay) begin() (block event.Block, err error) {
	const tries = 3
	if r.follow {
		return r.beginFollowing()
	}
	for range tries {
		r.stories, err = r.client.chooseStories(r.query)
		if err != nil || len(r.stories) == 0 {
			return block, err
		}
		block, err = r.open()
		if !errors.Is(err, errs.NotExist) || len(r.query.patterns()) == 0 {
			break
		}
		if r.source != nil {
			r.source.Close()
		}
	}
	return block, err
}

// open takes the short way if one replay will do.
func (r *Replay) open() (event.Block, error) {
	q := r.query
	p, err := r.client.plan(q, r.stories, r.newest, nil)
	if err != nil {
		return event.Block{}, err
	}
	if p.IsOneReplay() && q.around() == (plan.Around{}) && r.histogram == nil {
		replay := r.client.session().Replay(p.Parts[0].Query)
		if q.ReuseData {
			replay.Recycle = r.client.conn().Network().Recycle
		}
		r.adopt(replay)
		return replay.Next()
	}
	source := r.client.source(r.ctx, q)
	r.parts, r.outcome, r.names = source, source.Outcome, r.stories
	if r.histogram != nil {
		tally, err := p.Tally(source, nil)
		if err == nil {
			r.histogram = &tally.Histogram
		}
		return event.Block{}, err
	}
	stream, err := p.Events(source, q.around(), func() bool { return r.ctx.Err() == nil })
	if err != nil {
		return event.Block{}, err
	}
	r.source = stream
	return stream.Next()
}

func (r *Replay) adopt(cut *session.Replay) {
	r.source, r.cut, r.outcome, r.names = cut, cut, cut.Outcome, r.stories
	if reserve := r.query.Reserve; reserve != nil {
		cut.ReserveWith(func(bytes int) error { return reserve(r.ctx, bytes) })
	}
}
