package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/scenarios"
)

// tally counts the operations of a run by their outcomes.
type tally struct {
	acknowledged, doubtful, refused int
	complete, degraded, partial     int // replays that began before all was healed
	absent, failed                  int
	telling                         int // complete ones that had events
	followers, lasted               int // The latter have gone on to the end.
	audited                         int // events in the last, complete replays
}

func tallyOf(h *scenarios.History, healed time.Duration) (t tally) {
	for _, o := range h.Operations {
		switch {
		case o.Op == scenarios.Append:
			t.countAppend(o)
		case o.Op == scenarios.Acquire:
		case o.Op == scenarios.Follow:
			t.followers++
			if o.Ended == 0 {
				t.lasted++
			}
		case o.Began < healed:
			t.countReplay(o)
		case o.State == wire.State_COMPLETE:
			t.audited += len(o.Events)
		}
	}
	return t
}

func (t *tally) countAppend(o *scenarios.Operation) {
	switch {
	case o.Err == nil:
		t.acknowledged++
	case errors.Is(o.Err, client.ErrOutcomeUnknown):
		t.doubtful++
	default:
		t.refused++
	}
}

func (t *tally) countReplay(o *scenarios.Operation) {
	switch {
	case errors.Is(o.Err, client.ErrPartial):
		t.partial++
	case errors.Is(o.Err, client.ErrNotExist):
		t.absent++
	case o.Err != nil:
		t.failed++
	case o.State == wire.State_DEGRADED:
		t.degraded++
	default:
		t.complete, t.telling = t.complete+1, t.telling+min(len(o.Events), 1)
	}
}

func (t tally) print(faults map[faultKind]int, h *scenarios.History) {
	say("faults:   %d kills, %d pauses, %d partitions, %d wiped disk", faults[kill], faults[pause], faults[partition], faults[wipe])
	say("appends:  %d acknowledged, %d in doubt, %d refused", t.acknowledged, t.doubtful, t.refused)
	say("replays:  %d complete (%d with events), %d degraded, %d partial, %d of no story, %d failed",
		t.complete, t.telling, t.degraded, t.partial, t.absent, t.failed)
	say("follows:  %d begun, of which %d went on to the end", t.followers, t.lasted)
	say("at rest:  %d events in complete replays", t.audited)
	say("model:    %d operations, and the slowest search took %v", h.Modelled, h.SlowestSearch.Round(time.Millisecond))
}

// meaningful refuses a run in which the checks had little to look at. A usual one
// on two cores does about fifteen times as much.
func (t tally) meaningful(length time.Duration) error {
	appends, replays := int(length.Seconds()*10), int(length.Seconds()/2)
	if t.acknowledged < appends || t.telling < replays || t.lasted == 0 {
		return fmt.Errorf("the run shows too little: it needs %d acknowledged appends, %d complete replays with events, and a follower that lasts", appends, replays)
	}
	return nil
}
