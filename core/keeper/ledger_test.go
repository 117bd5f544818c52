package keeper

import (
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/keeper/wal"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
)

// bench is a ledger with the default settings, one story, and a clock.
type bench struct {
	*testing.T
	*ledger
	fans    *story
	elapsed time.Duration
	seq     uint64
	reports uint64
}

// epoch is the wall clock at the start, where a window begins.
const epoch = 1_800_000_000 * time.Second

func newBench(t *testing.T) *bench {
	l := newLedger(settings.DefaultKeeper(), newSpace())
	return &bench{T: t, ledger: l, fans: l.story(&wire.Story{Incarnation: 1})}
}

func (b *bench) now() env.Instant { return env.Instant(time.Hour + b.elapsed) }

func (b *bench) pass(d time.Duration, grapherProcess uint64) {
	b.elapsed += d
	b.advance(b.fans, b.now(), grapherProcess)
}

// add commits a batch of one event, whose time is counted from the epoch.
func (b *bench) add(at time.Duration) *batch {
	b.seq++
	span := event.Span{Start: uint64(epoch + at), End: uint64(epoch+at) + 1}
	added := &batch{extent: extent{at: wal.Location{Segment: 1, Size: 100}, size: 100, count: 1, span: span}, seq: b.seq, story: b.fans}
	b.space.add(added)
	b.commit(added, b.now(), int64(epoch+b.elapsed))
	return added
}

// sentChunk returns a sealed chunk with receipt 1 of process 7.
func (b *bench) sentChunk() *chunk {
	b.add(0)
	b.pass(25*time.Second, 7)
	c := b.nextUnsent()
	b.delivered(c, receipt{7, 1}, b.now())
	return c
}

func (b *bench) report(process, highest, watermark uint64, unwritten ...uint64) {
	b.reports++
	b.hear(b.fans, report{process, b.reports, highest, unwritten, manifest.Positions{"1": 2}}, watermark, b.now())
}

func (b *bench) expectHeld(c *chunk, want string) {
	b.Helper()
	if got := c.heldFor(b.now(), b.settings.VisibilityDelay); got != want || b.space.batches != 1 {
		b.Fatalf("%d batches are held because %q, want 1 because %q", b.space.batches, got, want)
	}
}

func TestAChunkIsFreedOnlyWhenEveryConditionHolds(t *testing.T) {
	b := newBench(t)
	c := b.add(time.Second).chunk
	b.pass(24*time.Second, 7)
	b.expectHeld(c, "it is still open for events")
	b.pass(time.Second, 7)
	b.expectHeld(c, "the grapher has not taken it")
	b.delivered(b.nextUnsent(), receipt{7, 5}, b.now())

	b.report(7, 4, 0)    // from before the receipt
	b.report(7, 5, 0, 5) // it is unwritten
	b.report(6, 9, 0)    // another process's receipt 5
	b.expectHeld(c, "the grapher has not written it")
	b.report(7, 5, c.end-1)
	b.expectHeld(c, "the watermark has not reached its end")
	b.report(7, 5, c.end)
	b.expectHeld(c, "its manifest position is not yet in the WAL")
	b.store(slices.Clone(b.confirming), b.now())
	b.pass(9*time.Second, 7)
	b.expectHeld(c, "it is within the archive's visibility delay")
	if len(b.named) != 0 {
		t.Errorf("positions are named before anything is freed: %v", b.named)
	}
	if b.pass(time.Second, 7); b.space.batches != 0 || b.named["1"] != 2 {
		t.Errorf("%d batches are held, under the positions %v", b.space.batches, b.named)
	}
}

func TestTheWatermarkAloneConfirmsNothing(t *testing.T) {
	b := newBench(t)
	c := b.sentChunk()
	b.report(7, 1, c.end+1000, 1)
	b.expectHeld(c, "the grapher has not written it")
}

func TestWhenAChunkIsSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		written bool
		wait    time.Duration
		process uint64
		again   bool
	}{
		"not before the timeout":             {false, 299 * time.Second, 7, false},
		"at the timeout":                     {false, 300 * time.Second, 7, true},
		"at once for a new process":          {false, 0, 8, true},
		"not for the watermark alone":        {true, time.Hour, 7, false},
		"unless that has died with its host": {true, 0, 8, true},
	} {
		b := newBench(t)
		if b.sentChunk(); c.written {
			b.report(7, 1, 0)
		}
		if b.pass(c.wait, c.process); (b.nextUnsent() != nil) != c.again {
			t.Errorf("%s: want %t", name, c.again)
		}
	}
}

func TestAnEarlierReceiptCancelsTheResend(t *testing.T) {
	b := newBench(t)
	c := b.sentChunk()
	b.pass(300*time.Second, 7)
	if b.report(7, 1, c.end); !c.confirmed() || b.nextUnsent() != nil {
		t.Error("the chunk is still to be sent")
	}
}

func TestAChunkStaysWhileAResendIsUnderWay(t *testing.T) {
	b := newBench(t)
	c := b.sentChunk()
	b.pass(300*time.Second, 7)
	b.nextUnsent()
	b.report(7, 1, c.end)
	b.store(slices.Clone(b.confirming), b.now())
	b.pass(time.Minute, 7)
	b.expectHeld(c, "a resend is under way")
}

func TestLateEventsAreGatheredByArrival(t *testing.T) {
	b := newBench(t)
	for day := range 365 {
		b.add(-time.Duration(day+1) * 24 * time.Hour)
	}
	b.add(0)
	b.add(10 * time.Second)
	b.pass(15*time.Second, 7)
	if late := b.nextUnsent(); len(b.fans.chunks) != 3 || late == nil || len(late.batches) != 365 || b.nextUnsent() != nil {
		t.Errorf("want three chunks, of which only the late one is sealed; got %d", len(b.fans.chunks))
	}
}

func TestADropFreesWhateverIsHeld(t *testing.T) {
	b := newBench(t)
	b.sentChunk()
	b.add(30 * time.Second)
	if b.drop(b.fans); b.space.batches != 0 || b.space.live != 0 || len(b.stories) != 0 {
		t.Errorf("%d batches are left", b.space.batches)
	}
}

func TestTheTailIndexKeepsTheNewestWithinItsMemory(t *testing.T) {
	for name, c := range map[string]struct {
		tail tail
		want int
	}{
		"by events": {tail{capacity: 3, maxBytes: 1 << 20}, 3},
		"by bytes":  {tail{capacity: 100, maxBytes: 5 * (100 + batchOverhead)}, 5},
	} {
		b := newBench(t)
		for range 20 {
			added := b.add(0)
			added.data = event.Batch{0}
			c.tail.add(added, b.now())
		}
		if kept := b.fans.tail; len(kept) != c.want || kept[len(kept)-1].seq != 20 || len(c.tail.order) > 2*c.want+1 {
			t.Errorf("%s: %d batches are kept, want the newest %d", name, len(kept), c.want)
		}
	}
}

func TestABarrierKeepsBackOnlyItsSpanAndKnowsWhenItWasPassed(t *testing.T) {
	h := &barrier{span: event.Span{Start: 10, End: 20}, until: 100}
	s := &story{barriers: []*barrier{h}}
	if s.passBarriers(event.Span{Start: 19, End: 30}, 99) || !s.passBarriers(event.Span{Start: 20, End: 30}, 99) || h.broken {
		t.Error("while it lasts, a barrier stops what overlaps it, and nothing else")
	}
	if !s.passBarriers(event.Span{Start: 19, End: 30}, 100) || !h.broken {
		t.Error("a lapsed hold lets a batch pass, and is then broken")
	}
}
