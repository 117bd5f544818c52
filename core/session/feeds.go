package session

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// feeds is a follower's fast path. It asks each keeper for the batches after its cursor, and takes those that are certainly new, or
// certainly copies. For anything else it has a player answer. So it only ever spares an answer, and cannot change what a reader gets.
type feeds struct {
	*Changes
	filter  *query.Filter
	changed env.Cond

	keepers  []*wire.Member // those that run, as last heard
	standing string         // all about the keepers that an answer depends on
	feeds    map[uint64]*feed
	turn     uint64 // the keeper that was served last

	asked      string // the standing when the last answer was asked for
	needed     bool   // an answer must come next
	answeredAt env.Instant

	latest  *latest // nil until the follower has caught up once
	pending map[uint64]sighting
}

// feed is the polling of one keeper.
type feed struct {
	call     *rpc.Call[wire.PollReply]
	deadline env.Instant // for the call, or without one for the next
	backoff  rpc.Backoff
	failing  bool
	stuckAt  *arrival.Entry // where it was when it last needed an answer
}

// sighting is a batch that the follower has had from some of its keepers.
type sighting struct {
	keepers uint32
	at      env.Instant
}

const (
	// pendingFor is how long the other copies of a batch are waited for, while all keepers answer.
	pendingFor = 5 * time.Second
	// While something is amiss, an answer is asked for this often. That finds out how things stand, and reads
	// the keepers that only the player can reach.
	recheckAfter = 2 * time.Second
)

func newFeeds(c *Changes) *feeds {
	return &feeds{Changes: c, changed: c.session.env.NewCond(), needed: true}
}

// next returns the next batch if that can be had directly, or an empty one when that is due.
func (f *feeds) next(due env.Instant) (_ Batch, direct bool, err error) {
	e := f.session.env
	if f.feeds == nil {
		if err := f.begin(); err != nil {
			return Batch{}, false, err
		}
	}
	for f.ended == nil {
		if f.needed || f.standing != f.asked || f.amiss() && e.Now().Sub(f.answeredAt) >= recheckAfter {
			f.needed, f.asked = true, f.standing
			f.abandon()
			return Batch{}, false, nil
		}
		switch keeper, wakeAt := f.poll(); {
		case keeper != nil:
			batch, err := f.hear(keeper)
			if err != nil || len(batch.Block.Records) > 0 {
				return batch, true, err
			}
		case e.Now() >= due:
			f.forgetPending()
			return Batch{Cursor: f.cursor, Outcome: f.outcome, Current: true}, true, nil
		default:
			f.changed.WaitUntil(min(wakeAt, due, e.Now().Add(recheckAfter)))
		}
	}
	return Batch{}, false, f.ended
}

func (f *feeds) begin() (err error) {
	f.filter, err = f.query.Compile()
	if err == nil {
		err = f.lookAround()
	}
	if err != nil {
		return err
	}
	f.feeds = map[uint64]*feed{}
	f.session.env.Go("follow", func() {
		e, closed := f.session.env, func() bool { return f.ended != nil }
		for !env.Await(f.changed, e.Now().Add(rpc.LongPoll), closed) {
			if err := f.lookAround(); err != nil && !errs.Transient(err) {
				f.end(err)
			}
		}
	})
	return nil
}

// lookAround hears of keepers that have joined, stopped or left.
func (f *feeds) lookAround() error {
	cluster, _, err := askOnce(f.session, wire.Members, &wire.Empty{})
	if err != nil {
		return err
	}
	standing := fmt.Appendf(nil, "%x", cluster.Cluster)
	f.keepers = nil
	for _, m := range cluster.Members {
		if m.Role != wire.Role_KEEPER {
			continue
		}
		place := m.GetMembership()
		standing = fmt.Appendln(standing, m.Id, m.Silent, int(m.Stage()), place.GetRest().GetStarts(), place.GetLossAccepted(), place.GetHandover().GetLosses())
		if !m.Gone() && !m.Resting() {
			f.keepers = append(f.keepers, m)
		}
	}
	if string(standing) != f.standing {
		f.standing = string(standing)
		f.changed.Broadcast()
	}
	return nil
}

func (f *feeds) amiss() bool {
	return f.outcome.State != wire.State_COMPLETE || slices.ContainsFunc(f.keepers, func(m *wire.Member) bool { return f.feeds[m.Id] != nil && f.feeds[m.Id].failing })
}

// poll has a call under way to each keeper. It returns a keeper whose call has ended, by turns, or else when to look again.
func (f *feeds) poll() (ready *wire.Member, wakeAt env.Instant) {
	now := f.session.env.Now()
	wakeAt = now.Add(time.Hour)
	for _, keeper := range f.keepers {
		each := f.feeds[keeper.Id]
		if each == nil {
			each = &feed{}
			f.feeds[keeper.Id] = each
		}
		if each.call == nil && now >= each.deadline {
			each.call, each.deadline = f.start(keeper, 0), now.Add(rpc.CallTimeout)
			each.call.Then(f.changed.Broadcast)
		}
		wakeAt = min(wakeAt, each.deadline)
		if each.call != nil && (each.call.Ended() || now >= each.deadline) && (ready == nil || keeper.Id-f.turn-1 < ready.Id-f.turn-1) {
			ready = keeper
		}
	}
	return ready, wakeAt
}

func (f *feeds) start(keeper *wire.Member, reserved uint64) *rpc.Call[wire.PollReply] {
	s, entry := f.session, f.cursor.From.Entry(keeper.Id)
	request := &wire.PollRequest{Keeper: keeper.Id, Choice: f.choice(), After: &wire.Claim{Seq: entry.Seq, Start: entry.Start}, Room: f.memory.room(reserved)}
	return wire.Poll.Start(s.caller, s.visors.Resolve(keeper.Address), request, nil)
}

// hear takes in a keeper's reply.
func (f *feeds) hear(keeper *wire.Member) (Batch, error) {
	e, each := f.session.env, f.feeds[keeper.Id]
	call := each.call
	f.turn, each.call, each.deadline = keeper.Id, nil, 0
	reply, err := call.Wait(e.Now())
	if needs := reply.GetNeeds(); needs > 0 {
		room := needs + needs/2 // More may have come meanwhile.
		if err := f.memory.resize(int(room)); err != nil {
			return Batch{}, err
		}
		call = f.start(keeper, room)
		reply, err = call.Wait(e.Now().Add(rpc.CallTimeout))
	}
	var batch Batch
	certain := false
	if err == nil && !reply.Behind {
		batch, certain, err = f.take(keeper.Id, reply, call.Body())
	}
	each.failing = err != nil
	switch {
	case err != nil && !errs.Transient(err):
		return Batch{}, err
	case err != nil:
		each.deadline = e.Now().Add(each.backoff.Next(e))
	case !certain:
		f.needed, each.stuckAt = true, new(f.cursor.From.Entry(keeper.Id))
	default:
		each.backoff = rpc.Backoff{}
	}
	if len(batch.Block.Records) == 0 {
		return Batch{}, f.memory.resize(0)
	}
	return batch, nil
}

// take moves the cursor past a reply, unless it has an event that the follower may have had.
func (f *feeds) take(keeper uint64, reply *wire.PollReply, body []byte) (_ Batch, certain bool, _ error) {
	e, cut := f.session.env, f.cursor.From
	blocks, end, err := f.parse(reply, body)
	if err != nil {
		return Batch{}, false, err
	}
	batch, certain := f.batchOf(reply, blocks)
	if !certain {
		return Batch{}, false, nil
	}
	for i, block := range blocks {
		if len(block.Records) > 0 && !f.latest.admit(block.Records, reply.Batches[i].Story) {
			e.Probe("client cannot tell whether a keeper's batch is new")
			return Batch{}, false, nil
		}
	}
	for i, b := range reply.Batches {
		before, known := f.pending[b.Id]
		switch {
		case known && before.keepers+1 >= b.Copies:
			delete(f.pending, b.Id)
		case known || b.Copies > 1 && len(blocks[i].Records) > 0 && len(f.pending) < maxSightings:
			f.pending[b.Id] = sighting{before.keepers + 1, e.Now()}
		}
	}
	cut.End = max(cut.End, end)
	entry := cut.Entry(keeper)
	entry.Seq, entry.End = reply.Through, cut.End
	f.cursor.From = cut.With(entry)
	f.forgetPending()
	batch.Cursor, batch.Outcome, batch.Current = f.cursor, f.outcome, reply.Through >= reply.Latest
	return batch, true, nil
}

// batchOf joins the events of a reply. It leaves it to a player to say what is wrong if their labels cannot be had.
func (f *feeds) batchOf(reply *wire.PollReply, blocks []event.Block) (_ Batch, certain bool) {
	batch := Batch{Begins: true}
	var incarnations []uint64
	for i, block := range blocks {
		if len(block.Records) == 0 {
			continue
		}
		story, life := reply.Batches[i].Story, reply.Batches[i].Incarnation
		if n := len(incarnations); n == 0 || incarnations[n-1] != life {
			batch.Stories, incarnations = append(batch.Stories, story), append(incarnations, life)
		}
		batch.Block = batch.Block.Join(block.Records, uint32(len(batch.Stories)-1))
	}
	described, gone, err := f.describe(batch.Stories, incarnations)
	if err != nil {
		f.outcome = delayedBy(err) // The player may take a while to find the same.
	}
	batch.Described = described
	return batch, err == nil && len(gone) == 0
}

// maxSightings is more than a cursor lists, since one keeper's replies may be pages ahead of another's.
const maxSightings = 16 * arrival.MaxPending

// parse returns the events of each batch that pass the query, but none of a copy, and a time above them all.
func (f *feeds) parse(reply *wire.PollReply, body []byte) (blocks []event.Block, end uint64, err error) {
	const inlineBytes = 16 << 10
	e, copies := f.session.env, make([]bool, len(reply.Batches))
	for i, b := range reply.Batches {
		_, copies[i] = f.pending[b.Id]
	}
	search := f.filter.Search(func() (wanted bool) {
		e.Resume(func() { wanted = f.ended == nil })
		return wanted
	})
	work := func() error {
		for _, known := range copies {
			batch, rest, err := event.ParseFirst(body)
			if err != nil {
				return errs.New(errs.Unavailable, "a keeper's reply was damaged on its way: %w", err)
			}
			var block event.Block
			if !known {
				block, err = search.Of(event.Block{Records: batch.Clip(event.Span{End: f.query.Span.End})})
			}
			if err != nil {
				return err
			}
			blocks, end, body = append(blocks, block), max(end, batch.Span().End), rest
		}
		return nil
	}
	if len(body) == 0 || f.filter == nil && len(body) <= inlineBytes {
		err = work()
		return blocks, end, err
	}
	// The session's other readers and its writers must not wait for a costly pattern, and this reader may give up on it.
	done := false
	e.Go("search", func() {
		err = env.Do(e, work)
		done = true
		f.changed.Broadcast()
	})
	for !done {
		f.changed.Wait()
	}
	return blocks, end, err
}

// forgetPending drops the batches whose copies are overdue, and gives the cursor the rest.
func (f *feeds) forgetPending() {
	now, amiss := f.session.env.Now(), f.amiss()
	var ids []uint64
	for id, s := range f.pending {
		if now.Sub(s.at) > pendingFor && !amiss {
			delete(f.pending, id)
		} else {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	f.cursor.From.Pending = ids[:min(len(ids), arrival.MaxPending)]
}

// note hears of the events in an answer. Like the next two, it may be called on nil.
func (f *feeds) note(block event.Block, stories []string) {
	for f != nil && f.latest != nil && len(block.Records) > 0 {
		r, story := block.Pop()
		f.latest.admit(event.Records(r), stories[story])
	}
}

// answered hears that an answer has ended.
func (f *feeds) answered(current bool) {
	if f == nil {
		return
	}
	e, cut := f.session.env, &f.cursor.From
	f.needed, f.answeredAt, f.pending = !current, e.Now(), map[uint64]sighting{}
	for _, id := range cut.Pending {
		f.pending[id] = sighting{1, e.Now()}
	}
	if current {
		f.latest = cmp.Or(f.latest, newLatest(cut.End, e.Knob("writers that a follower remembers", latestWriters, 1)))
	}
	for _, keeper := range ordered.Keys(f.feeds) {
		each := f.feeds[keeper]
		if now := cut.Entry(keeper); each.stuckAt != nil && each.stuckAt.Seq == now.Seq && each.stuckAt.Start == now.Start {
			each.deadline = e.Now().Add(each.backoff.Next(e)) // The player cannot reach it.
		}
		each.stuckAt = nil
		if !slices.ContainsFunc(f.keepers, func(m *wire.Member) bool { return m.Id == keeper }) {
			delete(f.feeds, keeper)
		}
	}
}

func (f *feeds) close() {
	if f != nil {
		f.abandon()
		f.changed.Broadcast()
	}
}

func (f *feeds) abandon() {
	for each := range ordered.Values(f.feeds) {
		if each.call != nil {
			each.call.Abandon()
			each.call, each.deadline = nil, 0
		}
	}
}
