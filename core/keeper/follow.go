package keeper

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// subscription is the batches that have committed and that a follower has yet
// to be sent.
type subscription struct {
	keeper  *Keeper
	token   uint64
	stories []*wire.Story
	queue   []followed
	ended   bool
	changed env.Cond

	polling *env.Mutex
	number  uint64          // of the newest reply
	reply   *wire.PollReply // nil once it has been dropped
	body    []byte
	memory  *budget.Claim // for the body
}

type followed struct {
	extent // claimed
	batch  *batch
	story  uint32
}

// follower is a subscription's interest in one story.
type follower struct {
	subscription *subscription
	story        uint32
}

const maxSubscriptions = 4096

func (k *Keeper) subscribe(request *wire.SubscribeRequest) (*wire.SubscribeReply, error) {
	if k.subscriptions >= maxSubscriptions || k.followed > k.maxBatches() {
		return nil, errs.New(errs.Busy, "the keeper has %d followers, %d batches behind in all, and takes no more", k.subscriptions, k.followed)
	}
	names := make([]string, len(request.Stories))
	for i, id := range request.Stories {
		names[i] = id.GetName()
	}
	if err := wire.CheckMerge(names); err != nil {
		return nil, err
	}
	for _, id := range request.Stories {
		if err := k.check(request.Keeper, id); err != nil {
			return nil, err
		}
		if id.Chronicle != request.Chronicle {
			return nil, errs.New(errs.InvalidArgument, "%s is not of the subscription's chronicle", id.Label())
		}
		if request.Cursor != nil && (k.ledger.story(id).gone.seq > *request.Cursor || k.hasGoneBack(request)) {
			k.env.Probe("keeper tells a follower of a gap")
			return &wire.SubscribeReply{Gap: true}, nil
		}
	}
	sub := &subscription{keeper: k, stories: request.Stories, changed: k.env.NewCond(), polling: env.NewMutex(k.env)}
	sub.memory = k.replies.NewClaim(sub.dropReply)
	for i, id := range request.Stories {
		f := follower{sub, uint32(i)}
		k.followers[id.Incarnation] = append(k.followers[id.Incarnation], f)
		if request.Cursor != nil {
			f.catchUp(k.ledger.story(id), *request.Cursor)
		}
	}
	slices.SortStableFunc(sub.queue, func(a, b followed) int { return cmp.Compare(a.batch.seq, b.batch.seq) })
	sub.token = k.leases.Grant(sub)
	k.subscriptions++
	return &wire.SubscribeReply{Token: sub.token, Cursor: sub.cursor(), Start: k.standing.startID}, nil
}

// hasGoneBack reports whether a follower has had batches that the WAL has lost since, and whose seqs are thus given out again.
func (k *Keeper) hasGoneBack(request *wire.SubscribeRequest) bool {
	return request.Start != 0 && request.Start != k.standing.startID && request.GetCursor() > k.standing.startedAt
}

func (f follower) catchUp(s *story, cursor uint64) {
	for _, c := range s.chunks {
		for _, b := range c.batches {
			if b.seq > cursor {
				f.tell(b)
			}
		}
	}
}

func (f follower) tell(b *batch) {
	sub := f.subscription
	sub.queue = append(sub.queue, followed{b.extent, b, f.story})
	sub.keeper.followed++
	sub.keeper.space.claim(b.extent)
	sub.changed.Broadcast()
}

func (k *Keeper) tellFollowers(b *batch) {
	var behind []uint64
	for _, f := range k.followers[b.story.id.Incarnation] {
		f.tell(b)
		if f.subscription.lags() || k.env.Unlucky("keeper drops a follower") {
			behind = append(behind, f.subscription.token)
		}
	}
	for _, token := range behind {
		k.leases.End(token)
	}
}

// lags reports whether the followers' queues are over their bound, and this is one of the longer.
func (sub *subscription) lags() bool {
	k := sub.keeper
	return k.followed > k.maxBatches() && len(sub.queue) >= k.followed/k.subscriptions
}

// cursor returns a seq up to which the follower has been sent all that is its
// due. Batches above it may have been sent too: stories commit independently.
func (sub *subscription) cursor() uint64 {
	cursor := sub.keeper.committedThrough()
	for _, f := range sub.queue {
		cursor = min(cursor, f.batch.seq-1)
	}
	return cursor
}

// End implements rpc.Leased.
func (sub *subscription) End() {
	k := sub.keeper
	for _, id := range sub.stories {
		rest := slices.DeleteFunc(k.followers[id.Incarnation], func(f follower) bool { return f.subscription == sub })
		k.followers[id.Incarnation] = rest
		if len(rest) == 0 {
			delete(k.followers, id.Incarnation)
		}
	}
	sub.pop(len(sub.queue))
	k.subscriptions--
	sub.ended = true
	sub.memory.Close()
	sub.changed.Broadcast()
}

func (sub *subscription) pop(n int) {
	sub.keeper.followed -= n
	for range n {
		sub.keeper.space.release(shift(&sub.queue).extent)
	}
}

func (sub *subscription) claims(segment uint64) bool {
	return slices.ContainsFunc(sub.queue, func(f followed) bool { return f.at.Segment == segment })
}

func (k *Keeper) poll(request *wire.PageRequest) (*wire.PollReply, []byte, error) {
	sub, err := rpc.Use[*subscription](k.leases, request.Token)
	if err != nil {
		return nil, nil, err
	}
	sub.polling.Lock()
	defer sub.polling.Unlock()
	if request.Number > sub.number {
		if err := sub.turn(request.Room); err != nil {
			return nil, nil, err
		}
		sub.number = request.Number
	}
	if request.Number != sub.number {
		return nil, nil, rpc.ErrOldPage
	}
	if sub.reply == nil { // the follower subscribes again, from its cursor
		k.leases.End(sub.token)
		return nil, nil, rpc.ErrLeaseLost
	}
	if size := uint64(len(sub.body)); request.Room > 0 && size > request.Room { // It was lost on its way, and the follower has given up the room.
		return &wire.PollReply{Withheld: true, Needs: size}, nil, nil
	}
	return sub.reply, sub.body, nil
}

// turn waits a while for batches, and makes the next reply of those that came.
func (sub *subscription) turn(room uint64) (err error) {
	k := sub.keeper
	sub.dropReply()
	defer sub.memory.SetIdle(true)
	if !env.Await(sub.changed, k.env.Now().Add(rpc.LongPoll), func() bool { return len(sub.queue) > 0 || sub.ended }) {
		if i := slices.IndexFunc(sub.stories, k.link.Dropped); i >= 0 {
			return sub.stories[i].ErrDestroyed()
		}
	}
	reply := &wire.PollReply{}
	var body []byte
	var unread []pinned // from the first batch that is not in memory
	for i := range sub.roomForReply(room) {
		f := sub.queue[i]
		if f.batch.data != nil && unread == nil {
			body = append(body, f.batch.data...)
		} else {
			unread = append(unread, pinned{extent: f.extent, data: f.batch.data})
		}
		reply.Stories = append(reply.Stories, f.story)
	}
	if unread != nil {
		k.env.Probe("keeper serves a follower from its WAL")
		body, err = k.readOnce(body, unread)
		if err != nil {
			return err
		}
	}
	if sub.ended {
		return rpc.ErrLeaseLost
	}
	sub.pop(len(reply.Stories))
	_, needs := sub.nextReply(0)
	reply.Needs = uint64(needs)
	reply.Cursor, sub.reply, sub.body = sub.cursor(), reply, body
	return nil
}
