package archive_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/sim"
)

func TestAWrittenFileIsDurableUnderItsName(t *testing.T) {
	d, events := sim.NewDisk(1), eventsAt(10, 31e9, 32e9, 33e9)
	// Whoever made these died before it could sync them.
	ok(errors.Join(d.FS().Mkdir("host01"), d.FS().Mkdir("host01/cpu_usage")))
	f := must(store(d.FaultyFS(), "host01", "cpu_usage", 8, events))
	if all := filesIn(d.FS(), "."); f.Path != "host01/cpu_usage/30.2.5.8.1.vlen.h5" || len(all) != 1 || d.OpenFiles() != 0 {
		t.Fatalf("got %s among %q, with %d files open", f.Path, all, d.OpenFiles())
	}
	if got, err := drain(table.NewReader(archive.Directory{FS: d.Durable()}, f, event.Always, 1<<20)); err != nil || !bytes.Equal(got, joined(events)) {
		t.Errorf("got %q and %v", got, err)
	}
	rows := must(must(hdf5.Open(must(d.FS().Open(f.Path)), f.Bytes)).Scan(0, 1, 1<<20).Next())
	if rows[0].StoryID != 4008130692113759643 {
		t.Errorf("got the story id %d", rows[0].StoryID)
	}
}

func TestEachStepOfAWriteFailsInTurn(t *testing.T) {
	failed := map[sim.Op]bool{}
	for _, takeEffect := range []bool{false, true} {
		for call := 0; ; call++ {
			d := sim.NewDisk(1)
			which := failFrom(d, call, 1, takeEffect)
			_, err := store(d.FaultyFS(), "c", "s", 1, eventsAt(100_000, 1, 2, 3))
			op := which()
			if op == "" {
				break
			}
			failed[op] = true
			if left := filesIn(d.FS(), "."); !errors.Is(err, sim.ErrIO) || len(left) > 0 || d.OpenFiles() != 0 {
				t.Errorf("%s: got %v, with %q left and %d files open", op, err, left, d.OpenFiles())
			}
			must(store(d.FaultyFS(), "c", "s", 2, eventsAt(10, 1)))
		}
	}
	for _, op := range []sim.Op{sim.OpMkdir, sim.OpCreate, sim.OpWrite, sim.OpSync, sim.OpClose, sim.OpRename, sim.OpSyncDir} {
		if !failed[op] {
			t.Errorf("no %s was made to fail", op)
		}
	}
}

func TestAPowerCutAtAnyStepLeavesNoHalfFile(t *testing.T) {
	events := eventsAt(1000, 1, 2, 3)
	whole := must(store(sim.NewDisk(1).FS(), "c", "s", 1, events))
	for call, cut := 0, true; cut; call++ {
		for seed := range uint64(20) {
			d := sim.NewDisk(seed)
			which := failFrom(d, call, math.MaxInt, false)
			_, err := store(d.FaultyFS(), "c", "s", 1, events)
			cut = which() != ""
			d.PowerCut()
			ok((archive.Directory{FS: d.FS()}).RemoveDrafts(func(archive.FileName) bool { return true }))
			left := filesIn(d.FS(), ".")
			if len(left) == 0 && err != nil {
				continue
			}
			got, err := drain(table.NewReader(archive.Directory{FS: d.FS()}, whole, event.Always, 1<<20))
			if len(left) != 1 || err != nil || !bytes.Equal(got, joined(events)) {
				t.Fatalf("call %d, seed %d: got %q and %v", call, seed, left, err)
			}
		}
	}
}

func TestAFullDiskIsLeftAsItWas(t *testing.T) {
	d := sim.NewDisk(1)
	d.SetCapacity(5000)
	if _, err := store(d.FaultyFS(), "c", "s", 1, eventsAt(10_000, 1)); !errors.Is(err, env.ErrNoSpace) || d.Used() != 0 {
		t.Errorf("got %v, with %d bytes used", err, d.Used())
	}
}

func TestNothingIsWrittenOrReadThroughALink(t *testing.T) {
	for _, link := range []string{"c", "c/s", archive.TempDir} {
		d := sim.NewDisk(1)
		f := must(store(d.FS(), "c", "s", 1, eventsAt(10, 1)))
		ok(d.Symlink(link))
		before := filesIn(d.FS(), ".")
		if _, err := store(d.FS(), "c", "s", 2, eventsAt(10, 1)); !errors.Is(err, env.ErrSymlink) || !slices.Equal(filesIn(d.FS(), "."), before) {
			t.Errorf("writing through %s: got %v", link, err)
		}
		if _, err := drain(table.NewReader(archive.Directory{FS: d.FS()}, f, event.Always, 1<<20)); errors.Is(err, env.ErrSymlink) != strings.HasPrefix(f.Path, link) {
			t.Errorf("reading with %s linked: got %v", link, err)
		}
	}
}
