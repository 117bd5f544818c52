package archive_test

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/sim"
)

func TestAReaderGivesItsSpanAtAnyBufferSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		times := rapid.Uint64Range(0, 20)
		events := eventsAt(200, slices.Sorted(slices.Values(rapid.SliceOfN(times, 1, 60).Draw(t, "times")))...)
		span, d := event.Span{Start: times.Draw(t, "start"), End: times.Draw(t, "end") + 1}, sim.NewDisk(1)
		f, buffer := must(store(d.FS(), "c", "s", 1, events)), rapid.SampledFrom([]int{1, 1 << 10, 1 << 20}).Draw(t, "buffer")
		want := slices.DeleteFunc(events, func(r event.Record) bool { return !span.Contains(r.Time()) })
		if got, err := drain(table.NewReader(archive.Directory{FS: d.FaultyFS()}, f, span, buffer)); err != nil || !bytes.Equal(got, joined(want)) {
			t.Fatalf("got %d bytes and %v, want %d events", len(got), err, len(want))
		}
		n := rapid.IntRange(1, len(want)+1).Draw(t, "n")
		time, found := table.NewReader(archive.Directory{FS: d.FaultyFS()}, f, span, buffer).TimeFromEnd(int64(n))
		if found != (n <= len(want)) || found && time != want[len(want)-n].Time() || d.OpenFiles() != 0 {
			t.Fatalf("got the time %d, %v, with %d files open", time, found, d.OpenFiles())
		}
	})
}

// large returns a file of many checksummed blocks, with an event at each time from 0 to 999.
func large() (*sim.Disk, manifest.File, []event.Record) {
	times := make([]uint64, 1000)
	for i := range times {
		times[i] = uint64(i)
	}
	d, events := sim.NewDisk(1), eventsAt(500, times...)
	return d, must(store(d.FS(), "c", "s", 1, events)), events
}

func TestAReaderGoesOnFromTheSameRowAfterAnyFailure(t *testing.T) {
	d, f, events := large()
	for call, came := 0, true; came; call++ {
		which := failFrom(d, call, 1, false)
		r := table.NewReader(archive.Directory{FS: d.FaultyFS()}, f, event.Span{Start: 100, End: 900}, 64<<10)
		got, err := drain(r)
		if err != nil {
			if !errors.Is(err, sim.ErrIO) || d.OpenFiles() != 0 {
				t.Fatalf("call %d: got %v, with %d files open", call, err, d.OpenFiles())
			}
			got = append(got, must(drain(r))...)
		}
		if came = which() != ""; !bytes.Equal(got, joined(events[100:900])) {
			t.Fatalf("call %d: got other events", call)
		}
	}
}

func TestSkipReachesWhatLiesBeyondAFlippedBit(t *testing.T) {
	d, f, events := large()
	ok(d.FlipBit(f.Path, 8*f.Bytes/2))
	r := table.NewReader(archive.Directory{FS: d.FS()}, f, event.Always, 1<<20)
	got, err := drain(r)
	if !errors.Is(err, hdf5.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	for skips := 0; err != nil; skips++ {
		if skips > 20 {
			t.Fatalf("still stuck at %v", err)
		}
		r.Skip()
		var more event.Records
		more, err = drain(r)
		got = append(got, more...)
	}
	var times []uint64
	for record := range got.All() {
		if times = append(times, record.Time()); !bytes.Equal(record, events[record.Time()]) {
			t.Fatalf("the event at %d is wrong", record.Time())
		}
	}
	if !slices.IsSorted(times) || len(slices.Compact(slices.Clone(times))) != len(times) || len(times) < 700 || times[len(times)-1] != 999 {
		t.Errorf("got %d events, the last at %d", len(times), times[len(times)-1])
	}
}

func TestAFileThatIsNotAsRecordedGivesNothing(t *testing.T) {
	d := sim.NewDisk(1)
	recorded := must(store(d.FS(), "c", "s", 1, eventsAt(10, 1, 2)))
	for name, c := range map[string]struct {
		change func(*manifest.File)
		want   error
	}{
		"more events": {func(f *manifest.File) { f.Events++ }, hdf5.ErrDamaged},
		"more bytes":  {func(f *manifest.File) { f.Bytes++ }, hdf5.ErrDamaged},
		"missing":     {func(f *manifest.File) { f.Path += "x" }, fs.ErrNotExist},
		"through ..":  {func(f *manifest.File) { f.Path = "c/../" + f.Path }, fs.ErrInvalid},
	} {
		f := recorded
		c.change(&f)
		r := table.NewReader(archive.Directory{FS: d.FaultyFS()}, f, event.Always, 1<<20)
		if got, err := drain(r); len(got) > 0 || !errors.Is(err, c.want) || d.OpenFiles() != 0 {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
		r.Skip()
		if got, err := drain(r); len(got) > 0 || err != nil {
			t.Errorf("%s, once skipped: got %q and %v", name, got, err)
		}
	}
}
