package inplace

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/sim"
)

var fans = Story{"rack", "fans"}

// wall lets the world run until a window has just ended, and returns the time.
func (s *site) wall() (now uint64) {
	s.NewHost("clock").Start("clock", func(p *sim.Process) {
		p.Sleep(window - time.Duration(p.Wall())%window)
		now = uint64(p.Wall())
	})
	ok(s.Run(time.Hour, func() bool { return now != 0 }))
	return now
}

func TestSimProbingFindsWhatAStaleListingHides(t *testing.T) {
	const year = 365 * 24 * time.Hour // so that no listing lapses by chance
	for name, c := range map[string]struct {
		nfs   sim.NFSOptions
		quiet time.Duration // since the story's newest file
		delay time.Duration // from a window's end to its file
	}{
		"the next window":       {sim.NFSOptions{IgnoreRevalidate: true, AcDirMax: year}, 2 * window, 0},
		"after a quiet day":     {sim.NFSOptions{IgnoreRevalidate: true, AcDirMax: year}, 24 * time.Hour, 0},
		"after failed look-ups": {sim.NFSOptions{IgnoreRevalidate: true, AcDirMax: year, LookupPositive: true}, 2 * window, 3 * window},
	} {
		for seed := range uint64(8) {
			for _, probes := range []bool{true, false} {
				t.Run(fmt.Sprint(name, " seed ", seed, " probes ", probes), func(t *testing.T) {
					s := newSite(t, seed)
					if s.nfs = &c.nfs; !probes {
						s.options.Window = 0
					}
					now := s.wall()
					old, fresh := now-uint64(c.quiet), now+second
					s.putFlat(fans, 0, old)
					ok(s.RunFor(time.Second))
					got := s.follow(queryOf("rack", "fans"))
					ok(s.RunFor(window - time.Second + c.delay))
					s.putFlat(fans, 0, fresh)
					s.putFlat(fans, 1, fresh, fresh+1)
					ok(s.RunFor(2 * scanInterval))
					if probes {
						s.same("with probing", *got, labels(old, fresh, fresh+1))
					} else {
						s.same("without probing", *got, labels(old))
					}
					if s.warned(); s.Stats().Faults["nfs.stale-listing"] == 0 {
						t.Error("no listing was stale")
					}
				})
			}
		}
	}
}

// The window is probed many times in vain, which NFS remembers until the directory is opened.
func TestSimFailedProbesDoNotHideAFile(t *testing.T) {
	for seed := range uint64(8) {
		s := newSite(t, seed)
		s.nfs.AcDirMax = 24 * time.Hour
		now := s.wall()
		s.putFlat(fans, 0, now-1)
		s.listing = must(s.fs.List("."))
		got := s.follow(queryOf("rack", "fans"))
		ok(s.RunFor(3 * window))
		s.putFlat(fans, 0, now)
		ok(s.RunFor(scanInterval + time.Second))
		s.same("followed", *got, labels(now-1, now))
		s.warned()
	}
}

func TestAFollowerWaitsForAFileThatIsBeingWritten(t *testing.T) {
	s := newSite(t, 1)
	s.putFlat(fans, 0, 1, 2)
	name, content := flatName(fans, 2, 1), flatContent(fans, 2, 3, 4)
	s.put(name, nil)
	q := queryOf("rack", "fans")
	q.Newest = new(uint64(0))
	var got []string
	var followed *Archive
	s.start(func(a *Archive) { followed = a; drain(a.Follow(q), &got, 0, a.env) })
	ok(s.RunFor(scanInterval + time.Second))
	s.put(name, content[:len(content)/2])
	ok(s.RunFor(scanInterval))
	s.warned()
	ok(s.RunFor(5 * scanInterval))
	if s.warned(name); followed.Faults() != 1 {
		t.Errorf("%d faults, want 1", followed.Faults())
	}
	s.put(name, content)
	ok(s.RunFor(3 * scanInterval))
	if s.same("followed", got, labels(3, 4)); followed.Faults() != 0 {
		t.Error("the file is still counted as a fault")
	}
}

func TestTheStoryIDSplitsDottedNames(t *testing.T) {
	s := newSite(t, 1)
	left, right := Story{"x.y", "z.1"}, Story{"x", "y.z.1"}
	s.putFlat(left, 0, 1)
	s.putFlat(right, 1, 2)
	s.putFlat(left, 0, 40*second)
	s.put("x.y.vlen.h5", nil)
	s.put("x.y.z.1.0.vlen.h5.bak", nil)
	s.read(func(a *Archive) {
		if got := a.Stories(nil); !slices.Equal(got, []Story{right, left}) {
			t.Errorf("the stories are %q", got)
		}
	})
	s.same("x.y", s.replay(queryOf("x.y", "z.1")), labels(1, 40*second))
	s.same("x", s.replay(queryOf("x", "y.z.1")), labels(2))
	s.warned()

	s.put(flatName(left, 0, 2), flatContent(fans, 3))
	s.same("beside a renamed file", s.replay(queryOf("x", "y.z.1")), labels(2))
	s.warned("storyId")
}

func TestRangesAndNewestAgreeWithAModel(t *testing.T) {
	const horizon = 20 * uint64(window)
	for seed := range uint64(10) {
		s := newSite(t, seed)
		s.options.Window = 0
		random, writes := s.Rand(), map[string]uint32{}
		var all []string
		for range 40 {
			story := random.Uint32N(2)
			start, times := event.Window(random.Uint64N(horizon), uint64(window)).Start, []uint64(nil)
			for at := start; len(times) == 0 || at < start+uint64(window); at += (1 + random.Uint64N(3)) * second {
				times, all = append(times, at), append(all, label(at, story))
			}
			which := Story{"c", fmt.Sprint(story)}
			s.putFlat(which, writes[flatName(which, start, 0)], times...)
			writes[flatName(which, start, 0)]++
		}
		slices.Sort(all)
		all = slices.Compact(all)
		for range 12 {
			q := queryOf("c", "0", "1")
			if random.IntN(3) > 0 {
				q.Span.Start = random.Uint64N(horizon/second) * second
				q.Span.End = q.Span.Start + random.Uint64N(horizon/second)*second
			}
			want := slices.DeleteFunc(slices.Clone(all), func(l string) bool { return l < label(q.Span.Start, 0) || l >= label(q.Span.End, 0) })
			if n := random.IntN(1 << random.IntN(11)); random.IntN(3) > 0 {
				q.Newest, want = new(uint64(n)), want[max(len(want)-n, 0):]
			}
			s.same(fmt.Sprintf("seed %d, %+v", seed, q), s.replay(q), want)
		}
		if s.warned(); s.mostOpen != 1 || s.open != 0 {
			t.Errorf("up to %d files were open at once, and %d still are", s.mostOpen, s.open)
		}
	}
}

func TestAFileOutsideItsWindowIsPrintedAndNamed(t *testing.T) {
	s := newSite(t, 1)
	s.put(flatName(fans, 60*second, 0), flatContent(fans, 1, 2))
	s.same("replayed", s.replay(queryOf("rack", "fans")), labels(1, 2))
	s.warned("outside its window")
}
