package main

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
)

// replayer is a server that gives back what it is told to.
type replayer struct {
	server
	events [][]byte
}

func (r replayer) replay(_ context.Context, yield func([]byte) error) error {
	for _, event := range r.events {
		if err := yield(event); err != nil {
			return err
		}
	}
	return nil
}

func TestReadBackFindsEveryDifference(t *testing.T) {
	type events = [][]byte
	for name, c := range map[string]struct {
		change func(events) events
		want   string
	}{
		"nothing":            {func(e events) events { return e }, ""},
		"lanes mingle":       {func(e events) events { e[2], e[3] = e[3], e[2]; return e }, ""},
		"the last byte":      {func(e events) events { e[4][smallBytes-1] ^= 1; return e }, "event 1 of lane 1 has the wrong bytes"},
		"another's body":     {func(e events) events { copy(e[1][eventHeadBytes:], e[0][eventHeadBytes:]); return e }, "wrong bytes"},
		"cut short":          {func(e events) events { e[0] = e[0][:5]; return e }, "has 5 bytes"},
		"one missing":        {func(e events) events { return slices.Delete(e, 1, 2) }, "event 1 of lane 0 is missing"},
		"the last missing":   {func(e events) events { return e[:5] }, "event 2 of lane 1 is missing"},
		"all missing":        {func(events) events { return nil }, "event 0 of lane 0 is missing"},
		"doubled":            {func(e events) events { return append(e, e[5]) }, "event 2 of lane 1 is doubled"},
		"doubled for a lost": {func(e events) events { e[1] = e[0]; return e }, "event 0 of lane 0 is doubled"},
		"swapped":            {func(e events) events { e[0], e[1] = e[1], e[0]; return e }, "out of order"},
		"one more":           {func(e events) events { return append(e, appendEvent(nil, 0, 3, smallBytes)) }, "never written"},
		"another lane":       {func(e events) events { return append(e, appendEvent(nil, 2, 0, smallBytes)) }, "never written"},
	} {
		l := &load{size: smallBytes, events: 6, stride: 1}
		var written events
		for _, lane := range l.split(2) {
			for lane.take(1) > 0 {
				written = append(written, lane.next(nil))
			}
		}
		err := readBack(t.Context(), replayer{events: c.change(written)}, l)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestOnlyAcknowledgedEventsAreTimed(t *testing.T) {
	l := &load{size: smallBytes, events: 10, stride: 3}
	lane := l.split(1)[0]
	for lane.take(1) > 0 {
		lane.next(nil)
	}
	for _, step := range []struct{ acknowledged, timed int }{{0, 0}, {3, 1}, {4, 2}, {4, 2}, {10, 4}} {
		if lane.acknowledged(uint64(step.acknowledged)); len(l.latencies) != step.timed {
			t.Errorf("with %d acknowledged, %d are timed, want %d", step.acknowledged, len(l.latencies), step.timed)
		}
	}
}

func TestPercentilesAreByRank(t *testing.T) {
	var all []time.Duration
	for i := range 200 {
		all = append(all, time.Duration(200-i)*time.Second)
	}
	var s sample
	if s.setLatencies(all); s.P50 != 100 || s.P99 != 198 {
		t.Errorf("p50 is %v and p99 %v", s.P50, s.P99)
	}
}
