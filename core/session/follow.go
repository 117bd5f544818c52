package session

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Follow is a replay, and after it each new event once. It subscribes to the
// keepers before the replay's cut, so the two overlap and leave no gap.
type Follow struct {
	session *Session
	query   Query
	// Replay is the first part, and has its outcome.
	Replay *Replay

	entries *wire.LookupReply // the newest
	feeds   map[uint64]*feed  // by keeper
	begun   bool              // the replay may have taken its cut
	seen    *seen
	inbox   []event.Block
	err     error // ends it, once the inbox is empty
	changed env.Cond
}

// feed is the subscription to one keeper.
type feed struct {
	keeper  *wire.Member
	token   *token
	cursor  *uint64 // nil before the first subscription
	number  uint64
	failure error
	heardAt env.Instant
}

var errClosed = errs.New(errs.InvalidArgument, "the follower is closed")

// Follow returns a follower that begins at its first Next. It must be closed.
func (s *Session) Follow(q Query) *Follow {
	return &Follow{session: s, query: q, Replay: s.Replay(q), feeds: map[uint64]*feed{}, seen: newSeen(), changed: s.env.NewCond()}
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
		if block = f.seen.filter(block); len(block.Records) > 0 {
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
		f.changed.Wait()
	}
	block := f.inbox[0]
	if f.inbox = f.inbox[1:]; len(f.inbox) == 0 {
		f.changed.Broadcast()
	}
	return block, nil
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
	if f.entries, err = f.session.lookup(f.query.Chronicle, f.query.Stories...); err != nil {
		return err
	}
	f.Replay.incarnations = f.entries.Incarnations()
	f.addFeeds()
	f.session.env.Go("follow", f.watch)
	for feed := range ordered.Values(f.feeds) {
		for f.err == nil && feed.cursor == nil && (feed.failure == nil || uses(f.entries, feed.keeper)) {
			f.changed.Wait()
		}
	}
	// Whoever subscribes from now on has to show that nothing was missed.
	for feed := range ordered.Values(f.feeds) {
		feed.cursor = cmp.Or(feed.cursor, new(uint64))
	}
	f.begun = true
	return f.err
}

func uses(entries *wire.LookupReply, keeper *wire.Member) bool {
	return slices.ContainsFunc(entries.Entries, func(e *wire.LookupReply_Entry) bool { return slices.Contains(e.Keepers, keeper.Id) })
}

// addFeeds follows every keeper that could be given one of the stories.
func (f *Follow) addFeeds() {
	for _, keeper := range f.entries.Keepers {
		inGroup := func(e *wire.LookupReply_Entry) bool { return e.Group == 0 || e.Group == keeper.Group }
		if known := f.feeds[keeper.Id]; known != nil {
			known.keeper = keeper
		} else if slices.ContainsFunc(f.entries.Entries, inGroup) {
			feed := &feed{keeper: keeper, heardAt: f.session.env.Now()}
			if f.feeds[keeper.Id] = feed; f.begun {
				f.session.env.Probe("client follows a keeper that joined later")
				feed.cursor = new(uint64)
			}
			f.session.env.Go("feed", func() { f.runFeed(feed) })
		}
	}
}

// watch looks out for new keepers, lost ones, and the end of the stories.
func (f *Follow) watch() {
	s := f.session
	for !env.Await(f.changed, s.env.Now().Add(wire.LongPoll), func() bool { return f.err != nil }) {
		if entries, err := f.lookup(); err == nil {
			f.entries = entries
			f.addFeeds()
		} else if !errs.Transient(err) {
			f.end(err)
		}
		for feed := range ordered.Values(f.feeds) {
			if feed.failure != nil && uses(f.entries, feed.keeper) && s.env.Now().Sub(feed.heardAt) >= s.options.RetryFor {
				f.end(feed.failure)
			}
		}
	}
}

func (f *Follow) lookup() (*wire.LookupReply, error) {
	entries, _, err := askOnce(f.session, wire.Lookup, &wire.LookupRequest{Chronicle: f.query.Chronicle, Stories: f.query.Stories})
	if err != nil {
		return nil, err
	}
	return entries, entries.Expect(f.Replay.incarnations)
}

func (f *Follow) runFeed(feed *feed) {
	e := f.session.env
	for backoff := (wire.Backoff{}); f.err == nil; {
		step := f.poll
		if feed.token == nil {
			step = f.subscribe
		}
		switch feed.failure = step(feed); {
		case feed.failure == nil:
			backoff = wire.Backoff{}
			f.changed.Broadcast()
			for len(f.inbox) > 0 && f.err == nil {
				f.changed.Wait()
			}
			feed.heardAt = e.Now()
		case errs.Transient(feed.failure):
			f.changed.Broadcast()
			e.Sleep(backoff.Next(e))
		default:
			f.end(feed.failure)
		}
	}
	feed.token.giveUp()
}

func (f *Follow) subscribe(feed *feed) error {
	s := f.session
	addr := feed.keeper.Addr(s.visor())
	request := &wire.SubscribeRequest{Keeper: feed.keeper.Id, Cursor: feed.cursor}
	for _, entry := range f.entries.Entries {
		request.Stories = append(request.Stories, entry.Story)
	}
	reply, err := wire.Subscribe.Call(s.caller, addr, request)
	if err == nil && reply.Gap {
		request.Cursor = nil
		reply, err = wire.Subscribe.Call(s.caller, addr, request)
	}
	if err != nil {
		return err
	}
	token := s.keep(addr, reply.Token)
	if request.Cursor == nil && feed.cursor != nil {
		// It begins later than it should, which matters only if the keeper has had one of the stories.
		entries, err := f.lookup()
		if err == nil && uses(entries, feed.keeper) {
			err = errs.New(errs.Partial, "%s freed events while the follower was away; replay from the last one seen", feed.keeper.Label())
		}
		if err != nil {
			token.giveUp()
			return err
		}
	}
	feed.token, feed.cursor, feed.number = token, &reply.Cursor, 1
	return nil
}

func (f *Follow) poll(feed *feed) error {
	s := f.session
	call := wire.Poll.Start(s.caller, feed.token.addr, &wire.PageRequest{Token: feed.token.value, Number: feed.number}, nil)
	reply, err := call.Wait(s.env.Now().Add(wire.CallTimeout))
	if err != nil {
		if errs.CodeOf(err) == errs.Interrupted {
			feed.token.giveUp()
			feed.token = nil
		}
		return err
	}
	var blocks []event.Block
	body := call.Body()
	for _, story := range reply.Stories {
		var batch event.Batch
		if batch, body, err = event.ParseFirst(body); err != nil || int(story) >= len(f.query.Stories) {
			return errs.New(errs.Unavailable, "a reply of %s was damaged on its way", feed.keeper.Label())
		}
		blocks = append(blocks, event.Block{Records: batch.Clip(f.query.Span), Story: story})
	}
	f.inbox, feed.cursor, feed.number = append(f.inbox, blocks...), &reply.Cursor, feed.number+1
	return nil
}
