package event

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var errStall = errors.New("not yet")

// awkwardRun does all that a Run may: it spoils each block at the next call,
// and fails before it gives one.
type awkwardRun struct {
	events      []plain
	blockEvents int
	stalls      bool

	buf     Records
	stalled bool
}

func (r *awkwardRun) Next() (Block, error) {
	clear(r.buf)
	if r.stalled = r.stalls && !r.stalled; r.stalled {
		return Block{}, errStall
	}
	events := r.events[:min(r.blockEvents, len(r.events))]
	r.events, r.buf = r.events[len(events):], append(r.buf[:0], recordsOf(events)...)
	block := Block{Records: r.buf}
	for _, e := range events {
		block.Stories = append(block.Stories, e.Story)
	}
	if alike := slices.Compact(slices.Clone(block.Stories)); len(alike) == 1 {
		block.Story, block.Stories = alike[0], nil
	}
	return block, nil
}

// drawMerge returns a merge of runs that share many events, and what it must yield.
func drawMerge(t *rapid.T) (*Merger, []plain) {
	pool := rapid.SliceOfN(anyEvent, 1, 30).Draw(t, "pool")
	stories := rapid.Uint32Range(0, rapid.Uint32Range(0, 2).Draw(t, "stories"))
	var sources []Source
	var all []plain
	for range rapid.IntRange(0, 9).Draw(t, "runs") {
		events := rapid.SliceOfN(rapid.SampledFrom(pool), 0, 12).Draw(t, "events")
		for i := range events {
			events[i].Story = stories.Draw(t, "story")
		}
		events, all = sorted(events), append(all, events...)
		span := Always
		if len(events) > 0 && rapid.Bool().Draw(t, "tight") {
			span = Span{events[0].Time, events[len(events)-1].Time + 1}
		}
		run := &awkwardRun{events: events, blockEvents: rapid.IntRange(1, 5).Draw(t, "block"), stalls: rapid.Bool().Draw(t, "stalls")}
		sources = append(sources, Source{Span: span, Run: run})
	}
	return NewMerger(sources), slices.Compact(sorted(all))
}

func TestAMergeHasEachEventOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, want := drawMerge(t)
		var got []plain
		for ends := 0; ends < 2; {
			switch r, story, err := m.Next(); {
			case errors.Is(err, errStall):
			case r == nil:
				ends++
			default:
				got = append(got, plain{r.Key(), string(r.Payload()), story})
			}
		}
		same(t, got, want)
	})
}

func TestPagesOfAnySizeAddUpToTheMerge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, want := drawMerge(t)
		p := Pager{Merger: m, MaxBytes: rapid.IntRange(1, 400).Draw(t, "bytes"), MaxEvents: rapid.SampledFrom([]int{1, 7, 179}).Draw(t, "events")}
		var got []plain
		for last := false; !last; {
			page, err := p.Next()
			if errors.Is(err, errStall) {
				continue
			}
			block, err := ParsePage(page.Batch, page.Stories, 3)
			if err != nil {
				t.Fatal(err)
			}
			events := eventsIn(block)
			full := len(events) == p.MaxEvents || len(page.Batch) >= p.MaxBytes
			over := len(events) > p.MaxEvents || len(events) > 1 && HeaderBytes+len(recordsOf(events[:len(events)-1])) >= p.MaxBytes
			if over || !full && !page.Last {
				t.Fatalf("a page has %d events in %d bytes", len(events), len(page.Batch))
			}
			got, last = append(got, events...), page.Last
		}
		same(t, got, want)
	})
}

func TestARunIsNotReadUntilTheMergeReachesIt(t *testing.T) {
	late := &awkwardRun{stalls: true}
	early := InMemory(Block{Records: recordsOf([]plain{{Key: Key{Time: 9}}, {Key: Key{Time: 10}}}), Story: 4})
	m := NewMerger([]Source{{Span: Span{10, 20}, Run: late}, {Span: Span{0, 20}, Run: early}})
	if r, story, err := m.Next(); err != nil || r.Time() != 9 || story != 4 {
		t.Fatalf("got %v of story %d, and %v", r, story, err)
	}
	if _, _, err := m.Next(); !errors.Is(err, errStall) {
		t.Errorf("at the late run's start: got %v", err)
	}
}

func TestAPageWhoseStoriesDoNotFitIsRefused(t *testing.T) {
	for _, stories := range [][]uint32{{0}, {0, 1, 1}, {0, 2}, {0, 1 << 31}} {
		if _, err := ParsePage(twoEvents(), stories, 2); !errors.Is(err, ErrBadBatch) {
			t.Errorf("%v: got %v", stories, err)
		}
	}
	if _, err := ParsePage(twoEvents()[1:], nil, 1); !errors.Is(err, ErrBadBatch) {
		t.Errorf("a damaged body: got %v", err)
	}
}

func TestTheBufferIsSharedByRunsThatOverlap(t *testing.T) {
	for _, c := range []struct {
		spans        []Span
		budget, want int
	}{
		{nil, 60_000, 60_000},
		{[]Span{{20, 30}, {0, 10}, {10, 20}}, 60_000, 60_000},
		{[]Span{{0, 30}, {0, 10}, {10, 20}, {25, 26}}, 60_000, 30_000},
		{[]Span{{0, 11}, {10, 20}, {5, 15}}, 60_000, 20_000},
		{[]Span{{0, 1}, {0, 1}}, 10, 1 << 10},
		{[]Span{{0, 1}}, 1 << 30, 1 << 20},
	} {
		if got := BufferShare(c.spans, c.budget); got != c.want {
			t.Errorf("%v: got %d, want %d", c.spans, got, c.want)
		}
	}
}

func TestRunsOfOneTimeAreBegunOneAfterAnother(t *testing.T) {
	var sources []Source
	for index := uint32(100); index > 0; index-- {
		records := Records(nil).Append(Key{5, 1, index}, nil)
		sources = append(sources, Source{Span: Span{5, 6}, Run: InMemory(Block{Records: records}), Client: 1, Index: index})
	}
	m := NewMerger(sources)
	for index := uint32(1); index <= 100; index++ {
		if r, _, _ := m.Next(); r.Key().Index != index || len(m.heap) != 1 {
			t.Fatalf("event %d is %v, with %d runs begun", index, r.Key(), len(m.heap))
		}
	}
}
