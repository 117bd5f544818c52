package keeper

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// hold keeps batches in a span from committing while a player asks the other
// keepers, so that all their answers are true of one instant.
type hold struct {
	span    event.Span
	until   env.Instant
	stories []*story
	broken  bool // it lapsed, and a batch in its span has committed since
}

// passHolds reports whether a batch may commit now, and if so breaks the lapsed
// holds that it passes.
func (s *story) passHolds(span event.Span, now env.Instant) bool {
	for _, h := range s.holds {
		if h.span.Overlaps(span) && now < h.until {
			return false
		}
	}
	for _, h := range s.holds {
		h.broken = h.broken || h.span.Overlaps(span)
	}
	return true
}

// cut pins what the stories have committed in the span, names the positions
// that cover the rest, and holds back what would come next.
func (k *Keeper) cut(request *wire.CutRequest) (*wire.CutReply, error) {
	// Batches that an earlier hold has kept waiting go first, or a stream of
	// replays would keep them waiting for ever.
	for arrival := k.identity.lastSeq; k.anyWaiting(request.Parts, arrival); {
		k.env.Probe("keeper lets waiting batches commit between holds")
		k.progress.Wait()
	}
	for _, part := range request.Parts {
		if err := k.check(request.Keeper, part.Story); err != nil {
			return nil, err
		}
	}
	span := event.Span{Start: request.Start, End: request.End}
	p := k.newPin(span)
	h := &hold{span: span, until: k.env.Now().Add(k.settings.HoldTime)}
	reply := &wire.CutReply{Positions: k.ledger.named}
	for _, part := range request.Parts {
		s := k.ledger.story(part.Story)
		reply.Watermark = max(reply.Watermark, s.watermark)
		reply.WholeFrom = max(reply.WholeFrom, p.add(s, part.Index, request.Tail))
		if part.Hold {
			s.holds, h.stories = append(s.holds, h), append(h.stories, s)
		}
	}
	p.hold, reply.Weights, reply.Token = h, p.weights(), k.leases.Grant(p)
	reply.Largest = p.largest()
	if len(h.stories) > 0 {
		k.env.Go("hold", func() {
			k.env.Sleep(k.settings.HoldTime)
			k.resume(h.stories)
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

func (k *Keeper) unhold(request *wire.Token) (*wire.UnholdReply, error) {
	p, err := rpc.Use[*pin](k.leases, request.Token)
	if err != nil {
		return nil, err
	}
	if k.release(p.hold); p.hold.broken {
		k.env.Probe("keeper says that a hold lapsed")
	}
	return &wire.UnholdReply{Lasted: !p.hold.broken}, nil
}

func (k *Keeper) release(h *hold) {
	stories := h.stories
	h.stories = nil
	for _, s := range stories {
		s.holds = slices.DeleteFunc(s.holds, func(other *hold) bool { return other == h })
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
