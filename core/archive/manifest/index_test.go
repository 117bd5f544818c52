package manifest

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/event"
)

func indexOf(records ...Record) *Index {
	x := NewIndex(cluster, 0)
	x.Add(readAll(diskWith(linesOf(records...)...)))
	return x
}

func filesOf(x *Index, story string, incarnation uint64, span event.Span, limit Positions) []File {
	files, _ := x.Select(Life{"c", story, incarnation}, span, limit)
	return files
}

func paths(files []File) (names []string) {
	for _, f := range files {
		names = append(names, f.Path)
	}
	return names
}

func TestFilesGoByIncarnationSpanAndPosition(t *testing.T) {
	x := indexOf(publish("s", 1, 0), publish("s", 1, 10), publish("u", 2, 15), publish("t", 3, 10), publish("s", 1, 20))
	for _, c := range []struct {
		incarnation uint64
		span        event.Span
		limit       Positions
		want        []string
	}{
		{1, event.Always, x.Seen(), []string{"c/s/0", "c/s/10", "c/s/20"}},
		{2, event.Always, x.Seen(), nil},
		{3, event.Always, x.Seen(), nil},
		{1, event.Span{Start: 9, End: 20}, x.Seen(), []string{"c/s/0", "c/s/10"}},
		{1, event.Span{Start: 10, End: 21}, x.Seen(), []string{"c/s/10", "c/s/20"}},
		{1, event.Always, Positions{"1": 3}, []string{"c/s/0", "c/s/10"}},
		{1, event.Always, Positions{"2": 9}, nil},
	} {
		if got := paths(filesOf(x, "s", c.incarnation, c.span, c.limit)); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	if f := filesOf(x, "t", 3, event.Always, x.Seen())[0]; f.Span != (event.Span{Start: 10, End: 20}) || f.Events != 2 || f.Bytes != 4096 {
		t.Errorf("got %+v", f)
	}
}

func TestADeleteSparesLaterIncarnationsAndOtherStories(t *testing.T) {
	for _, c := range []struct {
		chronicle string
		story     *string
		want      []string
	}{
		{"c", new("r"), []string{"c/t/10", "c/s/20"}},
		{"c", new("s"), []string{"c/r/0", "c/t/10", "c/s/20"}},
		{"c", nil, []string{"c/s/20"}},
		{"d", nil, []string{"c/r/0", "c/t/10", "c/s/20"}},
	} {
		x := indexOf(publish("r", 1, 0), publish("t", 2, 10), publish("s", 3, 20),
			Record{Op: OpDelete, Chronicle: &c.chronicle, Story: c.story, WholeChronicle: c.story == nil, UpToIncarnation: 2})
		var got []string
		for i, story := range []string{"r", "t", "s"} {
			got = append(got, paths(filesOf(x, story, uint64(i+1), event.Always, x.Seen()))...)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestTheIndexSaysWhereAndWhyItIsBehind(t *testing.T) {
	lines, x := threeFiles(), NewIndex(cluster, 0)
	x.Add(readAll(diskWith(lines[0], lines[1], lines[2][1:], lines[3])))
	if !maps.Equal(x.Seen(), Positions{"1": 4}) || !errors.Is(x.Shortfall("1"), ErrDamaged) {
		t.Errorf("got %v and %v", x.Seen(), x.Shortfall("1"))
	}
	if behind := x.Behind(Positions{"1": 3, "2": 1, "3": 0}); !slices.Equal(behind, []string{"1", "2"}) || len(x.Behind(Positions{"1": 2})) > 0 {
		t.Errorf("got %q", behind)
	}
	x.Add(Read(diskWith(lines...).FS(), cluster, "1", x.Cursor("1")))
	if len(x.Behind(Positions{"1": 4})) > 0 || !strings.Contains(x.Shortfall("1").Error(), "ends after 4 records") {
		t.Errorf("once the damage has passed: got %v", x.Shortfall("1"))
	}
}

func TestMisreadsAndShortViewsNeitherLoseNorRepeatAFile(t *testing.T) {
	var records []Record
	var want []string
	for n := range uint64(8) {
		records = append(records, publish("s", 1, n))
		want = append(want, records[n].File)
	}
	text := slices.Concat(linesOf(records...)...)
	rapid.Check(t, func(t *rapid.T) {
		x, offsets := NewIndex(cluster, 0), rapid.IntRange(0, len(text)-1)
		for range rapid.IntRange(1, 6).Draw(t, "readings") {
			seen := slices.Clone(text)
			for _, at := range rapid.SliceOfN(offsets, 0, 3).Draw(t, "misread") {
				seen[at] ^= 0x10
			}
			x.Add(Read(diskWith(seen[:len(text)-offsets.Draw(t, "unseen")]).FS(), cluster, "1", x.Cursor("1")))
			upTo := max(x.Cursor("1").Records, 1)
			if got := filesOf(x, "s", 1, event.Always, Positions{"1": upTo}); len(got) != int(upTo-1) {
				t.Fatalf("up to record %d: got %q", upTo, paths(got))
			}
		}
		x.Add(Read(diskWith(text).FS(), cluster, "1", x.Cursor("1")))
		if got := slices.Sorted(slices.Values(paths(filesOf(x, "s", 1, event.Always, x.Seen())))); !slices.Equal(got, want) {
			t.Fatalf("got %q", got)
		}
	})
}
