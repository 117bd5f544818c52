package main

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/scenarios"
)

var daemonNames = strings.Fields("visor1 visor2 visor3 keeper1 keeper2 keeper3 grapher1 grapher2 player1 player2")

func TestTheShortestRunHasEveryKindOfFault(t *testing.T) {
	for seed := range uint64(2000) {
		rounds, count := drawSchedule(seed, shortestRun, daemonNames), map[faultKind]int{}
		for _, r := range rounds {
			for i, f := range r.faults {
				again := slices.ContainsFunc(r.faults[:i], func(other fault) bool { return other.victim == f.victim })
				if count[f.kind]++; again || f.kind == wipe && !strings.HasPrefix(f.victim, "keeper") || slices.Contains(f.from, f.victim) {
					t.Fatalf("seed %d has the round %v", seed, r.faults)
				}
			}
		}
		if len(count) != 4 || count[wipe] != 1 {
			t.Fatalf("seed %d has %v", seed, count)
		}
	}
}

func TestTheSeedDecidesTheSchedule(t *testing.T) {
	draw := func(seed uint64) []round { return drawSchedule(seed, time.Minute, daemonNames) }
	if !reflect.DeepEqual(draw(1), draw(1)) || reflect.DeepEqual(draw(1), draw(2)) {
		t.Error("it does not")
	}
}

func TestOnlyCompleteReplaysAmidFaultsMakeARunMeaningful(t *testing.T) {
	const healed = shortestRun
	events := make([]event.Record, 1)
	for name, c := range map[string]struct {
		replay     scenarios.Operation
		meaningful bool
	}{
		"complete":     {scenarios.Operation{Events: events}, true},
		"empty":        {scenarios.Operation{}, false},
		"degraded":     {scenarios.Operation{Events: events, State: wire.State_DEGRADED}, false},
		"partial":      {scenarios.Operation{Events: events, Err: client.ErrPartial}, false},
		"after it all": {scenarios.Operation{Events: events, Began: healed}, false},
	} {
		c.replay.Op = scenarios.Replay
		h := &scenarios.History{Operations: slices.Repeat([]*scenarios.Operation{{Op: scenarios.Append}, {Op: scenarios.Follow}, &c.replay}, 1000)}
		if err := tallyOf(h, healed).meaningful(shortestRun); (err == nil) != c.meaningful {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAStallIsSeenWheneverItComes(t *testing.T) {
	for _, from := range []time.Duration{0, 3 * time.Second, watchFor - time.Second} {
		synctest.Test(t, func(t *testing.T) {
			const stall = 12 * time.Second
			var killed atomic.Pointer[time.Time]
			at := time.Now()
			killed.Store(&at)
			got, err := longestStall(context.Background(), &killed, func() error {
				if since := time.Since(at); from <= since && since < from+stall {
					return errors.New("partial")
				}
				return nil
			})
			if err != nil || got.Round(time.Second) != stall {
				t.Errorf("a stall of %v from %v on is measured as %v: %v", stall, from, got, err)
			}
		})
	}
}
