package manifest

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

func TestLogsAreNamedByGroup(t *testing.T) {
	if first, next := Path(LogName(0, 2, 0)), Path(LogName(0, 2, 1)); first != "%manifest/2.log" || next != "%manifest/2-1.log" {
		t.Errorf("got %s and %s", first, next)
	}
}

func TestAnAppendIsDurableAndLeavesTheFileClosed(t *testing.T) {
	d, log := sim.NewDisk(1), Log{Name: "1", Cluster: cluster}
	for n := range uint64(3) {
		log = must(log.Append(d.FaultyFS(), publish("s", 1, n), 900))
		news := Read(d.Durable(), cluster, "1", Cursor{})
		if news.Err != nil || news.Cursor != (Cursor{n + 2, log.Bytes}) || log.Records != n+2 || d.OpenFiles() != 0 {
			t.Fatalf("got %+v after %+v, with %d files open", news, log, d.OpenFiles())
		}
	}
	if text := textOf(d, "1"); !strings.HasPrefix(text, `{"op":"open","writer":"1","time":900,"version":1,"cluster":77,"seq":1,`) {
		t.Errorf("got %s", text)
	}
}

func TestEachCallOfAnAppendFailsInTurn(t *testing.T) {
	for _, takeEffect := range []bool{false, true} {
		for earlier := range 2 {
			for call := 0; failAnAppend(t, earlier, call, takeEffect); call++ {
			}
		}
	}
}

// failAnAppend reports whether the append had that many calls.
func failAnAppend(t *testing.T, earlier, call int, takeEffect bool) bool {
	d, log := sim.NewDisk(uint64(call)), Log{Name: "1", Cluster: cluster}
	for range earlier {
		log = must(log.Append(d.FS(), publish("s", 1, 0), 1))
	}
	which := failNth(d, call, takeEffect)
	after, err := log.Append(d.FaultyFS(), publish("s", 1, 10), 1)
	op := which()
	if op == "" {
		return false
	}
	if !errors.Is(err, sim.ErrIO) || d.OpenFiles() != 0 {
		t.Fatalf("%s: got %v, with %d files open", op, err, d.OpenFiles())
	}
	// The grapher removes the file when it hears that nothing was written.
	beforeWrite := slices.Contains([]sim.Op{sim.OpMkdir, sim.OpCreate, sim.OpEdit, sim.OpSize}, op)
	landed := readAll(d).Cursor.Records > log.Records
	if errors.Is(err, ErrNotWritten) != beforeWrite || beforeWrite && landed {
		t.Fatalf("%s: got %v, and the record's landing is %v", op, err, landed)
	}
	used := d.Used()
	if _, err := after.Append(d.FS(), publish("s", 1, 20), 1); !errors.Is(err, ErrNotWritten) || d.Used() != used {
		t.Fatalf("%s: going on from the failure: got %v", op, err)
	}
	if landed {
		if _, err := log.Append(d.FS(), publish("s", 1, 20), 1); !errors.Is(err, ErrNotWritten) || d.Used() != used {
			t.Fatalf("%s: going on from before the failure: got %v", op, err)
		}
	}
	d.PowerCut()
	if news := readAll(d); news.Cursor.Records < log.Records {
		t.Fatalf("%s: got %+v after a power cut", op, news)
	}
	return true
}

func TestAnotherWritersLogIsNotTakenOver(t *testing.T) {
	d := diskWith(threeFiles()...)
	before := textOf(d, "1")
	_, err := Log{Name: "1", Cluster: cluster}.Append(d.FS(), publish("s", 1, 0), 1)
	if !errors.Is(err, fs.ErrExist) || !errors.Is(err, ErrNotWritten) || textOf(d, "1") != before {
		t.Errorf("got %v", err)
	}
}

func TestNothingGoesThroughALinkedManifest(t *testing.T) {
	d := sim.NewDisk(1)
	ok(d.Symlink(Dir))
	_, err := Log{Name: "1", Cluster: cluster}.Append(d.FS(), publish("s", 1, 0), 1)
	for _, err := range []error{err, readAll(d).Err, CheckOwner(d.FS(), cluster, 0)} {
		if !errors.Is(err, env.ErrSymlink) {
			t.Errorf("got %v", err)
		}
	}
}

// The record spans sectors, of which a power cut may keep a later one alone.
func TestAPowerCutInAnAppendLeavesALogThatReadsCleanly(t *testing.T) {
	holes := 0
	for seed := range uint64(300) {
		d := sim.NewDisk(seed)
		log := must(Log{Name: "1", Cluster: cluster}.Append(d.FS(), publish("s", 1, 0), 1))
		r := publish(strings.Repeat("s", 200), 1, 10)
		r.Seq = 3
		must(must(d.FS().Edit(Path("1"))).WriteAt(r.Line(), log.Bytes))
		d.PowerCut()
		text, want := textOf(d, "1"), []uint64{1, 2}
		if text[log.Bytes:] == string(r.Line()) {
			want = append(want, 3)
		} else if len(text) > int(log.Bytes) && strings.HasSuffix(text, "\n") {
			holes++
		}
		if news := readAll(d); news.Err != nil || !slices.Equal(numbers(news), want) {
			t.Fatalf("seed %d: got the records %v and %v", seed, numbers(news), news.Err)
		}
	}
	if holes == 0 {
		t.Error("no torn line kept its end")
	}
}
