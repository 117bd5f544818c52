package keeper

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// barrier keeps batches in a span from committing while a player asks the other
// keepers, so that all their answers are true of one instant.
type barrier struct {
	span    event.Span
	until   env.Instant
	stories []*story
	broken  bool // it lapsed, and a batch in its span has committed since
}

// passBarriers reports whether a batch may commit now, and if so breaks the lapsed
// barriers that it passes.
func (s *story) passBarriers(span event.Span, now env.Instant) bool {
	for _, b := range s.barriers {
		if b.span.Overlaps(span) && now < b.until {
			return false
		}
	}
	for _, b := range s.barriers {
		b.broken = b.broken || b.span.Overlaps(span)
	}
	return true
}

// cut pins what the stories have committed in the span, names the positions
// that cover the rest, and holds back what would come next.
func (k *Keeper) cut(request *wire.CutRequest) (*wire.CutReply, error) {
	// Batches that an earlier barrier has kept waiting go first, or a stream of
	// replays would keep them waiting for ever.
	for arrival := k.identity.lastSeq; k.anyWaiting(request.Parts, arrival); {
		k.env.Probe("keeper lets waiting batches commit between barriers")
		k.progress.Wait()
	}
	for _, part := range request.Parts {
		if err := k.check(request.Keeper, part.Story); err != nil {
			return nil, err
		}
	}
	span := event.Span{Start: request.Start, End: request.End}
	p := k.newPin(span)
	b := &barrier{span: span, until: k.env.Now().Add(k.settings.BarrierTime)}
	reply := &wire.CutReply{Positions: k.ledger.named}
	for _, part := range request.Parts {
		s := k.ledger.story(part.Story)
		reply.Watermark = max(reply.Watermark, s.watermark)
		reply.WholeFrom = max(reply.WholeFrom, p.add(s, part.Index, request.Tail))
		if part.Barrier {
			s.barriers, b.stories = append(s.barriers, b), append(b.stories, s)
		}
	}
	p.barrier, reply.Weights, reply.Token = b, p.weights(), k.leases.Grant(p)
	reply.Largest = p.largest()
	if len(b.stories) > 0 {
		k.env.Go("barrier", func() {
			k.env.Sleep(k.settings.BarrierTime)
			k.resume(b.stories)
		})
	}
	return reply, nil
}

func (k *Keeper) anyWaiting(parts []*wire.CutRequest_Part, through uint64) bool {
	return slices.ContainsFunc(parts, func(part *wire.CutRequest_Part) bool {
		s := k.ledger.stories[part.Story.GetIncarnation()]
		return s != nil && len(s.waiting) > 0 && s.waiting[0].batch.seq <= through
	})
}

func (k *Keeper) lift(request *wire.Token) (*wire.LiftReply, error) {
	p, err := rpc.Use[*pin](k.leases, request.Token)
	if err != nil {
		return nil, err
	}
	k.release(p.barrier)
	if p.barrier.broken {
		k.env.Probe("keeper says that a barrier lapsed")
	}
	return &wire.LiftReply{Lasted: !p.barrier.broken}, nil
}

func (k *Keeper) release(b *barrier) {
	stories := b.stories
	b.stories = nil
	for _, s := range stories {
		s.barriers = slices.DeleteFunc(s.barriers, func(other *barrier) bool { return other == b })
	}
	k.resume(stories)
}

func (k *Keeper) resume(stories []*story) {
	for _, s := range stories {
		if len(s.waiting) > 0 {
			k.commitWaiting(s)
			k.progress.Broadcast()
		}
	}
}
