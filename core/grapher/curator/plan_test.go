package curator

import (
	"cmp"
	"flag"
	"log"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := cmp.Or(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func file(start, end uint64, bytes int64) manifest.File {
	return manifest.File{Span: event.Span{Start: start, End: end}, Bytes: bytes}
}

func merged(run []manifest.File) manifest.File {
	all := run[0]
	for _, f := range run[1:] {
		all.Span.End, all.Bytes = max(all.Span.End, f.Span.End), all.Bytes+f.Bytes
	}
	return all
}

func always(manifest.File) bool { return true }

var usual = policy{bytes: 256 << 20, length: math.MaxUint64, fanIn: 16}

func TestABusyStorysFilesAreNotWrittenAgain(t *testing.T) {
	var files []manifest.File
	for i := range uint64(100) {
		files = append(files, file(i, i+1, 40<<20))
	}
	if runs := usual.runs(files, always); len(runs) > 0 {
		t.Errorf("there are %d merges", len(runs))
	}
	thorough := usual
	if thorough.thorough = true; len(thorough.runs(files, always)) != 17 {
		t.Errorf("a thorough round has %d merges", len(thorough.runs(files, always)))
	}
}

func TestAStoryThatGrowsForAYearHasFewFilesAndIsSeldomRewritten(t *testing.T) {
	for _, size := range []int64{200, 100 << 10, 4 << 20} {
		var files []manifest.File
		var rewritten int64
		const windows = 365 * 2880
		full, most := 0, 0
		for w := range uint64(windows) {
			files = append(files, file(w, w+1, size))
			for _, run := range slices.Backward(usual.runs(files, always)) {
				at := slices.IndexFunc(files, func(f manifest.File) bool { return f.Span == run[0].Span })
				rewritten += merged(run).Bytes
				files = slices.Replace(files, at, at+len(run), merged(run))
			}
			for len(files) > 1 && files[0].Bytes > usual.bytes/2 {
				files, full = files[1:], full+1 // such a file is never half of a merge
			}
			most = max(most, len(files))
		}
		if times := float64(rewritten) / float64(size*windows); most > 64 || times > 9 {
			t.Errorf("windows of %d bytes: up to %d files beside %d full ones, and each byte is rewritten %.1f times", size, most, full, times)
		}
	}
}

func TestRunsAreNeighboursWithinTheLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := policy{rapid.Int64Range(0, 400).Draw(t, "bytes"), rapid.Uint64Range(1, 200).Draw(t, "length"), rapid.IntRange(2, 6).Draw(t, "fanIn"), rapid.Bool().Draw(t, "thorough")}
		var files []manifest.File
		var start uint64
		for i := range rapid.Uint64Range(0, 40).Draw(t, "files") {
			start += rapid.Uint64Range(0, 10).Draw(t, "gap")
			f := file(start, start+rapid.Uint64Range(1, 20).Draw(t, "span"), rapid.Int64Range(1, 100).Draw(t, "size"))
			f.Seq, f.Adopted = i, rapid.IntRange(0, 9).Draw(t, "adopted") == 9
			files = append(files, f)
		}
		var next uint64
		for _, run := range p.runs(files, func(f manifest.File) bool { return !f.Adopted }) {
			all, last := merged(run), run[len(run)-1].Seq
			if len(run) < 2 || run[0].Seq < next || last-run[0].Seq != uint64(len(run)-1) || all.Bytes > p.bytes || all.Span.End-all.Span.Start > p.length ||
				slices.ContainsFunc(run, func(f manifest.File) bool { return f.Adopted }) {
				t.Fatalf("%+v merges %+v", p, run)
			}
			next = last + 1
		}
	})
}

func TestTwoCopiesAreMergedAndOneLateEventDoesNotRewriteALargeFile(t *testing.T) {
	for _, c := range []struct {
		files  []manifest.File
		merges bool
	}{
		{[]manifest.File{file(0, 10, 5000), file(10, 20, 5000)}, false},
		{[]manifest.File{file(0, 10, 1<<20), file(9, 10, 5000)}, true},
		{[]manifest.File{file(0, 10, 100<<20), file(0, 10, 100<<20)}, true},
		{[]manifest.File{file(0, 10, 100<<20), file(9, 10, 5000)}, false},
	} {
		if runs := usual.runs(c.files, always); len(runs) > 0 != c.merges {
			t.Errorf("%+v: got %d runs", c.files, len(runs))
		}
	}
}

func TestAFloorBySizeKeepsAtLeastThatMuchAndFreesAFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		files := rapid.SliceOf(rapid.Custom(func(t *rapid.T) manifest.File {
			start := rapid.Uint64Range(1, 50).Draw(t, "start")
			return file(start, start+rapid.Uint64Range(1, 20).Draw(t, "span"), rapid.Int64Range(1, 9).Draw(t, "size"))
		})).Draw(t, "files")
		limit := rapid.Int64Range(1, 40).Draw(t, "limit")
		above := func(floor uint64) (kept int64, frees bool) {
			for _, f := range files {
				if frees = frees || f.Span.End <= floor; f.Span.Start >= floor {
					kept += f.Bytes
				}
			}
			return kept, frees
		}
		var want uint64
		for floor := range uint64(51) {
			if kept, frees := above(floor); kept >= limit && frees {
				want = floor
			}
		}
		if got := floorsBySize([][]manifest.File{slices.Clone(files)}, uint64(limit), math.MaxUint64)[0]; got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func TestWhichRetentionGovernsAStory(t *testing.T) {
	day, week := &wire.Retention{AgeNs: int64(24 * time.Hour)}, &wire.Retention{AgeNs: int64(168 * time.Hour)}
	inventory := &wire.Inventory{
		Epoch:      &wire.Epoch{Adopted: 1},
		Chronicles: []*wire.Inventory_Chronicle{{Name: "c", Retention: day}, {Name: "d"}},
		Stories: []*wire.Inventory_Story{
			{Chronicle: "c", Name: "adopted", Incarnation: 1}, {Chronicle: "c", Name: "inherits", Incarnation: 2},
			{Chronicle: "c", Name: "own", Incarnation: 3, Retention: week}, {Chronicle: "c", Name: "forever", Incarnation: 4, Retention: &wire.Retention{}},
			{Chronicle: "c", Name: "nearly there", Incarnation: 5, Floor: uint64(975*time.Hour + time.Minute)}, {Chronicle: "d", Name: "none", Incarnation: 6},
		},
	}
	var got []string
	for _, w := range wardsOf(inventory) {
		for _, s := range w.due(manifest.NewIndex(1, 0), int64(1000*time.Hour), false) {
			got = append(got, s.Name+" "+time.Duration(s.Floor).String())
		}
	}
	if want := []string{"inherits 976h0m0s", "own 832h0m0s"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAProvenRecordProvesThoseOfItsInputs(t *testing.T) {
	at := func(log string) manifest.Position { return manifest.Position{Log: log, Seq: 2} }
	retired := func(file, by string) manifest.Retired {
		return manifest.Retired{Ref: manifest.Ref{Name: file, Position: at(file)}, By: at(by)}
	}
	var l leftovers
	l.add([]manifest.Retired{retired("a", "ab"), retired("ab", "abc"), retired("x", "xy")}, 1)
	l.prove(func(p manifest.Position) bool { return p == at("abc") })
	if unproven := l.overdue(1, 0, false); len(unproven) != 1 || unproven[0].Name != "x" || len(l.overdue(1, time.Second, true)) > 0 {
		t.Errorf("got %+v", unproven.retired())
	}
}
