package event

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func twoEvents() Batch {
	return batchOf(plain{Key: Key{1, 2, 3}, Payload: "hi"}, plain{Key: Key{9, 2, 4}})
}

// resealed gives changed bytes a checksum that is right.
func resealed(data []byte) []byte {
	data = slices.Clone(data)
	if len(data) >= 4 {
		le.PutUint32(data, Checksum(data[4:]))
	}
	return data
}

func TestVersion1KeepsItsLayout(t *testing.T) {
	if sum := Checksum([]byte("123456789")); sum != 0xe3069283 {
		t.Errorf("%#x is not CRC-32C's check value", sum)
	}
	want, err := hex.DecodeString(strings.ReplaceAll("00000000 01000000 52000000 02000000 0100000000000000 0900000000000000"+
		"0100000000000000 0200000000000000 03000000 02000000 6869"+
		"0900000000000000 0200000000000000 04000000 00000000", " ", ""))
	if got := twoEvents(); err != nil || !bytes.Equal(got, resealed(want)) {
		t.Errorf("got %x and %v", got, err)
	}
}

func TestABuilderSortsWhatItIsGiven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b Builder
		var row []byte
		rounds := rapid.SliceOfN(rapid.SliceOfN(anyEvent, 1, 20), 1, 3).Draw(t, "rounds")
		var batches []Batch
		for _, events := range rounds {
			for _, e := range events {
				b.Add(e.Key, []byte(e.Payload))
			}
			if b.Len() != len(events) || b.Size() != HeaderBytes+len(recordsOf(events)) {
				t.Fatalf("the builder has %d events in %d bytes", b.Len(), b.Size())
			}
			batches = append(batches, b.Finish())
		}
		if b.Finish() != nil {
			t.Fatal("an empty builder made a batch")
		}
		for _, batch := range batches {
			row = append(row, batch...)
		}
		for _, events := range rounds {
			batch, rest, err := ParseFirst(row)
			if err != nil {
				t.Fatal(err)
			}
			want := sorted(events)
			same(t, eventsIn(Block{Records: batch.Records()}), want)
			if batch.Len() != len(want) || batch.Span() != (Span{want[0].Time, want[len(want)-1].Time + 1}) {
				t.Fatalf("got %d events in %v", batch.Len(), batch.Span())
			}
			row = rest
		}
	})
}

func TestClipKeepsWhatIsInTheSpan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := sorted(rapid.SliceOfN(anyEvent, 1, 20).Draw(t, "events"))
		span := Span{anyEvent.Draw(t, "start").Time, anyEvent.Draw(t, "end").Time + rapid.Uint64Range(0, 1).Draw(t, "past")}
		got := eventsIn(Block{Records: batchOf(events...).Clip(span)})
		same(t, got, slices.DeleteFunc(events, func(e plain) bool { return e.Time < span.Start || e.Time >= span.End }))
	})
}

func TestEveryFlippedBitAndEveryCutIsFound(t *testing.T) {
	batch := twoEvents()
	spoilt := [][]byte{append(slices.Clone(batch), 0)}
	for bit := range 8 * len(batch) {
		data := slices.Clone(batch)
		data[bit/8] ^= 1 << (bit % 8)
		spoilt = append(spoilt, data, batch[:bit/8])
	}
	for _, data := range spoilt {
		if parsed, err := Parse(data); parsed != nil || !errors.Is(err, ErrBadBatch) || Intact(data, batch.Sum()) {
			t.Fatalf("%x: got %v", data, err)
		}
	}
	if other := batchOf(plain{}); !Intact(batch, batch.Sum()) || Intact(other, batch.Sum()) {
		t.Error("Intact does not tell one batch from another")
	}
}

func TestARightChecksumExcusesNothing(t *testing.T) {
	set := func(at int, value uint32) []byte {
		data := slices.Clone(twoEvents())
		le.PutUint32(data[at:], value)
		return resealed(data)
	}
	inOrder := func(events ...plain) []byte {
		var b Builder
		for r := range recordsOf(events).All() {
			b.AddSorted(r)
		}
		return b.Finish()
	}
	for i, c := range []struct {
		data []byte
		want string
	}{
		{set(4, 2), "version 2"},
		{set(8, HeaderBytes), "claims 32 bytes"},
		{set(8, math.MaxUint32), "claims 4294967295 bytes"},
		{set(12, 3), "does not describe"},
		{set(16, 0), "does not describe"},
		{set(24, 10), "does not describe"},
		{set(HeaderBytes+20, 3), "cut short"},
		{set(HeaderBytes+20, math.MaxUint32), "an event claims"},
		{inOrder(plain{Key: Key{Time: 2}}, plain{Key: Key{Time: 1}}), "out of order"},
		{inOrder(plain{Payload: "b"}, plain{Payload: "a"}), "out of order"},
		{inOrder(plain{Key: Key{Time: 1 << 63}}), "out of range"},
		{inOrder(plain{Payload: string(make([]byte, MaxPayloadBytes+1))}), "an event claims"},
	} {
		if _, err := Parse(c.data); !errors.Is(err, ErrBadBatch) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
	if _, err := Parse(inOrder(plain{Payload: string(make([]byte, MaxPayloadBytes))})); err != nil {
		t.Errorf("the largest event: %v", err)
	}
}

func TestSumOfSumsDependsOnOrderAndCount(t *testing.T) {
	sums := map[uint32]bool{}
	for _, row := range [][]uint32{{1, 2}, {2, 1}, {1, 2, 0}, {1}, {1, 1, 1}} {
		sums[SumOfSums(row)] = true
	}
	if len(sums) != 5 {
		t.Errorf("got only %v", sums)
	}
}

func TestParseDoesNotAllocate(t *testing.T) {
	batch := twoEvents()
	if n := testing.AllocsPerRun(10, func() { _, _ = Parse(batch) }); n != 0 {
		t.Errorf("got %v allocations", n)
	}
}

// FuzzParse wants whatever is accepted to be just what a Builder makes of its events.
func FuzzParse(f *testing.F) {
	f.Add([]byte(twoEvents()), true)
	f.Add([]byte(batchOf(plain{}, plain{}, plain{Key: Key{Time: math.MaxInt64}})), true)
	f.Add(slices.Concat([]byte(twoEvents()), []byte(twoEvents())), false)
	f.Fuzz(func(t *testing.T, data []byte, reseal bool) {
		if reseal {
			data = resealed(data)
		}
		batch, rest, err := ParseFirst(data)
		if err != nil {
			if !errors.Is(err, ErrBadBatch) {
				t.Fatal(err)
			}
			return
		}
		again := batchOf(eventsIn(Block{Records: batch.Clip(Always)})...)
		if !bytes.Equal(append(again, rest...), data) {
			t.Fatalf("it is built again as %x", again)
		}
	})
}
