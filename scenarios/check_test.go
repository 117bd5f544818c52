package scenarios

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// These test the checkers themselves, on histories that no cluster has made.

func eventAt(time int) event.Record {
	return event.Record(event.Records(nil).Append(event.Key{Time: uint64(time), Client: 1, Index: uint32(time)}, nil))
}

// historyOf returns a history in which incarnation 1 was acquired before all else.
func historyOf(operations ...*Operation) *History {
	for _, o := range operations {
		o.Story, o.Incarnation = Stories[0], max(o.Incarnation, 1)
	}
	acquire := &Operation{Op: Acquire, Story: Stories[0], Incarnation: 1, Call: -2, Return: -1}
	return &History{Operations: append([]*Operation{acquire}, operations...), clock: 1000}
}

func appended(call, end int64, time int, err error) *Operation {
	return &Operation{Op: Append, Call: call, Return: end, Event: eventAt(time), Err: err}
}

func replayed(call, end int64, state wire.State, times ...int) *Operation {
	o := &Operation{Op: Replay, Call: call, Return: end, State: state, Span: event.Always}
	for _, time := range times {
		o.Events, o.SeenAt = append(o.Events, eventAt(time)), append(o.SeenAt, end)
	}
	return o
}

func TestVerdicts(t *testing.T) {
	const complete, degraded, partial = wire.State_COMPLETE, wire.State_DEGRADED, wire.State_PARTIAL
	refused := errs.New(errs.Busy, "full")
	for name, c := range map[string]struct {
		history *History
		want    Check
	}{
		"an overlapping append may be missed": {historyOf(appended(1, 4, 1, nil), replayed(2, 3, complete)), ""},
		"an earlier one may not":              {historyOf(appended(1, 2, 1, nil), replayed(3, 4, complete)), CheckLost},
		"nor by a degraded replay":            {historyOf(appended(1, 2, 1, nil), replayed(3, 4, degraded)), CheckLost},
		"but by a partial one":                {historyOf(appended(1, 2, 1, nil), replayed(3, 4, partial)), ""},
		"an event from nowhere":               {historyOf(replayed(1, 2, partial, 1)), CheckInvented},
		"an event from the future":            {historyOf(replayed(1, 2, partial, 1), appended(3, 4, 1, nil)), CheckInvented},
		"a refused event":                     {historyOf(appended(1, 2, 1, refused), replayed(3, 4, partial, 1)), CheckInvented},
		"an event twice":                      {historyOf(appended(1, 2, 1, nil), replayed(3, 4, partial, 1, 1)), CheckOrder},
		"a doubtful event may come late": {
			historyOf(appended(1, 2, 1, errDied), replayed(3, 4, complete), replayed(5, 6, complete, 1)), "",
		},
		"but may not go again": {
			historyOf(appended(1, 2, 1, errDied), replayed(3, 4, complete, 1), replayed(5, 6, complete)), CheckLinearizable,
		},
		"the later of two appends without the earlier": {
			historyOf(replayed(1, 6, complete, 2), appended(2, 3, 1, nil), appended(4, 5, 2, nil)), CheckLinearizable,
		},
		"which a degraded replay may have": {
			historyOf(replayed(1, 6, degraded, 2), appended(2, 3, 1, nil), appended(4, 5, 2, nil)), "",
		},
		"a replay of a destroyed story": {
			historyOf(appended(1, 2, 1, nil), &Operation{Op: Destroy, Call: 3, Return: 4}, replayed(5, 6, complete, 1)), CheckLinearizable,
		},
	} {
		if got := (Result{Err: c.history.check()}).Failed(); got != c.want {
			t.Errorf("%s: fails %q, want %q", name, got, c.want)
		}
	}
}

// drawHistory returns replays of one instant each, some of them with a mistake.
func drawHistory(t *rapid.T) *History {
	count := rapid.IntRange(2, 9).Draw(t, "operations")
	ticks := make([]int64, 3*count)
	for i := range ticks {
		ticks[i] = int64(i)
	}
	ticks = rapid.Permutation(ticks).Draw(t, "ticks")
	var appends, all []*Operation
	effect := map[*Operation]int64{}
	for i, own := range slices.Collect(slices.Chunk(ticks, 3)) {
		slices.Sort(own)
		o := replayed(own[0], own[2], wire.State_COMPLETE)
		if rapid.Bool().Draw(t, "appends") {
			o = appended(own[0], own[2], i, rapid.SampledFrom([]error{nil, nil, errDied}).Draw(t, "error"))
			appends = append(appends, o)
		}
		all, effect[o] = append(all, o), own[1]
	}
	for _, o := range all {
		for _, a := range appends {
			mistake := o.Op == Replay && rapid.IntRange(0, 3).Draw(t, "mistake") == 0
			if o.Op == Replay && (effect[a] < effect[o]) != mistake && a.Call < o.Return {
				o.Events, o.SeenAt = append(o.Events, a.Event), append(o.SeenAt, o.Return)
			}
		}
	}
	return historyOf(all...)
}

func TestTheCycleCheckAgreesWithPorcupine(t *testing.T) {
	verdicts := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			h := drawHistory(t)
			lives := h.lives()
			for _, o := range lives[0].reads {
				_ = lives[0].checkRead(o) // for what it notes: a lost event must be found by both below too
			}
			byModel, byCycle := h.checkModel(Stories[0], lives), lives[0].checkCycles()
			if (byModel == nil) != (byCycle == nil) {
				t.Fatalf("porcupine: %v\nthe cycle check: %v", byModel, byCycle)
			}
			verdicts[byModel == nil]++
		}
	})
	if verdicts[true] < 100 || verdicts[false] < 100 {
		t.Errorf("the histories are too one-sided to show much: %v", verdicts)
	}
}

func TestACycleNamesOnlyItsCulprits(t *testing.T) {
	replay, first, second := replayed(1, 10, wire.State_COMPLETE, 2, 3), appended(2, 3, 1, nil), appended(6, 7, 3, nil)
	v, _ := errors.AsType[*Violation](historyOf(replay, first, appended(4, 5, 2, nil), second).check())
	if v == nil || len(v.Culprits) != 3 || !slices.Contains(v.Culprits, replay) || !slices.Contains(v.Culprits, first) {
		t.Errorf("got %v", v)
	}
}

func TestManyDoubtfulAcquiresAreJudgedEitherWay(t *testing.T) {
	const acquires = 60 // whose subsets no search could try
	for lives, want := range map[int]Check{acquires: "", acquires + 1: CheckLinearizable} {
		operations := []*Operation{{Op: Destroy, Call: 0, Return: 1}}
		for i := range int64(acquires) {
			operations = append(operations, &Operation{Op: Acquire, Call: 2 + 2*i, Return: 3 + 2*i, Err: errDied})
		}
		for i := range int64(lives) { // each destroy needs an acquire of its own to have made the story
			operations = append(operations, &Operation{Op: Destroy, Call: 200 + 2*i, Return: 201 + 2*i})
		}
		err := historyOf(operations...).check()
		if (Result{Err: err}).Failed() != want || err != nil && !strings.Contains(err.Error(), "no order") {
			t.Errorf("%d destroys: %v", lives, err)
		}
	}
}

func TestADoubtfulRepeatOfAStoredEventIsJudgedAndShown(t *testing.T) {
	h := historyOf(appended(0, 1, 7, nil), appended(2, 3, 7, errDied), replayed(4, 5, wire.State_COMPLETE, 7))
	if err := h.check(); err != nil {
		t.Error(err)
	}
	if _, verdict, html := h.visualize(&Violation{}); verdict != "It is linearizable." || html == "" {
		t.Errorf("the page has %d bytes, and says %q", len(html), verdict)
	}
}
