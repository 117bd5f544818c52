package session

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/roster"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Follow is a replay, and after it each new event once. It subscribes to the
// keepers before the replay's cut, so the two overlap and leave no gap.
type Follow struct {
	session *Session
	query   query.Query
	filter  *query.Filter // for what comes from the keepers, which send all
	// Replay is the first part, and has its outcome.
	Replay *Replay

	first, entries *wire.LookupReply // and the newest
	feeds          map[uint64]*feed  // by keeper
	begun          bool              // the replay may have taken its cut
	seen           *seen
	inbox          []event.Block
	needy          []*feed // those that wait for room, in order
	granted        *feed   // the one that has room for the reply on its way
	err            error   // ends it, once the inbox is empty
	changed        env.Cond
}

var errClosed = errs.New(errs.InvalidArgument, "the follower is closed")

// Follow returns a follower that begins at its first Next. It must be closed.
func (s *Session) Follow(q query.Query) *Follow {
	seen := newSeen(s.env.Now(), s.env.Knob("hashes in a follower's generation", generationHashes, 1))
	return &Follow{session: s, query: q, Replay: s.Replay(q), feeds: map[uint64]*feed{}, seen: seen, changed: s.env.NewCond()}
}

// Next blocks until there are events, which stay valid. It ends only with an error.
func (f *Follow) Next() (event.Block, error) {
	if f.entries == nil {
		if err := f.begin(); err != nil {
			return event.Block{}, err
		}
	}
	for {
		block, err := f.Replay.Next()
		if err == nil && len(block.Records) == 0 {
			block, err = f.live()
		}
		if err != nil {
			return event.Block{}, err
		}
		block = f.seen.filter(block, f.session.env.Now())
		if len(block.Records) > 0 {
			return block, nil
		}
	}
}

func (f *Follow) live() (event.Block, error) {
	f.Replay.Close()
	if err := f.Replay.Outcome.Err(); err != nil {
		return event.Block{}, err
	}
	for len(f.inbox) == 0 {
		if f.err != nil {
			return event.Block{}, f.err
		}
		if err := f.grantRoom(); err != nil {
			return event.Block{}, err
		}
		if len(f.inbox) == 0 && f.err == nil && (f.granted != nil || len(f.needy) == 0) { // grantRoom may have blocked
			f.changed.Wait()
		}
	}
	block := f.inbox[0]
	f.inbox[0] = event.Block{}
	f.inbox = f.inbox[1:]
	if len(f.inbox) == 0 {
		f.changed.Broadcast()
	}
	return block.Unexpired(f.Replay.floors), nil // a keeper may not have heard of the floor yet
}

// Close ends the follower. It does not block.
func (f *Follow) Close() {
	f.Replay.Close()
	f.end(errClosed)
}

func (f *Follow) end(err error) {
	f.err = cmp.Or(f.err, err)
	for feed := range ordered.Values(f.feeds) {
		feed.token.giveUp()
	}
	f.changed.Broadcast()
}

func (f *Follow) begin() (err error) {
	f.filter, err = f.query.Compile()
	if err != nil {
		return err
	}
	f.entries, err = f.session.lookup(f.query.Chronicle, f.query.Stories...)
	if err != nil {
		return err
	}
	f.first, f.Replay.incarnations = f.entries, f.entries.Incarnations()
	f.addFeeds()
	f.session.env.Go("follow", f.watch)
	for f.err == nil && !f.subscribed() {
		f.changed.Wait()
	}
	for feed := range ordered.Values(f.feeds) {
		switch {
		case feed.cursor != nil:
		case f.entries.Uses(feed.keeper.Id):
			feed.gap = feed.failure
		default:
			feed.cursor = new(uint64) // it has to show that nothing was missed
		}
	}
	f.begun = true
	return f.err
}

// subscribed reports whether every keeper has been tried, and enough have answered.
func (f *Follow) subscribed() bool {
	for _, feed := range f.feeds {
		if feed.cursor == nil && feed.failure == nil {
			return false
		}
	}
	return f.shortfall(func(feed *feed) bool { return feed.cursor == nil }) == nil
}

// shortfall returns why events could be missed, given the feeds that have had a gap
// and those that count as down, or nil if the others have copies of all.
func (f *Follow) shortfall(down func(*feed) bool) (cause error) {
	missing := roster.Missing{}
	for feed := range ordered.Values(f.feeds) {
		err := feed.gap
		if err == nil && down(feed) {
			err = feed.failure
		}
		if err != nil && f.entries.Uses(feed.keeper.Id) {
			missing[feed.keeper.Id], cause = err, cmp.Or(cause, err)
		}
	}
	// What a keeper has handed over since went to the archive, which a follower reads only once.
	rosters := roster.Of(f.entries)
	for _, keepers := range rosters {
		for i, seat := range keepers {
			keepers[i].Member = cmp.Or(f.first.Keeper(seat.Id), &wire.Member{Id: seat.Id})
			if keepers[i].Resting() && f.feeds[seat.Id] != nil { // it has started since
				keepers[i].Member = &wire.Member{Id: seat.Id}
			}
		}
	}
	if roster.Verdict(rosters, missing).State != wire.State_PARTIAL {
		return nil
	}
	return cause
}

// addFeeds follows every keeper that has one of the stories, or is likely to get one.
func (f *Follow) addFeeds() {
	for _, keeper := range f.entries.Keepers {
		inGroup := func(e *wire.LookupReply_Entry) bool { return e.Group == 0 || e.Group == keeper.Group }
		before := f.first.Keeper(keeper.Id)
		switch known := f.feeds[keeper.Id]; {
		case known != nil:
			known.keeper = keeper
		case keeper.Id == wire.Departed, before.Gone(), before.Resting() && before.SameRest(keeper): // the replay has all of its events
		case slices.ContainsFunc(f.entries.Entries, inGroup), f.entries.Uses(keeper.Id):
			feed := &feed{keeper: keeper, heardAt: f.session.env.Now()}
			f.feeds[keeper.Id] = feed
			if f.begun {
				f.session.env.Probe("client follows a keeper that joined later")
				feed.cursor = new(max(f.entries.SeatedAfter(keeper.Id), before.GetMembership().GetRest().GetLastSeq()))
			}
			f.session.env.Go("feed", func() { f.runFeed(feed) })
		}
	}
}

// watch looks out for new keepers, lost ones, and the end of the stories.
func (f *Follow) watch() {
	s := f.session
	for !env.Await(f.changed, s.env.Now().Add(rpc.LongPoll), func() bool { return f.err != nil }) {
		if entries, err := f.lookup(); err == nil {
			f.takeIn(entries)
		} else if !errs.Transient(err) {
			f.end(err)
		}
		f.checkFeeds()
	}
}

func (f *Follow) takeIn(entries *wire.LookupReply) {
	f.entries = entries
	f.addFeeds()
}

func (f *Follow) checkFeeds() {
	if err := f.shortfall(f.overdue); err != nil {
		f.end(err)
	}
}

func (f *Follow) overdue(feed *feed) bool {
	return feed.failure != nil && !feed.rested() && f.session.env.Now().Sub(feed.heardAt) >= f.session.options.RetryFor
}

func (f *Follow) lookup() (*wire.LookupReply, error) {
	entries, _, err := askOnce(f.session, wire.Lookup, &wire.LookupRequest{Chronicle: f.query.Chronicle, Stories: f.query.Stories})
	if err != nil {
		return nil, err
	}
	if entries.Inquiry() != f.first.Inquiry() { // keepers that had left may be back, and seats may be others
		return nil, errs.New(errs.Partial, "the catalog has gone back while the follower ran; replay from the last event seen")
	}
	return entries, cmp.Or(entries.Expect(f.Replay.incarnations), f.checkDepartures(entries))
}

// checkDepartures makes sure that the follower has had all the events of each keeper whose seat has been merged away.
func (f *Follow) checkDepartures(next *wire.LookupReply) error {
	for i, entry := range f.entries.Entries {
		finished := entry.Seat(wire.Departed).GetMerged()
		for _, seat := range entry.Seats {
			feed := f.feeds[seat.Keeper]
			done := f.entries.Keeper(seat.Keeper).Gone() && (feed == nil || feed.drained() && feed.gap == nil)
			if done && next.Entries[i].Seat(seat.Keeper) == nil {
				finished++
			}
		}
		if finished < next.Entries[i].Seat(wire.Departed).GetMerged() {
			return errs.New(errs.Partial, "a keeper has left the cluster while the follower was away; replay from the last event seen")
		}
	}
	return nil
}
