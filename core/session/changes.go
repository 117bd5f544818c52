package session

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Changes reads the events that are new to a cursor, in batches. A player gives them in answers, each in key order up to a cut.
// A follower asks for one answer after another, and in between takes from the keepers what is certainly new.
type Changes struct {
	session *Session
	query   query.Query
	cursor  arrival.Cursor
	memory  reservation
	// Recycle, if set, gets the memory of a batch's events when the next is asked for.
	Recycle func([]byte)
	// WithLabels gives the stories of each batch their labels, for which the reader needs a visor.
	WithLabels bool

	replay    *Replay       // has the answer that is under way, if any
	resumed   bool          // That answer was begun before, so there may be newer events than its cut has.
	described []plan.Story  // That answer's stories, from its first page on.
	gone      []uint32      // Those of them that had been destroyed by then.
	unseen    bool          // No batch of that answer has been returned.
	lost      *wire.Outcome // of the last batch that told of a loss, or nil
	outcome   *wire.Outcome
	feeds     *feeds // nil unless it follows
	ended     error
	spent     []byte
}

// Batch is some new events, which may be none, and the cursor after them.
type Batch struct {
	// Block names a story by its index in Stories, which has the names, and in Described.
	Block     event.Block
	Stories   []string
	Described []plan.Story
	// Begins is true if an answer begins with this batch, or if it is no part of one. Otherwise any stories that it has are as before.
	Begins bool
	Cursor arrival.Cursor
	// An event from before the time RepeatsBefore may have been given already.
	RepeatsBefore uint64
	// Outcome is partial if some events cannot be had just now, or if Lost is true. Then some are gone for good.
	Outcome *wire.Outcome
	Lost    bool
	// Current is true if no later event is known to wait.
	Current bool
	// Floors has one for each story, in a reader's first batch.
	Floors []uint64
}

// delayedBy returns the outcome of a follower that goes on trying after a failure.
func delayedBy(cause error) *wire.Outcome {
	outcome := &wire.Outcome{}
	outcome.Lower(wire.State_PARTIAL, "new events cannot be read just now: %v", cause)
	return outcome
}

// Unanswered is why a heartbeat is partial that comes before a reader has heard from a player.
const Unanswered = "the cluster has yet to answer"

// ErrEnd is what Changes.Next returns after the last batch.
var ErrEnd = errs.New(errs.InvalidArgument, "there are no more changes")

// heartbeat is about the longest that a follower goes without a batch.
const heartbeat = 4 * time.Second

// Changes returns a reader that begins at its first Next. It must be closed. The start of the query's span and its
// Newest apply only to a cursor that has not begun, and only to the events that are there already.
func (s *Session) Changes(q query.Query, after arrival.Cursor, follow bool) *Changes {
	c := &Changes{session: s, query: q, cursor: after, memory: reservation{env: s.env}, outcome: &wire.Outcome{}}
	c.outcome.Lower(wire.State_PARTIAL, Unanswered)
	if follow {
		c.feeds = newFeeds(c)
	}
	return c
}

// ReserveWith is as for a Replay.
func (c *Changes) ReserveWith(reserve func(bytes int) error) { c.memory.reserve = reserve }

// Next returns the next batch. After a failure it goes on from its cursor. A reader that does not follow ends once it has all that was acknowledged
// before it began, with the outcome's error or ErrEnd. A follower ends only after a loss, or a failure that will not pass.
func (c *Changes) Next() (Batch, error) {
	if c.spent != nil && c.Recycle != nil {
		c.Recycle(c.spent)
	}
	c.spent = nil
	p := c.session.patience()
	if c.feeds != nil && c.cursor.Begun() {
		p.limit = heartbeat
	}
	for due, failed := c.session.env.Now().Add(heartbeat), false; c.ended == nil; {
		batch, progress, err := c.step(due)
		failed = failed || err != nil
		switch {
		case c.ended != nil && err != nil:
		case err == nil && (c.isNews(batch) || c.feeds != nil && c.cursor.Begun() && c.session.env.Now() >= due):
			c.unseen = c.unseen && !batch.Begins
			if batch.Lost {
				c.lost = proto.CloneOf(batch.Outcome)
			}
			return batch, nil
		case err == nil:
			if progress && !failed { // A search may find nothing for long; but begun again, it covers old ground.
				p.progress()
			}
		case p.pause(err):
		case c.feeds != nil && c.cursor.Begun() && errs.Transient(err):
			c.outcome = delayedBy(err)
			return Batch{Cursor: c.cursor, Outcome: c.outcome}, nil
		default:
			c.end(err)
		}
	}
	return Batch{}, c.ended
}

// isNews is true of the end of an empty answer too, if the reader has yet to see its labels. They may show that the player has left out too much.
func (c *Changes) isNews(batch Batch) bool {
	last := c.replay == nil
	return len(batch.Block.Records) > 0 || batch.Current || c.WithLabels && batch.Begins && last ||
		batch.Lost && (last || !slices.Equal(batch.Outcome.Reasons, c.lost.GetReasons()))
}

// step takes a page of an answer, or what the keepers have sent by the given time. After an error no answer is under way.
func (c *Changes) step(due env.Instant) (_ Batch, progress bool, err error) {
	if err := c.memory.resize(0); err != nil {
		return Batch{}, false, err
	}
	if c.replay == nil && c.feeds != nil {
		batch, direct, err := c.feeds.next(due)
		if direct || err != nil {
			return batch, true, err
		}
	}
	if c.replay == nil {
		err = c.ask()
	}
	var block event.Block
	if err == nil {
		block, progress, err = c.page()
	}
	if r := c.replay; err == nil && progress && c.described == nil {
		c.described, c.gone, err = c.describe(r.answer.Stories, r.incarnations)
	}
	if err != nil {
		c.dropAnswer(err)
		return Batch{}, false, err
	}
	if !progress {
		return Batch{Cursor: c.cursor, Outcome: c.outcome}, false, nil
	}
	return c.take(block), true, nil
}

// ask begins an answer.
func (c *Changes) ask() error {
	s := c.session
	if _, err := c.query.Compile(); err != nil {
		return err
	}
	if _, err := c.choice().Compile(); err != nil {
		return err
	}
	request := c.query.Request()
	request.After, request.Follows, request.TakesPacked = c.cursor.Message(), c.feeds != nil, c.memory.reserve == nil
	addr, reply, err := askPlayer(s, wire.Replay, request)
	if err != nil {
		return err
	}
	c.resumed, c.described, c.gone, c.unseen = c.cursor.To != nil, nil, nil, true
	if c.resumed {
		s.env.Probe("client goes on in the middle of a cursor's answer")
	}
	c.replay = &Replay{session: s, Outcome: &wire.Outcome{}, memory: c.memory, Recycle: c.Recycle, token: s.keep(addr, reply.Token), number: 1}
	return nil
}

func (c *Changes) choice() *wire.Choice {
	return &wire.Choice{Chronicle: c.query.Chronicle, Stories: c.query.Stories, Patterns: c.query.Patterns}
}

// page asks once for the answer's next page, with room for it if it needs some.
func (c *Changes) page() (_ event.Block, ready bool, _ error) {
	r := c.replay
	if err := c.memory.resize(int(r.needs)); err != nil {
		return event.Block{}, false, err
	}
	asked := r.number
	r.Outcome = &wire.Outcome{} // Each page has all of it.
	block, err := r.fetch()
	c.spent, r.fetched = r.fetched, nil
	return block, r.number > asked, err
}

// dropAnswer has the next answer asked of another player, if the fault may be this one's.
func (c *Changes) dropAnswer(cause error) {
	if r := c.replay; r != nil {
		if r.token != nil && errs.CodeOf(cause) != errs.Interrupted && errs.Transient(cause) || r.failedAtOnce(cause) {
			c.session.dropPlayer(r.token.addr)
		}
		r.Close()
	}
	c.replay = nil
}

// take moves the cursor past a page.
func (c *Changes) take(block event.Block) Batch {
	r := c.replay
	if r.answer.Cursor != nil { // It is news.
		r.cursor, r.answer.Cursor = arrival.CursorOf(r.answer.Cursor), nil
	}
	batch := Batch{Block: block, Stories: r.answer.Stories, Described: c.described, Begins: c.unseen, RepeatsBefore: r.answer.RepeatsBefore, Lost: r.answer.Lost}
	if !c.cursor.Begun() {
		batch.Floors = r.floors[:min(len(r.floors), len(batch.Stories))]
	}
	c.outcome = r.Outcome
	c.feeds.note(block, batch.Stories)
	if len(c.gone) > 0 {
		c.leaveOutGone(&batch, r.cursor.First)
	}
	if c.lost != nil { // An answer that goes on from an interrupted one does not tell of the losses behind its cursor.
		batch.Lost, c.outcome = true, proto.CloneOf(c.lost)
		c.outcome.Absorb(r.Outcome)
	}
	switch {
	case r.ended:
		c.cursor, batch.Current = r.cursor.Finished(), !c.resumed
		c.dropAnswer(nil)
		c.feeds.answered(batch.Current)
		if batch.Lost || batch.Current && c.feeds == nil {
			c.end(cmp.Or(c.outcome.Err(), ErrEnd))
		}
	case len(block.Records) > 0:
		r.cursor.Place = placeAfter(r.cursor.Place, block, batch.Stories)
		c.cursor = r.cursor
	case r.cursor.Place != nil:
		c.cursor = r.cursor
	}
	batch.Cursor, batch.Outcome = c.cursor, proto.CloneOf(c.outcome)
	return batch
}

// placeAfter hashes only the events with the block's last key.
func placeAfter(before *arrival.Place, block event.Block, stories []string) *arrival.Place {
	place, last := *cmp.Or(before, &arrival.Place{}), block
	for rest := block; len(rest.Records) > 0; rest.Pop() {
		if rest.Records.First().Key() != last.Records.First().Key() {
			last = rest
		}
	}
	for len(last.Records) > 0 {
		r, story := last.Pop()
		place.Pass(r, stories[story])
	}
	return &place
}

// Close ends the reader. It does not block.
func (c *Changes) Close() { c.end(errs.New(errs.InvalidArgument, "the reader is closed")) }

func (c *Changes) end(err error) {
	c.ended = cmp.Or(c.ended, err)
	if c.replay != nil {
		c.replay.Close()
	}
	c.feeds.close()
}
