package manifest

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/sim"
)

func TestATornLastLineIsNeverARecord(t *testing.T) {
	lines := threeFiles()
	whole, last := slices.Concat(lines[:3]...), lines[3]
	for cut := range len(last) {
		for _, zeros := range []int{0, 600} {
			news := readAll(diskWith(whole, last[:cut], make([]byte, zeros)))
			if news.Err != nil || len(news.Records) != 3 || news.Cursor != (Cursor{3, int64(len(whole))}) {
				t.Fatalf("cut at %d: got %v, %+v and %v", cut, numbers(news), news.Cursor, news.Err)
			}
			// To a reader on another host, a line that is still being written looks the same.
			rest := Read(diskWith(lines...).FS(), cluster, "1", news.Cursor)
			if rest.Err != nil || !slices.Equal(numbers(rest), []uint64{4}) {
				t.Fatalf("cut at %d, and then whole: got %v and %v", cut, numbers(rest), rest.Err)
			}
		}
	}
}

func TestDamageHoldsTheCursorAndSparesTheLinesBeyond(t *testing.T) {
	lines := threeFiles()
	flip := func(line []byte) []byte { return bytes.Replace(line, []byte("4096"), []byte("4097"), 1) }
	for name, c := range map[string]struct {
		third, fourth []byte
		want          []uint64
		message       string
	}{
		"a changed digit":  {flip(lines[2]), lines[3], []uint64{1, 2, 4}, "1.log, line 3"},
		"a hole":           {append(make([]byte, 9), lines[2][9:]...), lines[3], []uint64{1, 2, 4}, "1.log, line 3"},
		"a lost line":      {nil, lines[3], []uint64{1, 2, 4}, "record 3 is missing"},
		"a lost newline":   {bytes.TrimSpace(lines[2]), lines[3], []uint64{1, 2}, "line 3"},
		"the last changed": {flip(lines[2]), nil, []uint64{1, 2}, "line 3"},
		"an endless line":  {append(bytes.Repeat([]byte("x"), sectionBytes+5), '\n'), lines[3], []uint64{1, 2, 4}, "line 3"},
	} {
		news := readAll(diskWith(lines[0], lines[1], c.third, c.fourth))
		if news.Cursor != (Cursor{2, int64(len(lines[0]) + len(lines[1]))}) || !slices.Equal(numbers(news), c.want) ||
			news.Err == nil || !strings.Contains(news.Err.Error(), c.message) {
			t.Errorf("%s: got %v, %+v and %v", name, numbers(news), news.Cursor, news.Err)
		}
	}
}

func TestALogLongerThanASectionIsReadWhole(t *testing.T) {
	records := slices.Repeat([]Record{publish(strings.Repeat("s", 5000), 1, 0)}, sectionBytes/9000)
	d := diskWith(linesOf(records...)...)
	if news := readAll(d); news.Err != nil || news.Cursor != (Cursor{uint64(len(records) + 1), d.Used()}) || d.Used() <= sectionBytes {
		t.Errorf("got %+v of %d bytes, and %v", news.Cursor, d.Used(), news.Err)
	}
}

func TestAFailedReadingIsReportedAndMovesNothing(t *testing.T) {
	d := diskWith(threeFiles()...)
	for call := range 3 {
		which := failNth(d, call, false)
		news := readAll(d)
		if op := which(); !errors.Is(news.Err, sim.ErrIO) || news.Cursor != (Cursor{}) || d.OpenFiles() != 0 {
			t.Errorf("%s: got %+v", op, news)
		}
	}
	if news := Read(d.FS(), cluster, "2", Cursor{3, 500}); !errors.Is(news.Err, fs.ErrNotExist) || news.Cursor != (Cursor{3, 500}) {
		t.Errorf("a missing log: got %+v", news)
	}
}

func foreignLogs() map[string][]byte {
	files := slices.Concat(threeFiles()[1:]...)
	return map[string][]byte{
		"another cluster's": append(Record{Op: OpOpen, Version: version, Cluster: cluster + 1, Seq: 1}.Line(), files...),
		"a newer release's": append(Record{Op: OpOpen, Version: columnsVersion + 1, Cluster: cluster, Seq: 1}.Line(), files...),
		"ChronoLog's":       append([]byte(`{"op":"open","writer":"2","time":1799999000000000900}`+"\n"), files...),
	}
}

func TestAForeignLogGivesNoRecord(t *testing.T) {
	for whose, text := range foreignLogs() {
		d := diskWith(text)
		if news := readAll(d); !errors.Is(news.Err, ErrForeign) || len(news.Records) > 0 {
			t.Errorf("%s: got %v and %v", whose, numbers(news), news.Err)
		}
		if err := CheckOwner(d.FS(), cluster, 0); !errors.Is(err, ErrForeign) {
			t.Errorf("%s: CheckOwner gave %v", whose, err)
		}
	}
}

func TestCheckOwnerAcceptsWhatOurOwnCrashesLeave(t *testing.T) {
	lines := threeFiles()
	for name, d := range map[string]*sim.Disk{
		"no manifest": sim.NewDisk(1), "a whole log": diskWith(lines...), "an empty log": diskWith(),
		"a torn first line": diskWith(lines[0][:20]), "a damaged first line": diskWith(lines[0][20:], lines[1]),
	} {
		if err := CheckOwner(d.FS(), cluster, 0); err != nil {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A grapher that started would go on to delete the other cluster's files by incarnation.
func TestCheckOwnerDoesNotPassALogThatItCouldNotRead(t *testing.T) {
	for _, failing := range []sim.Op{sim.OpOpen, sim.OpSize, sim.OpRead} {
		d := diskWith(foreignLogs()["another cluster's"])
		d.FailIf(func(op sim.Op, name string) (error, bool) {
			if op == failing && name == Path("1") {
				return sim.ErrIO, false
			}
			return nil, false
		})
		if err := CheckOwner(d.FaultyFS(), cluster, 0); !errors.Is(err, sim.ErrIO) {
			t.Errorf("with %s failing: got %v", failing, err)
		}
		must(Log{Name: "2", Cluster: cluster}.Append(d.FS(), publish("s", 1, 0), 1))
		if err := CheckOwner(d.FaultyFS(), cluster, 0); err != nil {
			t.Errorf("with %s failing, beside a log of ours: got %v", failing, err)
		}
	}
}

func TestCheckOwnerOutlastsOneFailedRead(t *testing.T) {
	d := diskWith(threeFiles()...)
	for call := 1; call < 4; call++ {
		which := failNth(d, call, false)
		if err := CheckOwner(d.FaultyFS(), cluster, 0); err != nil {
			t.Errorf("%s: got %v", which(), err)
		}
	}
}

func TestLogsListsOnlyLogs(t *testing.T) {
	d := diskWith()
	for _, name := range []string{"1-1.log", "1.log.bak", ".nfs0001"} {
		ok(must(d.FS().Create(Dir + "/" + name)).Close())
	}
	if logs := must(List(d.FS())).Logs; !slices.Equal(logs, []string{"1-1", "1"}) {
		t.Errorf("got %q", logs)
	}
}

// FuzzRead wants a log read in two goes to end where it does in one.
func FuzzRead(f *testing.F) {
	lines := linesOf(publish("s", 1, 0), Record{Op: OpDelete, Chronicle: new("c"), WholeChronicle: true})
	f.Add(slices.Concat(lines...), uint(150))
	f.Add(slices.Concat(lines[0], lines[2], lines[1][:40]), uint(0))
	f.Fuzz(func(t *testing.T, text []byte, split uint) {
		d, x := diskWith(text), NewIndex(cluster, 0)
		x.Add(readAll(diskWith(text[:split%uint(len(text)+1)])))
		x.Add(Read(d.FS(), cluster, "1", x.Cursor("1")))
		cursor := readAll(d).Cursor
		if x.Cursor("1") != cursor || uint64(bytes.Count(text[:cursor.Bytes], []byte("\n"))) != cursor.Records {
			t.Fatalf("got %+v in two goes and %+v in one", x.Cursor("1"), cursor)
		}
	})
}
