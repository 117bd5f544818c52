package keeper

import (
	"fmt"
	"math"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// flush waits a while for the chunks in scope to reach the archive, and says
// how many have not.
func (k *Keeper) flush(request *wire.FlushRequest) (*wire.FlushReply, error) {
	if err := k.checkKeeper(request.Keeper); err != nil {
		return nil, err
	}
	through := k.identity.lastSeq
	if request.Through != nil {
		through = *request.Through
	}
	left := k.awaitArchived(request.Scope, through, k.env.Now().Add(rpc.LongPoll))
	reply := &wire.FlushReply{Through: through, ChunksLeft: uint64(len(left)), Holes: len(k.mark.Holes) > 0}
	if len(left) > 0 {
		reply.Reason = wire.Text(fmt.Sprintf("a chunk of %s is held: %s", left[0].story.id.Label(), k.whyHeld(left[0])))
	} else {
		reply.Positions = k.ledger.written()
	}
	return reply, nil
}

// awaitArchived hurries along the chunks in scope that have a batch up to
// through, and returns those that are not in the archive by the deadline.
func (k *Keeper) awaitArchived(scope *wire.Scope, through uint64, deadline env.Instant) (left []*chunk) {
	k.urge(through, func(s *story) bool { return scope.Includes(s.id) })
	for s := range ordered.Values(k.ledger.stories) {
		for _, c := range s.chunks {
			if scope.Includes(s.id) && c.batches[0].seq <= through {
				left = append(left, c)
			}
		}
	}
	env.Await(k.progress, deadline, func() bool {
		for len(left) > 0 && (left[0].archived() || left[0].story.dropped) {
			left = left[1:]
		}
		return len(left) == 0
	})
	for len(left) > 0 && left[0].joined != nil { // for the caller to say why it is held
		left[0] = left[0].joined
	}
	return left
}

func (k *Keeper) urge(through uint64, which func(*story) bool) {
	var atGrapher []uint64
	for s := range ordered.Values(k.ledger.stories) {
		if which(s) && k.ledger.urge(s, through) {
			atGrapher = append(atGrapher, s.id.Incarnation)
		}
	}
	k.hasten(atGrapher)
	k.dispatch()
}

// Drain refuses appends from now on, and waits, for no longer than its settings
// allow, until all that the keeper holds is in the archive. What is not stays in
// the WAL for the next start. If nothing does, replays are complete without the keeper.
func (k *Keeper) Drain() {
	k.draining = true
	k.walWork.Broadcast()
	deadline := k.env.Now().Add(k.settings.ShutdownTimeout)
	answered := env.Await(k.room, deadline, func() bool { return k.queuedBytes == 0 })
	left := k.awaitArchived(nil, math.MaxUint64, deadline)
	if len(left) > 0 {
		k.env.Probe("keeper stops with chunks left")
		k.env.Log().Warn("stopping with chunks that are not in the archive; they stay in the WAL for the next start",
			"chunks", len(left), "first", left[0].story.id.Label(), "cause", k.whyHeld(left[0]))
	}
	env.Await(k.progress, deadline, func() bool { return k.lastGroupAt == 0 || k.walFailure != nil })
	if answered && len(left) == 0 && k.standing.entered {
		k.rest()
	}
	_ = k.saveMark() // the next start does without what it lacks
}
