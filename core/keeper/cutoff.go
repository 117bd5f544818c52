package keeper

import (
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// retentions is what a keeper has heard of how long events are kept.
type retentions struct {
	floors     ordered.Recent[uint64] // by incarnation
	floorsSeen uint64
	ages       *wire.Ages
	// The cluster's time was reckoned at the instant heardAt.
	reckoned int64
	heardAt  env.Instant
}

func (r *retentions) ask(request *wire.HeartbeatRequest) {
	request.FloorsSeen, request.AgesSeen = r.floorsSeen, r.ages.GetDigest()
}

func (r *retentions) hear(reply *wire.HeartbeatReply, now env.Instant) {
	r.floorsSeen, r.reckoned, r.heardAt = reply.FloorsThrough, reply.Now, now
	for _, floor := range reply.Floors {
		if r.floors.Raise(floor.Incarnation, floor.Time) {
			r.floorsSeen = 0 // The floors of living stories must be heard again before they are forgotten.
		}
	}
	if reply.Ages != nil {
		r.ages = reply.Ages
	}
}

// cutoff returns the time before which a story takes no events: they have expired, or would in the
// curator's next round. It goes by the cluster's time, so a clock that leaps ahead refuses nothing.
func (r *retentions) cutoff(story *wire.Story, clock env.Clock) uint64 {
	floor, age := r.floors.Of(story.Incarnation), r.ages.Of(story)
	if age == 0 {
		return floor
	}
	now := min(r.reckoned+int64(clock.Now().Sub(r.heardAt)), clock.Wall())
	return max(floor, uint64(max(now-int64(age), 0)))
}
