package visor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A catalog that has gone back, or has been made anew, may lack the first runs of some loads. Their
// events still show them. So before a story gets its next new load, a visor replays its last week.

// maxRecalls bounds the replays that one visor runs for that.
const maxRecalls = 4

func noteLoadLoss(t *txn, at reading) {
	t.root.LoadLoss = &wire.LoadLoss{Id: t.author.random | 1, Day: dayOf(t.elapsed(at)), Incarnations: t.root.Incarnations}
}

// loadRecall is the replay of one story. As an error, it says that the replay must come first.
type loadRecall struct {
	story *wire.Story
	loss  uint64 // the id of the one that it makes good
	today uint32

	ended bool
	err   error
}

func (r *loadRecall) Error() string {
	return fmt.Sprintf("the catalog may have forgotten loads of %s, and is finding them among the events of its last week", r.story.Label())
}

// needsRecall returns nil if the catalog has all of a story's loads.
func (l *loadTable) needsRecall(story *wire.Story, today uint32) *loadRecall {
	loss := l.t.root.LoadLoss
	if story.Incarnation > loss.GetIncarnations() || loss.GetDay()+loadDays < today || l.head(story.Incarnation).Recalled == loss.GetId() {
		return nil
	}
	return &loadRecall{story: story, loss: loss.Id, today: today}
}

// findRecalled looks for a load under as much of its hash as its events have.
func (l *loadTable) findRecalled(at loadSlot) loadSlot {
	at.id.hash = event.UntimedHash(event.UntimedClient(at.id.hash))
	at.index, at.found = slices.BinarySearch(at.page.Hashes, at.id.hash)
	if at.index == 0 && !at.found { // it may be in the page before
		return l.find(at.id)
	}
	return at
}

// awaitRecall starts the replay unless it runs, and waits a while for its end.
func (v *Visor) awaitRecall(need *loadRecall) error {
	q, incarnation := &v.loads, need.story.Incarnation
	if q.recalls[incarnation] == nil && len(q.recalls) < maxRecalls {
		q.recalls[incarnation] = need
		v.env.Go("recall", func() {
			need.err = v.recallLoads(need)
			need.ended = true
			delete(q.recalls, incarnation)
			q.served.Broadcast()
		})
	}
	r := q.recalls[incarnation]
	switch {
	case r == nil || !env.Await(q.served, v.env.Now().Add(rpc.LongPoll), func() bool { return r.ended }):
		return errs.New(errs.Busy, "%v; try again, or give the lines times", need)
	case r.err != nil && !errors.Is(r.err, errs.NotExist):
		return errs.New(errs.Busy, "%v, but: %v; see 'tidemark status', or give the lines times", need, r.err)
	default:
		return r.err
	}
}

func (v *Visor) recallLoads(r *loadRecall) error {
	since := int64(r.today)*int64(24*time.Hour) - int64(wire.LoadMemory)
	replay := session.New(v.env, session.Options{Visors: []env.Addr{v.addr}, RetryFor: rpc.CallTimeout}).Replay(query.Query{
		Chronicle: r.story.Chronicle, Stories: []string{r.story.Name}, Span: event.Span{Start: uint64(max(since, 0)), End: event.Always.End},
	})
	defer replay.Close()
	found := map[uint64]uint64{} // the times of first runs, by hash
	for {
		block, err := replay.Next()
		if err := cmp.Or(err, replay.Outcome.Err()); err != nil {
			return err
		}
		if !slices.Contains(replay.Incarnations(), r.story.Incarnation) {
			return r.story.ErrDestroyed()
		}
		if len(block.Records) == 0 {
			return v.putBackLoads(r, found, true)
		}
		for record := range block.Records.All() {
			if key := record.Key(); key.Untimed() {
				found[event.UntimedHash(key.Client)] = key.Time
			}
			if len(found) < loadsPerChange {
				continue
			}
			if err := v.putBackLoads(r, found, false); err != nil {
				return err
			}
			clear(found)
		}
	}
}

// putBackLoads notes the loads that the catalog lacks. They have had room before, so none is refused.
func (v *Visor) putBackLoads(r *loadRecall, found map[uint64]uint64, last bool) error {
	return v.update(func(t *txn) error {
		if err := usable(t); err != nil {
			return err
		}
		if t.root.LoadLoss.GetId() != r.loss {
			return errs.New(errs.Interrupted, "the catalog has gone back again")
		}
		table, incarnation := newLoadTable(t), r.story.Incarnation
		for _, hash := range ordered.Keys(found) {
			slot := table.find(loadID{incarnation, hash})
			known := slot.index < len(slot.page.Hashes) && event.UntimedClient(slot.page.Hashes[slot.index]) == event.UntimedClient(hash)
			if !known {
				table.insert(slot, found[hash]|hasOwnID, min(dayOf(int64(found[hash])), r.today))
			}
		}
		if last {
			table.head(incarnation).Recalled = r.loss
			table.changedHeads[incarnation] = true
		}
		table.store()
		return nil
	})
}
