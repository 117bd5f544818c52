package scenarios

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// checkFollowers makes sure that those that have not failed have caught up, or
// have been told that their story is gone.
func (cl *cluster) checkFollowers() error {
	cl.markUnwitnessed()
	for _, c := range cl.clients {
		for _, f := range c.followers {
			if f.Return != never {
				continue
			}
			incarnation := cl.incarnation(f.Story)
			if incarnation == 0 || f.Incarnation != 0 && f.Incarnation != incarnation {
				return violation(CheckLive, "the story is gone, and this goes on: %v", f)
			}
			has, floor := map[string]bool{}, cl.floor(f.Story)
			for _, r := range f.Events {
				has[string(r)] = true
			}
			for _, o := range cl.history.Operations {
				if o.Op == Append && o.Err == nil && !o.Astray && !o.Unwitnessed && o.Incarnation == incarnation && f.wants(o.Event) && o.Event.Time() >= floor && !has[string(o.Event)] {
					return violation(CheckLive, "%s has not reached %v", describe(o.Event), f)
				}
			}
		}
	}
	return nil
}

// checkFollowersOrder makes sure that a follower gets what was there before it in
// key order, and then each keeper's events in the order in which they came.
func (cl *cluster) checkFollowersOrder() error {
	isFollow := func(o *Operation) bool { return o.Op == Follow }
	if !slices.ContainsFunc(cl.history.Operations, isFollow) {
		return nil
	}
	keepers := cl.watcher.soleKeepers()
	for _, l := range cl.history.lives() {
		for _, f := range l.reads {
			if err := cmp.Or(l.checkFollowOrder(f, keepers), l.checkNoGap(f, keepers)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *life) checkFollowOrder(f *Operation, keepers map[eventKey]uint64) error {
	// Its replay is no longer than the events that begin it in key order.
	sorted := 1
	for sorted < len(f.Events) && event.Compare(f.Events[sorted-1], f.Events[sorted]) < 0 {
		sorted++
	}
	newest := map[uint64]*appendedEvent{} // the last to be called, of those so far
	for _, record := range f.Events[min(sorted, len(f.Events)):] {
		e, keeper := l.byRecord[string(record)], keepers[eventKey{l.incarnation, string(record)}]
		switch ahead := newest[keeper]; {
		case f.Op != Follow || e == nil: // other checks see to those
		case e.acked < f.Call:
			return violation(CheckOrder, "the event of the first is out of key order in the second:\n\t%v\n\t%v", e.append, f)
		case keeper != 0 && ahead != nil && e.acked < ahead.call:
			return violation(CheckOrder, "keeper %x took the first before the second, and the third has them the other way:\n\t%v\n\t%v\n\t%v",
				keeper, e.append, ahead.append, f)
		case ahead == nil || ahead.call < e.call:
			newest[keeper] = e
		}
	}
	return nil
}

// checkNoGap makes sure that a follower, however it has ended, has passed over no event. With an event, it must
// have each of a lower key that was there before the follower, or that the same keeper took earlier.
func (l *life) checkNoGap(f *Operation, keepers map[eventKey]uint64) error {
	if f.Op != Follow || f.State == wire.State_PARTIAL || f.Dark {
		return nil
	}
	for _, e := range l.events {
		if e.acked == never || e.frail || e.unwitnessed || !f.wants(e.record) || e.record.Time() < l.floorAt(never, true) || f.has(e.record) {
			continue
		}
		keeper := keepers[eventKey{l.incarnation, string(e.record)}]
		for _, record := range f.Events {
			later, passed := l.byRecord[string(record)], event.Compare(record, e.record) > 0
			if later == nil || !passed {
				continue
			}
			// A replay that is resumed takes a new cut, and can so have a later event before the keeper's feed has come to this one.
			sameFeed := f.State == wire.State_COMPLETE && keeper != 0 && keeper == keepers[eventKey{l.incarnation, string(record)}]
			if e.acked < f.Call || sameFeed && e.acked < later.call {
				return violation(CheckLost, "the third has the event of the second, and lacks that of the first:\n\t%v\n\t%v\n\t%v", e.append, later.append, f)
			}
		}
	}
	return nil
}

type eventKey struct {
	incarnation uint64
	record      string
}

// soleKeepers returns for each event the keeper that it was sent to, or 0 if there were several.
func (w *watcher) soleKeepers() map[eventKey]uint64 {
	keepers := map[eventKey]uint64{}
	for _, log := range w.keepers {
		for batch, b := range log.batches {
			var sole uint64
			if len(b.keepers) > 0 && slices.Min(b.keepers) == slices.Max(b.keepers) {
				sole = b.keepers[0]
			}
			for r := range b.data.Records().All() {
				key := eventKey{batch.incarnation, string(r)}
				if other, sent := keepers[key]; !sent {
					keepers[key] = sole
				} else if other != sole {
					keepers[key] = 0
				}
			}
		}
	}
	return keepers
}
