package keeper

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// failureMemory is how long a failed append stays the keeper's problem.
const failureMemory = 10 * time.Second

func (k *Keeper) noteAppendFailure(err error) {
	if k.env.Now() >= k.appendFailureUntil {
		k.env.Log().Warn("the keeper is refusing appends", "cause", err)
	}
	k.appendFailure, k.appendFailureUntil = err, k.env.Now().Add(failureMemory)
}

// Status returns the keeper's account of itself. It does not block.
func (k *Keeper) Status() *wire.Status {
	now, status := k.env.Now(), proto.CloneOf(k.totals)
	status.Keeper, status.Positions = k.identity.keeper, k.ledger.written()
	status.HeldBytes, status.WalBytes, status.WalCapBytes = uint64(k.space.live), uint64(k.space.wal.Bytes), uint64(k.space.wal.CapBytes)
	var oldest *chunk
	problem := cmp.Or(k.walFailure, k.mark.failure, k.standing.failure, k.link.Trouble())
	if now < k.appendFailureUntil {
		problem = k.appendFailure
	}
	for s := range ordered.Values(k.ledger.stories) {
		if len(s.chunks) == 0 {
			continue
		}
		status.Stories, status.HeldChunks = status.Stories+1, status.HeldChunks+uint64(len(s.chunks))
		if oldest == nil || s.chunks[0].openedAt < oldest.openedAt {
			oldest = s.chunks[0]
		}
		for _, c := range s.chunks {
			if !c.confirmed() {
				status.WatermarkLagNs = max(status.WatermarkLagNs, int64(now.Sub(c.openedAt)))
			}
			if problem == nil && c.stage == unsent && s.failure != nil {
				problem = fmt.Errorf("cannot deliver %s: %w", s.id.Label(), s.failure)
			}
		}
	}
	if oldest != nil {
		status.OldestStory, status.OldestAgeNs = oldest.story.id, int64(now.Sub(oldest.openedAt))
		status.OldestReason = wire.Text(k.whyHeld(oldest))
	}
	if problem != nil {
		status.Problem = wire.Text(problem.Error())
	}
	return status
}

func (k *Keeper) whyHeld(c *chunk) string {
	reason := c.heldFor(k.env.Now(), k.settings.VisibilityDelay)
	switch {
	case reason == "":
		return "it is about to be freed"
	case !c.written() && k.grapher == nil:
		return "no grapher has joined"
	case !c.written() && c.story.failure != nil:
		return fmt.Sprintf("%s (%v)", reason, c.story.failure)
	case c.confirmed() && !c.stored && k.walFailure != nil:
		return fmt.Sprintf("%s (%v)", reason, k.walFailure)
	default:
		return reason
	}
}
