package scenarios

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/throttle"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// limit sets a chronicle's rates. Its outcome is no part of the history: the check goes by what each keeper has heard.
func (c *client) limit(step Step, chronicle string) {
	if c.watcher.rates == nil {
		c.watcher.rates = rateWatch{}
	}
	set, err := c.session.Limit(chronicle, new(uint64(step.Count)), new(uint64(step.Bytes)))
	if err != nil || c.everTakes(DestroyChronicle) || len(c.Faults) > 0 {
		return
	}
	if now, err := c.session.Limits(chronicle); err == nil && (!proto.Equal(now, set) || now.Rate != uint64(step.Count)) {
		c.world.Fail(violation(CheckTruthful, "the limits were set to {%v}, and are {%v}", set, now))
	}
}

// rateWatch holds each keeper's process to the limits that it has heard. It is nil until a client sets any.
type rateWatch map[*sim.Process]*rateAccount

// rateAccount is what a keeper has taken since it last read new limits.
type rateAccount struct {
	ages    *wire.Ages
	inForce bool          // A heartbeat of the keeper's has shown that it goes by them.
	since   time.Duration // When that was, by its host's clock.

	offered     map[callKey]offer
	byStory     map[uint64]float64
	byChronicle map[string]float64
	largest     float64
}

type offer struct {
	story *wire.Story
	bytes float64 // This copy's part of the batch.
}

func (w rateWatch) read(from, keeper *sim.Process, e *rpc.Envelope, body []byte) {
	if reply, ok := wire.Heartbeat.ReplyIn(e); ok && reply.Ages != nil {
		w[keeper] = &rateAccount{ages: reply.Ages, offered: map[callKey]offer{}, byStory: map[uint64]float64{}, byChronicle: map[string]float64{}}
	}
	if request, ok := wire.Append.RequestIn(e); ok && w[keeper] != nil && w[keeper].inForce {
		w[keeper].offered[callKey{from, e.Call}] = offer{request.Story, float64(len(body)) / float64(max(len(request.Keepers), 1))}
	}
}

func (w rateWatch) sent(keeper, to *sim.Process, e *rpc.Envelope) error {
	a := w[keeper]
	now := keeper.Host().Elapsed()
	if request, ok := wire.Heartbeat.RequestIn(e); ok && !a.inForce && request.AgesSeen == a.ages.Digest {
		a.inForce, a.since = true, now
	}
	o, offered := a.offered[callKey{to, e.Call}]
	if reply, ok := wire.Append.ReplyIn(e); !ok || !offered || reply.RefusedFrom != 0 || reply.RefusedBelow != 0 {
		return nil
	}
	a.byStory[o.story.Incarnation] += o.bytes
	a.byChronicle[o.story.Chronicle] += o.bytes
	a.largest = max(a.largest, o.bytes)
	limits, elapsed := a.ages.LimitsOf(o.story.Chronicle), now-a.since
	over := func(taken float64, rate uint64, burst time.Duration) bool {
		return rate > 0 && taken-a.largest > float64(rate)*(elapsed+burst).Seconds()
	}
	// A chronicle has a second burst, for its quiet stories.
	story, chronicle := a.byStory[o.story.Incarnation], a.byChronicle[o.story.Chronicle]
	if over(story, limits.GetStoryRate(), throttle.Burst) || over(chronicle, limits.GetRate(), 2*throttle.Burst) {
		return violation(CheckRate, "in %v under {%v}, %s has taken %.0f bytes of %s, and %.0f of its chronicle",
			elapsed, limits, keeper.Name(), story, o.story.Label(), chronicle)
	}
	return nil
}

func limitsIn(inventory *wire.Inventory, chronicle string) *wire.Limits {
	for _, c := range inventory.Chronicles {
		if c.Name == chronicle {
			return c.Limits
		}
	}
	return nil
}
