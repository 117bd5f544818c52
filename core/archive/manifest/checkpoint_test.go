package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/event"
)

// history is logs that could have been written, and the files that are live after them.
type history struct {
	logs  map[string][]Record
	life  Life
	live  []File
	floor uint64
}

func (h *history) append(log string, r Record) Position {
	if h.logs[log] == nil {
		h.logs[log] = []Record{Log{Name: log, Cluster: cluster}.Opening(0)}
	}
	r.Seq = uint64(len(h.logs[log]) + 1)
	h.logs[log] = append(h.logs[log], r)
	return Position{log, r.Seq}
}

func (h *history) publish(log string, f File, inputs []File) {
	r := Publication(h.life, f, 1)
	for _, input := range inputs {
		r.Replaces = append(r.Replaces, input.Ref())
	}
	f.Position = h.append(log, r)
	h.live = append(h.live, f)
}

var times = rapid.Custom(func(t *rapid.T) uint64 {
	return rapid.Uint64Range(1, 9).Draw(t, "digit") << rapid.SampledFrom([]int{0, 35, 40, 55}).Draw(t, "scale")
})

func drawHistory(t *rapid.T) *history {
	h := &history{logs: map[string][]Record{}, life: Life{"c", "s", 1}}
	for i := range rapid.IntRange(1, 40).Draw(t, "records") {
		log, f := rapid.SampledFrom([]string{"1", "1-1", "2"}).Draw(t, "log"), File{Path: fmt.Sprint("c/s/", i), Events: 1, Bytes: int64(i)}
		switch kind := rapid.IntRange(0, 19).Draw(t, "kind"); {
		case kind == 19:
			whole := rapid.Bool().Draw(t, "whole")
			h.append(log, Record{Op: OpDelete, Chronicle: new("c"), Story: map[bool]*string{false: new("s")}[whole], WholeChronicle: whole, UpToIncarnation: h.life.Incarnation})
			h.life.Incarnation, h.live, h.floor = h.life.Incarnation+1, nil, 0
		case kind == 18:
			h.floor = max(h.floor, times.Draw(t, "floor"))
			h.append(log, Expiry(h.life, h.floor, 1))
		case kind > 12 && len(h.live) > 1:
			inputs := slices.Clone(h.live[len(h.live)-2:])
			h.live, f.Span = h.live[:len(h.live)-2], event.Span{Start: min(inputs[0].Span.Start, inputs[1].Span.Start), End: max(inputs[0].Span.End, inputs[1].Span.End)}
			h.publish(log, f, inputs)
		default:
			f.Span.Start = times.Draw(t, "start")
			f.Span.End = f.Span.Start + times.Draw(t, "length")
			h.publish(log, f, nil)
		}
		h.live = slices.DeleteFunc(h.live, func(f File) bool { return f.Span.End <= h.floor })
	}
	return h
}

func checkpointOf(x *Index) []byte {
	var out bytes.Buffer
	ok(x.WriteCheckpoint(&out, x.TakeRetired(), PageFiles))
	return out.Bytes()
}

func TestAnIndexIsTheSameInAnyOrderAndThroughCheckpoints(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, x := drawHistory(t), NewIndex(cluster, 0)
		for unread := []string{"1", "1-1", "2"}; len(unread) > 0; {
			log := rapid.SampledFrom(unread).Draw(t, "next")
			if n := x.Cursor(log).Records; n < uint64(len(h.logs[log])) {
				x.Add(News{Log: log, Cursor: Cursor{Records: n + 1}, Records: h.logs[log][n : n+1]})
			} else {
				unread = slices.DeleteFunc(unread, func(other string) bool { return other == log })
			}
			if rapid.IntRange(0, 5).Draw(t, "checkpoint") == 5 {
				x = must(ReadCheckpoint(bytes.NewReader(checkpointOf(x))))
			}
		}
		span := event.Span{Start: times.Draw(t, "since") - 1}
		span.End = span.Start + times.Draw(t, "for")
		want := slices.DeleteFunc(slices.Clone(h.live), func(f File) bool { return !f.Span.Overlaps(span) })
		slices.SortFunc(want, func(a, b File) int {
			return cmp.Or(cmp.Compare(a.Span.Start, b.Span.Start), cmp.Compare(a.Path, b.Path))
		})
		same := func(a, b File) bool { return a.Ref() == b.Ref() && a.Span == b.Span && a.Bytes == b.Bytes }
		if got := x.Files(h.life, span); !slices.EqualFunc(got, want, same) || x.Live() != len(h.live) || x.Floor(h.life) != h.floor {
			t.Fatalf("got %q of %d, want %q of %d", paths(got), x.Live(), paths(want), len(h.live))
		}
		retired := x.TakeRetired()
		for _, records := range h.logs {
			for _, r := range records {
				isLive := slices.ContainsFunc(h.live, func(f File) bool { return f.Path == r.File })
				isRetired := slices.ContainsFunc(retired, func(f Retired) bool { return f.Path() == r.File })
				if r.Op == OpPublish && r.Incarnation == h.life.Incarnation && isLive == isRetired {
					t.Fatalf("%s is live and retired, or neither", r.File)
				}
			}
		}
	})
}

func TestAMergedFileStandsInForItsInputs(t *testing.T) {
	both := publish("s", 1, 0)
	both.File, both.Last, both.Replaces = "c/s/both", 19, []Ref{{"0", Position{"1", 2}}, {"10", Position{"1", 3}}}
	x := indexOf(publish("s", 1, 0), publish("s", 1, 10), both)
	for records, want := range map[uint64]bool{2: false, 3: true, 4: true} {
		if files, exact := x.Select(Life{"c", "s", 1}, event.Always, Positions{"1": records}); !slices.Equal(paths(files), []string{both.File}) || exact != want {
			t.Errorf("at record %d: got %q, exact: %v", records, paths(files), exact)
		}
	}
	x = must(ReadCheckpoint(bytes.NewReader(checkpointOf(x))))
	if files, exact := x.Select(Life{"c", "s", 1}, event.Always, Positions{"1": 3}); len(files) != 1 || exact {
		t.Errorf("from before a checkpoint: got %q, exact: %v", paths(files), exact)
	}
}

func TestADamagedCheckpointIsRefused(t *testing.T) {
	whole := checkpointOf(indexOf(publish("s", 1, 0), publish("t", 2, 10)))
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1 << (i % 8)
		for _, data := range [][]byte{flipped, whole[:i], append(whole[:i:i], make([]byte, len(whole)-i)...)} {
			if _, err := ReadCheckpoint(bytes.NewReader(data)); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
}

func TestNamesSayTheirEpoch(t *testing.T) {
	newer, older := Checkpoint{3, 900, 7, 2}, Checkpoint{3, 80, 7, 1}
	names := []string{"2.log", BaseLog(3) + ".log", LogName(3, 2, 1) + ".log", "else.log", "3.1.checkpoint", older.Path()[len(Dir)+1:], newer.Path()[len(Dir)+1:]}
	all := ContentsOf(names)
	if got := all.Of(all.Epoch()); !slices.Equal(got.Logs, []string{"e3", "e3.2-1"}) || !slices.Equal(got.Checkpoints, []Checkpoint{newer, older}) {
		t.Errorf("got %+v", got)
	}
}
