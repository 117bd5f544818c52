package sim_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// diskWith returns a disk on which the directories d and e and the file d/f are durable.
func diskWith(seed uint64, content string) *sim.Disk {
	d := sim.NewDisk(seed)
	disk := d.FS()
	ok(errors.Join(disk.Mkdir("d"), disk.Mkdir("e"), disk.SyncDir(".")))
	put(disk, "d/f", content)
	ok(disk.SyncDir("d"))
	return d
}

func TestPowerCutOnNames(t *testing.T) {
	for name, c := range map[string]struct {
		change func(env.FS)
		want   []string // the content of d/f, d/g and e/f
	}{
		"create": {func(disk env.FS) { put(disk, "d/g", "N") }, []string{"O--", "ON-"}},
		"remove": {func(disk env.FS) { ok(disk.Remove("d/f")) }, []string{"O--", "---"}},
		"rename": {func(disk env.FS) { ok(disk.Rename("d/f", "d/g")) }, []string{"O--", "-O-"}},
		"rename and sync": {
			func(disk env.FS) { ok(errors.Join(disk.Rename("d/f", "d/g"), disk.SyncDir("d"))) },
			[]string{"-O-"},
		},
		"replace": {func(disk env.FS) {
			put(disk, "d/g", "N")
			ok(disk.Rename("d/g", "d/f"))
		}, []string{"O--", "ON-", "N--"}},
		"reuse a name": {func(disk env.FS) {
			ok(disk.Rename("d/f", "d/g"))
			put(disk, "d/f", "N")
		}, []string{"O--", "-O-", "NO-"}},
		"move": {func(disk env.FS) { ok(disk.Rename("d/f", "e/f")) }, []string{"O--", "O-O", "--O"}},
		"move and sync the target": {
			func(disk env.FS) { ok(errors.Join(disk.Rename("d/f", "e/f"), disk.SyncDir("e"))) },
			[]string{"O-O", "--O"},
		},
		"move and sync the source": {
			func(disk env.FS) { ok(errors.Join(disk.Rename("d/f", "e/f"), disk.SyncDir("d"))) },
			[]string{"---", "--O"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes(t, func(seed uint64) string {
				d := diskWith(seed, "O")
				c.change(d.FS())
				d.PowerCut()
				return get(d.FS(), "d/f") + get(d.FS(), "d/g") + get(d.FS(), "e/f")
			}, c.want...)
		})
	}
}

func TestPowerCutTakesAnUnsyncedDirectoryWithItsFiles(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		d := sim.NewDisk(seed)
		ok(d.FS().Mkdir("d"))
		put(d.FS(), "d/f", "x")
		ok(d.FS().SyncDir("d"))
		equal(t, get(d.Durable(), "d/f"), absent)
		d.PowerCut()
		return fmt.Sprint(get(d.FS(), "d/f"), d.Used())
	}, "-0", "x1")
}

func TestPowerCutOnBytes(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		d := diskWith(seed, "O")
		write(must(d.FS().Edit("d/f")), 1, "ab")
		equal(t, get(d.Durable(), "d/f"), "O")
		d.PowerCut()
		return get(d.FS(), "d/f")
	}, "O", "Oa", "Oab", "O\x00\x00", "Oa\x00")
}

func TestPowerCutKeepsSectorsOutOfOrder(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		d := diskWith(seed, strings.Repeat("o", 1024))
		write(must(d.FS().Edit("d/f")), 511, "NN")
		d.PowerCut()
		return get(d.FS(), "d/f")[510:514]
	}, "oooo", "oNoo", "ooNo", "oNNo")
}

// fileModel says of each byte of a file what it reads as, and what a power cut may leave.
type fileModel struct {
	visible, stored []byte
	unsynced        map[int][]byte
}

func (m *fileModel) write(offset int, data []byte) {
	m.visible = append(m.visible, make([]byte, max(offset+len(data)-len(m.visible), 0))...)
	for i, b := range data {
		m.visible[offset+i], m.unsynced[offset+i] = b, append(m.unsynced[offset+i], b)
	}
}

func (m *fileModel) sync() {
	m.stored = append(m.stored, make([]byte, len(m.visible)-len(m.stored))...)
	for i, written := range m.unsynced {
		m.stored[i] = written[len(written)-1]
	}
	clear(m.unsynced)
}

func (m *fileModel) allows(left []byte) bool {
	for i, b := range left {
		asStored := i < len(m.stored) && b == m.stored[i] || i >= len(m.stored) && b == 0
		if !asStored && !strings.Contains(string(m.unsynced[i]), string([]byte{b})) {
			return false
		}
	}
	return len(m.stored) <= len(left) && len(left) <= len(m.visible)
}

func TestFilesFollowTheirModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, m := diskWith(rapid.Uint64().Draw(t, "seed"), ""), fileModel{unsynced: map[int][]byte{}}
		f := must(d.FaultyFS().Edit("d/f"))
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				// The offsets crowd round the edge of a page, so that writes overlap and straddle it.
				offset, data := rapid.IntRange(16_000, 16_800).Draw(t, "offset"), rapid.SliceOfN(rapid.Byte(), 1, 600).Draw(t, "data")
				write(f, int64(offset), string(data))
				m.write(offset, data)
			},
			"sync": func(*rapid.T) {
				ok(f.Sync())
				m.sync()
			},
			"failed sync": func(t *rapid.T) {
				d.SetFaults(sim.DiskFaults{LostSync: 1})
				if err := f.Sync(); !errors.Is(err, sim.ErrIO) {
					t.Fatalf("Sync returned %v", err)
				}
				d.SetFaults(sim.DiskFaults{})
				clear(m.unsynced)
			},
			"power cut": func(t *rapid.T) {
				d.PowerCut()
				f = must(d.FaultyFS().Edit("d/f"))
				if !m.allows([]byte(read(f))) {
					t.Fatal("the power cut left what it may not")
				}
				m = fileModel{[]byte(read(f)), []byte(read(f)), map[int][]byte{}}
			},
			"": func(t *rapid.T) {
				if read(f) != string(m.visible) || get(d.Durable(), "d/f") != string(m.stored) || d.Used() != int64(len(m.visible)) {
					t.Fatal("the file differs from its model")
				}
			},
		})
	})
}

func TestCrashKeepsThePageCacheAndClosesFiles(t *testing.T) {
	w := newWorld(t, 1)
	p := idle(w.NewHost("h"))
	d := p.Host().NewDisk()
	offload(t, w, p, func() { write(must(p.Mount(d).Create("f")), 0, "unsynced") })
	equal(t, d.OpenFiles(), 1)
	p.Crash()
	equal(t, d.OpenFiles(), 0)
	equal(t, get(d.FS(), "f"), "unsynced")
	equal(t, get(d.Durable(), "f"), absent)
}

func TestSpace(t *testing.T) {
	d := sim.NewDisk(1)
	d.SetCapacity(10)
	disk := d.FaultyFS()
	f, g := must(disk.Create("f")), must(disk.Create("g"))
	is(t, f.Allocate(11), env.ErrNoSpace)
	ok(f.Allocate(7))
	n, err := g.WriteAt([]byte("12345"), 0)
	is(t, err, env.ErrNoSpace)
	equal(t, n, 3)

	d.SetCapacity(1)
	d.SetFaults(sim.DiskFaults{ENOSPC: 1})
	write(f, 0, "set off")
	d.SetFaults(sim.DiskFaults{})
	d.SetCapacity(10)

	ok(disk.Rename("g", "f"))
	equal(t, must(disk.Free()), 0)
	ok(f.Close())
	equal(t, must(disk.Free()), 7)
	ok(errors.Join(g.Close(), disk.Remove("f")))
	equal(t, must(disk.Free()), 10)
}

func TestHugeFilesCostNothing(t *testing.T) {
	const size = 1 << 50
	d := diskWith(1, "")
	d.SetCapacity(size)
	f := must(d.FS().Edit("d/f"))
	ok(f.Allocate(size))
	write(f, size-1, "x")
	ok(f.Sync())
	d.PowerCut()
	tail := []byte("...")
	must(must(d.FS().Open("d/f")).ReadAt(tail, size-3))
	equal(t, string(tail), "\x00\x00x")
}

func TestPowerCutAndWipeVoidOpenFiles(t *testing.T) {
	for want, lose := range map[string]func(*sim.Disk){"O": (*sim.Disk).PowerCut, absent: (*sim.Disk).Wipe} {
		d := diskWith(1, "O")
		f := must(d.FaultyFS().Edit("d/f"))
		lose(d)
		is(t, f.Sync(), sim.ErrIO)
		is(t, f.Close(), nil)
		equal(t, d.OpenFiles(), 0)
		equal(t, get(d.FS(), "d/f"), want)
	}
}

func TestFlipBit(t *testing.T) {
	d := diskWith(1, "a")
	write(must(d.FS().Edit("d/f")), 1, "b")
	ok(errors.Join(d.FlipBit("d/f", 5), d.FlipBit("d/f", 8+5)))
	equal(t, get(d.FS(), "d/f"), "AB")
	equal(t, get(d.Durable(), "d/f"), "A")
	is(t, d.FlipBit("d/f", 16), fs.ErrInvalid)
	is(t, d.FlipBit("d/g", 0), fs.ErrNotExist)
}

func TestSymlinksAreNotFollowed(t *testing.T) {
	d := diskWith(1, "O")
	ok(d.Symlink("d"))
	d.PowerCut()
	disk := d.FS()
	for _, err := range []error{
		errOf(disk.Open("d")), errOf(disk.Open("d/f")), errOf(disk.List("d")), errOf(disk.Create("d/g")),
		disk.Revalidate("d"), disk.Remove("d/f"), disk.Mkdir("d/sub"),
	} {
		is(t, err, env.ErrSymlink)
	}
	is(t, disk.Mkdir("d"), fs.ErrExist)
	equal(t, fmt.Sprint(must(disk.List("."))), "[d e]")
}

func TestDurableChangesNothing(t *testing.T) {
	d := diskWith(1, "O")
	put(d.FS(), "d/g", "N")
	view := d.Durable()
	for _, err := range []error{
		errOf(view.Create("x")), errOf(view.Edit("d/f")), view.Mkdir("x"), view.Remove("d/f"), view.Rename("d/f", "x"),
	} {
		is(t, err, fs.ErrPermission)
	}
	ok(view.SyncDir("d"))
	equal(t, fmt.Sprint(must(view.List("d"))), "[f]")
}

func TestFailIf(t *testing.T) {
	scripted := errors.New("scripted")
	for takeEffect, want := range map[bool]string{false: "O O", true: "ON -"} {
		d := diskWith(1, "O")
		disk := d.FaultyFS()
		f := must(disk.Edit("d/f"))
		write(f, 1, "N")
		var calls []string
		d.FailIf(func(op sim.Op, name string) (error, bool) {
			calls = append(calls, fmt.Sprint(op, " ", name))
			return scripted, takeEffect
		})
		for _, err := range []error{f.Sync(), f.Close(), errOf(disk.Open("d/f")), disk.Rename("d/f", "d/g")} {
			is(t, err, scripted)
		}
		equal(t, strings.Join(calls, ", "), "sync d/f, close d/f, open d/f, rename d/f")
		equal(t, d.OpenFiles(), 0)
		d.FailIf(nil)
		equal(t, get(d.Durable(), "d/f")+" "+get(disk, "d/f")[:1], want)
	}
}

func TestDiskFaultsByChance(t *testing.T) {
	for name, c := range map[string]struct {
		faults sim.DiskFaults
		err    error
		want   []string // after a write and a Mkdir that fail
	}{
		"EIO":          {sim.DiskFaults{EIO: 1}, sim.ErrIO, []string{"O[d e]", "Oa[d e]"}},
		"ENOSPC":       {sim.DiskFaults{ENOSPC: 1}, env.ErrNoSpace, []string{"O[d e]", "Oa[d e]"}},
		"after effect": {sim.DiskFaults{AfterEffect: 1}, sim.ErrIO, []string{"Oab[d e x]"}},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes(t, func(seed uint64) string {
				d := diskWith(seed, "O")
				f := must(d.FaultyFS().Edit("d/f"))
				d.SetFaults(c.faults)
				is(t, errOf(f.WriteAt([]byte("ab"), 1)), c.err)
				is(t, d.FaultyFS().Mkdir("x"), c.err)
				return fmt.Sprint(get(d.FS(), "d/f"), must(d.FS().List(".")))
			}, c.want...)
		})
	}
}

func TestEACCESSparesOpenFilesAndMisreadsPass(t *testing.T) {
	d := diskWith(1, "right")
	f := must(d.FaultyFS().Open("d/f"))
	d.SetFaults(sim.DiskFaults{EACCES: 1, Misread: 1})
	is(t, errOf(d.FaultyFS().Open("d/f")), fs.ErrPermission)
	equal(t, read(f) == "right", false)
	d.SetFaults(sim.DiskFaults{})
	equal(t, read(f), "right")
}

func TestDiskCallsTakeTime(t *testing.T) {
	w := newWorld(t, 1)
	p := idle(w.NewHost("h"))
	d := p.Host().NewDisk()
	timed := func(call func(string) error) time.Duration {
		start := w.Now()
		ok(call("."))
		return w.Now() - start
	}
	offload(t, w, p, func() {
		disk := p.Mount(d)
		d.SetFaults(sim.DiskFaults{Latency: sim.Range{Min: 10, Max: 10}})
		equal(t, timed(disk.Revalidate), 10)
		equal(t, timed(disk.SyncDir), 200)
		d.Stall(time.Hour)
		equal(t, timed(disk.Revalidate), time.Hour+10)
		d.SetFaults(sim.DiskFaults{Slow: 1, SlowTime: sim.Range{Min: time.Second, Max: time.Minute}})
		between(t, timed(disk.Revalidate), time.Second, time.Minute+time.Millisecond)
	})
}
