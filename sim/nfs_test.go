package sim_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// share is a disk that the hosts a and b have mounted.
type share struct {
	*sim.World
	t       *testing.T
	disk    *sim.Disk
	options sim.NFSOptions
	a, b    *sim.Process
}

// newShare caches for so long that nothing lapses by chance while a test looks.
func newShare(t *testing.T, seed uint64, options sim.NFSOptions) *share {
	w := newWorld(t, seed)
	options.AcDirMax, options.AcRegMax = day, day
	return &share{w, t, w.NewHost("server").NewDisk(), options, idle(w.NewHost("a")), idle(w.NewHost("b"))}
}

func (s *share) on(p *sim.Process, work func(env.FS)) {
	s.t.Helper()
	offload(s.t, s.World, p, func() { work(p.MountNFS(s.disk, s.options)) })
}

func (s *share) sees(p *sim.Process, name string) (content string) {
	s.on(p, func(disk env.FS) { content = get(disk, name) })
	return content
}

func (s *share) lapse() { ok(s.RunFor(day)) }

func TestFailedLookupsAreCached(t *testing.T) {
	for name, c := range map[string]struct {
		options sim.NFSOptions
		looks   bool
		want    string // what b sees at first, after Revalidate, and after acdirmax
	}{
		"never looked":    {sim.NFSOptions{}, false, "xxx"},
		"looked":          {sim.NFSOptions{}, true, "-xx"},
		"another looked":  {sim.NFSOptions{ForeignLookup: 1}, false, "-xx"},
		"positive only":   {sim.NFSOptions{ForeignLookup: 1, LookupPositive: true}, true, "xxx"},
		"stubborn server": {sim.NFSOptions{IgnoreRevalidate: true}, true, "--x"},
		"both":            {sim.NFSOptions{IgnoreRevalidate: true, ForeignLookup: 1}, false, "--x"},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes(t, func(seed uint64) string {
				s := newShare(t, seed, c.options)
				if c.looks {
					equal(t, s.sees(s.b, "f"), absent)
				}
				equal(t, s.sees(s.a, "f"), absent)
				s.on(s.a, func(disk env.FS) { put(disk, "f", "x") })
				equal(t, s.sees(s.a, "f"), "x")
				got := s.sees(s.b, "f")
				s.on(s.b, func(disk env.FS) { ok(disk.Revalidate(".")) })
				got += s.sees(s.b, "f")
				s.lapse()
				return got + s.sees(s.b, "f")
			}, c.want)
		})
	}
}

func TestOnlyTheParentClearsAFailedLookup(t *testing.T) {
	s := newShare(t, 1, sim.NFSOptions{})
	ok(s.disk.FS().Mkdir("d"))
	equal(t, s.sees(s.b, "d/f"), absent)
	s.on(s.a, func(disk env.FS) { put(disk, "d/f", "x") })
	s.on(s.b, func(disk env.FS) {
		ok(disk.Revalidate("."))
		equal(t, get(disk, "d/f"), absent)
		is(t, disk.Remove("d/f"), fs.ErrNotExist)
		is(t, errOf(disk.Create("d/f")), fs.ErrExist)
		equal(t, get(disk, "d/f"), "x")
	})
}

func TestTheCacheOutlivesAProcessAndNotAPowerCut(t *testing.T) {
	s := newShare(t, 1, sim.NFSOptions{ForeignLookup: 1})
	equal(t, s.sees(s.b, "f"), absent)
	put(s.disk.FS(), "f", "x")
	s.b.Crash()
	equal(t, s.sees(idle(s.b.Host()), "f"), absent)
	s.b.Host().PowerCut()
	equal(t, s.sees(idle(s.b.Host()), "f"), "x")
}

func TestOptionsChangeUnderAMount(t *testing.T) {
	s := newShare(t, 1, sim.NFSOptions{})
	s.on(s.b, func(disk env.FS) {
		equal(t, get(disk, "f"), absent)
		put(s.disk.FS(), "f", "x")
		s.b.Host().SetNFSOptions(s.disk, sim.NFSOptions{LookupPositive: true})
		equal(t, get(disk, "f"), "x")
	})
}

func TestListingsGoStaleOnSomeServers(t *testing.T) {
	for stubborn, want := range map[bool]string{false: "[] [a] [a b]", true: "[] [] [a b]"} {
		s := newShare(t, 1, sim.NFSOptions{IgnoreRevalidate: stubborn})
		s.on(s.b, func(disk env.FS) {
			before := must(disk.List("."))
			put(s.disk.FS(), "a", "")
			after := must(disk.List("."))
			put(disk, "b", "")
			equal(t, fmt.Sprint(before, after, must(disk.List("."))), want)
		})
	}
}

func TestCloseToOpen(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		s := newShare(t, seed, sim.NFSOptions{})
		put(s.disk.FS(), "f", "1")
		var writer, held env.File
		s.on(s.a, func(disk env.FS) {
			writer = must(disk.Edit("f"))
			write(writer, 1, "2")
			equal(t, read(writer), "12")
		})
		beforeClose := s.sees(s.b, "f")
		s.on(s.a, func(env.FS) { ok(writer.Close()) })
		s.on(s.b, func(disk env.FS) { held = must(disk.Open("f")) })
		s.on(s.a, func(disk env.FS) {
			f := must(disk.Edit("f"))
			write(f, 2, "3")
			ok(f.Sync())
		})
		s.on(s.b, func(env.FS) { equal(t, read(held), "12") })
		s.lapse()
		s.on(s.b, func(env.FS) { equal(t, read(held), "123") })
		return beforeClose
	}, "1", "12")
}

func TestAppendsOverwriteOneAnother(t *testing.T) {
	s := newShare(t, 1, sim.NFSOptions{})
	put(s.disk.FS(), "f", "")
	files := map[*sim.Process]env.File{}
	for _, p := range []*sim.Process{s.a, s.b} {
		s.on(p, func(disk env.FS) { files[p] = must(disk.Edit("f")) })
	}
	for _, p := range []*sim.Process{s.a, s.b} {
		s.on(p, func(env.FS) {
			write(files[p], must(files[p].Size()), p.Name())
			ok(files[p].Close())
		})
	}
	equal(t, get(s.disk.FS(), "f"), "b")
}

func TestAFileReplacedByAnotherHost(t *testing.T) {
	for _, v4 := range []bool{false, true} {
		s := newShare(t, 1, sim.NFSOptions{V4: v4})
		put(s.disk.FS(), "f", "old")
		var held, own env.File
		s.on(s.b, func(disk env.FS) { held = must(disk.Open("f")) })
		s.on(s.a, func(disk env.FS) {
			own = must(disk.Open("f"))
			put(disk, "temp", "new")
			ok(disk.Rename("temp", "f"))
			equal(t, read(own)+get(disk, "f"), "oldnew")
		})
		s.on(s.b, func(disk env.FS) {
			if v4 {
				equal(t, read(held)+get(disk, "f"), "oldold")
				ok(disk.Revalidate("."))
			} else {
				is(t, errOf(held.ReadAt(make([]byte, 1), 0)), sim.ErrStale)
			}
			equal(t, get(disk, "f"), "new")
		})
	}
}

func TestAClientsPowerCutSparesWhatTheServerHas(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		s := newShare(t, seed, sim.NFSOptions{})
		s.on(s.a, func(disk env.FS) {
			put(disk, "f", "1")
			write(must(disk.Edit("f")), 1, "2")
		})
		s.a.Host().PowerCut()
		return s.sees(s.b, "f")
	}, "1", "12")
}

func TestTheServersPowerCutIsNotHidden(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		s := newShare(t, seed, sim.NFSOptions{ForeignLookup: 1})
		s.on(s.a, func(disk env.FS) {
			f := must(disk.Create("f"))
			s.disk.PowerCut()
			is(t, f.Sync(), sim.ErrStale)
		})
		equal(t, s.sees(s.a, "f"), get(s.disk.FS(), "f"))
		return s.sees(s.a, "f")
	}, "") // the server had committed the name, though not the file's bytes
}

func TestAFullServerShowsAtClose(t *testing.T) {
	s := newShare(t, 1, sim.NFSOptions{})
	s.disk.SetCapacity(1)
	s.on(s.a, func(disk env.FS) {
		f := must(disk.Create("f"))
		write(f, 0, "12")
		is(t, f.Close(), env.ErrNoSpace)
		is(t, errors.Join(disk.Remove("f"), disk.Mkdir("d")), nil)
	})
}

func TestAReaderDoesNotTakeTheWritersError(t *testing.T) {
	s := newShare(t, 1, sim.NFSOptions{})
	s.disk.SetCapacity(1)
	s.on(s.a, func(disk env.FS) {
		writer := must(disk.Create("f"))
		write(writer, 0, "12")
		ok(must(disk.Open("f")).Close())
		is(t, writer.Sync(), env.ErrNoSpace)
	})
}

func TestNFSStalls(t *testing.T) {
	s := newShare(t, 1, sim.NFSOptions{Stall: 1})
	equal(t, s.sees(s.a, "f"), absent)
	between(t, s.Now(), time.Second, 31*time.Second)
	equal(t, s.Stats().Faults["nfs.stall"], 1)
}
