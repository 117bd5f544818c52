package session

import (
	"cmp"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// feed is a follower's subscription to one keeper.
type feed struct {
	keeper  *wire.Member
	token   *token
	cursor  *uint64 // nil before the first subscription
	start   uint64  // of the keeper, at the last subscription
	number  uint64
	needs   uint64 // the room for its next reply, as the keeper last said
	failure error  // of the last call
	gap     error  // why some of the keeper's batches will never come
	heardAt env.Instant
	// failedIn is the follower's generation of hashes in which the feed began to fail, or 0 once it has been polled again.
	failedIn int
}

// drained reports whether the keeper has left, and has sent all that it ever took.
func (feed *feed) drained() bool {
	return feed.keeper.Stage() == wire.Membership_DRAINED && feed.cursor != nil && *feed.cursor >= feed.keeper.Membership.Handover.LastSeq
}

// rested reports whether the keeper has stopped cleanly, and had sent all that it took by then.
func (feed *feed) rested() bool {
	return feed.keeper.Resting() && feed.cursor != nil && *feed.cursor >= feed.keeper.Membership.Rest.LastSeq
}

func (f *Follow) runFeed(feed *feed) {
	e := f.session.env
	for backoff := (rpc.Backoff{}); f.err == nil; {
		if feed.drained() {
			e.Probe("client follows a keeper to its end")
			feed.failure = nil
			break
		}
		if feed.keeper.Gone() && f.overdue(feed) {
			break
		}
		step := f.poll
		if feed.token == nil {
			step = f.subscribe
		}
		feed.failure = step(feed)
		switch {
		case feed.failure == nil:
			backoff = rpc.Backoff{}
			f.changed.Broadcast()
			for len(f.inbox) > 0 && f.err == nil {
				f.changed.Wait()
			}
			feed.heardAt = e.Now()
		case errs.Transient(feed.failure):
			feed.failedIn = cmp.Or(feed.failedIn, f.seen.generation)
			if feed.rested() || !f.entries.Uses(feed.keeper.Id) { // Then it has nothing that is yet to come.
				feed.failedIn = 0
			}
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
	addr := s.visors.Resolve(feed.keeper.Address)
	request := &wire.SubscribeRequest{Keeper: feed.keeper.Id, Chronicle: f.query.Chronicle, Cursor: feed.cursor, Start: feed.start}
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
		if err != nil {
			token.giveUp()
			return err
		}
		if entries.Uses(feed.keeper.Id) {
			feed.gap = errs.New(errs.Partial, "%s freed events while the follower was away; replay from the last one seen", feed.keeper.Label())
			f.takeIn(entries)
			f.checkFeeds()
		}
	}
	feed.token, feed.cursor, feed.start, feed.number = token, &reply.Cursor, reply.Start, 1
	return nil
}

func (f *Follow) poll(feed *feed) error {
	s, room := f.session, f.awaitRoom(feed)
	feed.needs = 0 // so that a keeper which fails is not asked again with room that others want
	if f.err != nil {
		return f.err
	}
	defer func() {
		if f.granted == feed {
			f.granted = nil
		}
	}()
	call := wire.Poll.Start(s.caller, feed.token.addr, &wire.PageRequest{Token: feed.token.value, Number: feed.number, Room: room}, nil)
	reply, err := call.Wait(s.env.Now().Add(rpc.CallTimeout))
	if err != nil {
		if errs.CodeOf(err) == errs.Interrupted {
			feed.token.giveUp()
			feed.token = nil
		}
		return err
	}
	if feed.failedIn > 0 && f.seen.hasForgotten(feed.failedIn) && (len(reply.Stories) > 0 || reply.Needs > 0) {
		return f.skipAhead(feed)
	}
	if reply.Withheld {
		feed.needs = reply.Needs
		return nil
	}
	feed.failedIn = 0
	var blocks []event.Block
	body := call.Body()
	for _, story := range reply.Stories {
		var batch event.Batch
		batch, body, err = event.ParseFirst(body)
		if err != nil || int(story) >= len(f.query.Stories) {
			return errs.New(errs.Unavailable, "a reply of %s was damaged on its way", feed.keeper.Label())
		}
		blocks = append(blocks, event.Block{Records: batch.Clip(f.query.Span), Story: story})
	}
	if err := f.search(blocks); err != nil {
		return err
	}
	feed.needs = reply.Needs
	f.inbox, feed.cursor, feed.number = append(f.inbox, blocks...), &reply.Cursor, feed.number+1
	return nil
}

// skipAhead has a feed begin again from now, after it has failed for so long that the follower could not tell its
// events from those that other keepers have sent meanwhile. The follower ends unless those have copies of all.
func (f *Follow) skipAhead(feed *feed) error {
	feed.token.giveUp()
	feed.token, feed.cursor, feed.failedIn = nil, nil, 0
	feed.gap = errs.New(errs.Partial, "%s was away for too long; replay from the last event seen", feed.keeper.Label())
	f.checkFeeds()
	return nil
}

// search leaves in the blocks what passes the filter. It is offloaded, since the session's
// other readers and its writers must not wait for a costly pattern.
func (f *Follow) search(blocks []event.Block) error {
	if f.filter == nil || len(blocks) == 0 {
		return nil
	}
	e := f.session.env
	search := f.filter.Search(func() (wanted bool) {
		e.Resume(func() { wanted = f.err == nil })
		return wanted
	})
	return env.Do(e, func() (err error) {
		for i := 0; i < len(blocks) && err == nil; i++ {
			blocks[i], err = search.Of(blocks[i])
		}
		return err
	})
}
