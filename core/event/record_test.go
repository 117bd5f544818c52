package event

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestCompareGoesByKeyAndThenPayload(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := rapid.SliceOfN(anyEvent, 10, 10).Draw(t, "events")
		for _, a := range events {
			for _, b := range events {
				if got := Compare(Record(recordsOf([]plain{a})), Record(recordsOf([]plain{b}))); got != comparePlain(a, b) {
					t.Fatalf("%v against %v: got %d", a, b, got)
				}
			}
		}
	})
}

func TestSpansAreHalfOpen(t *testing.T) {
	s := Span{10, 20}
	if s.Contains(9) || !s.Contains(10) || !s.Contains(19) || s.Contains(20) || !Always.Contains(math.MaxInt64) {
		t.Error("Contains is wrong at an end")
	}
	for _, c := range []struct {
		other            Span
		overlaps, covers bool
	}{
		{Span{10, 20}, true, true},
		{Span{5, 10}, false, false},
		{Span{5, 11}, true, false},
		{Span{19, 21}, true, false},
		{Span{20, 30}, false, false},
		{Span{15, 15}, false, true},
		{Span{}, false, false},
	} {
		if s.Overlaps(c.other) != c.overlaps || c.other.Overlaps(s) != c.overlaps || s.Covers(c.other) != c.covers {
			t.Errorf("%v: Overlaps or Covers is wrong", c.other)
		}
	}
}

func TestWindowsStartAtMultiplesOfTheirWidth(t *testing.T) {
	for time, want := range map[uint64]Span{0: {0, 30}, 29: {0, 30}, 30: {30, 60}, math.MaxInt64: {1<<63 - 8, 1<<63 + 22}} {
		if got := Window(time, 30); got != want {
			t.Errorf("%d: got %v, want %v", time, got, want)
		}
	}
}

func TestTakeFillsItsSizeWithWholeRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events, size := rapid.SliceOf(anyEvent).Draw(t, "events"), rapid.IntRange(0, 300).Draw(t, "size")
		n := min(1, len(events))
		for n < len(events) && len(recordsOf(events[:n+1])) <= size {
			n++
		}
		taken, rest := recordsOf(events).Take(size)
		same(t, eventsIn(Block{Records: taken}), events[:n])
		same(t, eventsIn(Block{Records: rest}), events[n:])
	})
}

func TestAppendingToARecordSparesTheNext(t *testing.T) {
	rs := recordsOf([]plain{{Payload: "a"}, {Payload: "b"}})
	before := slices.Clone(rs)
	for r := range rs.All() {
		if longer := append(r.Payload(), 'x'); string(longer) != "ax" || !slices.Equal(rs, before) {
			t.Errorf("got %q in %q", longer, rs)
		}
		break
	}
}

func TestRecordsCanBeRangedOverTwice(t *testing.T) {
	all, count := Records(nil).Append(Key{}, nil).All(), 0
	for range 2 {
		for range all {
			count++
		}
	}
	if count != 2 {
		t.Errorf("got %d records", count)
	}
}
