package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/keeper/wal"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// patientKeepers archive nothing until they are told to, so that events are only in their WALs.
var patientKeepers = []string{"--set", "keeper.acceptance_window_secs=3600"}

// appendEach appends each line as a batch of its own.
func (s *sandbox) appendEach(story, text string) {
	s.t.Helper()
	ctx := s.t.Context()
	acquired, err := s.connect().Acquire(ctx, "c", story)
	check(s.t, err)
	for line := range strings.Lines(text) {
		check(s.t, acquired.Append(ctx, []byte(strings.TrimSuffix(line, "\n"))))
	}
	check(s.t, acquired.Release(ctx))
}

// awaitMark waits until the mark of the WAL in a data directory passes a test. A keeper writes it once a second.
func (s *sandbox) awaitMark(dir string, holds func(*wire.KeeperMark) bool) {
	s.t.Helper()
	disk, err := host.OpenDir(s.path(dir + "/keeper-0"))
	check(s.t, err)
	defer disk.Close()
	eventually(s.t, "the WAL's mark", func() bool {
		_, data, err := wal.ReadMark(disk)
		check(s.t, err)
		mark, err := wire.Unmarshal[wire.KeeperMark](data)
		check(s.t, err)
		return holds(mark)
	})
}

func hasBatches(count uint64) func(*wire.KeeperMark) bool {
	return func(mark *wire.KeeperMark) bool { return mark.Wal.GetLastSeq() >= count }
}

// spoilWAL lets spoil change the segment that has a text, from that text on.
func (s *sandbox) spoilWAL(dir, text string, spoil func(rest []byte)) {
	s.t.Helper()
	for _, path := range s.glob(dir + "/keeper-0/*.wal") {
		data, err := os.ReadFile(path)
		check(s.t, err)
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			spoil(data[at:])
			check(s.t, os.WriteFile(path, data, 0o600))
			return
		}
	}
	s.t.Fatalf("no segment in %s has %q", dir, text)
}

func flipBit(data []byte) { data[0] ^= 1 }

// acceptLoss starts a keeper whose WAL has lost the only copies of some events, and does as it is told.
func (p *plant) acceptLoss(cause, left string) {
	p.t.Helper()
	p.restart(p.keeper)
	replay := p.start("replay", "c", "s", "-o", "raw").exits(exitPartial, "has lost events", cause, "'tidemark keeper accept-loss ")
	sameLines(p.t, "the partial replay", replay.stdout.String(), left)
	p.runAdvice(p.awaitCheck(exitFailed, "has lost events", cause), "keeper accept-loss").exits(exitDone)
	p.wantHealthy("s", left)

	// The same loss is not declared again.
	p.keeper.kill()
	p.restart(p.keeper)
	p.wantHealthy("s", left+"afterwards\n")
}

var smallSegments = []string{"--set", "keeper.wal_cap_mb=8"}

func TestAWALThatHasLostItsNewestSegmentSaysSo(t *testing.T) {
	onEachPlant(t, slices.Concat(patientKeepers, smallSegments), func(p *plant) {
		// A segment has 1 MiB, so each of these lines gets its own.
		padding := strings.Repeat("x", 600<<10) + "\n"
		p.appendEach("s", "first"+padding+"second"+padding)
		p.awaitMark(p.keeperDir, hasBatches(2))
		p.keeper.kill()
		check(p.t, os.Remove(slices.Max(p.glob(p.keeperDir+"/keeper-0/*.wal"))))
		p.acceptLoss("its WAL ends at batch 1, and had got to 2", "first"+padding)
	})
}

func TestAWALWhoseLastSectorIsBlankSaysSo(t *testing.T) {
	onEachPlant(t, slices.Concat(patientKeepers, smallSegments), func(p *plant) {
		p.appendEach("s", numberedLines(0, 10))
		p.awaitMark(p.keeperDir, hasBatches(10))
		p.keeper.kill()
		p.spoilWAL(p.keeperDir, "line 0000007", func(rest []byte) { clear(rest[:4096]) })
		p.acceptLoss("its WAL ends at batch 7, and had got to 10", numberedLines(0, 7))
	})
}

func TestAWALThatIsPutBackSaysSo(t *testing.T) {
	onEachPlant(t, slices.Concat(patientKeepers, smallSegments), func(p *plant) {
		p.appendLines("s", "before\n")
		p.keeper.stop()
		putBack := p.snapshot(p.keeperDir + "/keeper-0")
		p.restart(p.keeper)
		p.appendLines("s", "lost\n")
		p.keeper.kill()
		putBack()
		p.acceptLoss("its WAL is an earlier copy", "before\n")
	})
}

func TestDamageInAWALCostsOnlyWhatItHits(t *testing.T) {
	onEachPlant(t, slices.Concat(patientKeepers, smallSegments), func(p *plant) {
		p.appendEach("s", "archived\n")
		p.run("flush")
		p.appendEach("s", "held\n")
		p.awaitMark(p.keeperDir, hasBatches(2))
		p.keeper.kill()
		p.spoilWAL(p.keeperDir, "archived", flipBit)
		p.restart(p.keeper)
		p.keeper.awaits(&p.keeper.stderr, "the WAL is damaged where it has nothing that the archive lacks; have its disk checked")
		p.wantHealthy("s", "archived\nheld\n")

		p.appendEach("s", "one\nunlucky\nthree\n")
		p.keeper.kill()
		p.spoilWAL(p.keeperDir, "unlucky", flipBit)
		p.acceptLoss(".wal is damaged from byte", "archived\nheld\nafterwards\none\nthree\n")
	})
}

// startKeepers starts a cluster of daemons that keeps two copies.
func (s *sandbox) startKeepers(count int, settings ...string) (keepers []*running) {
	s.t.Helper()
	s.server = s.daemon("visor").addr
	keepers = append(keepers, s.members(settings...))
	for len(keepers) < count {
		keepers = append(keepers, s.daemon(fmt.Sprint("keeper-", len(keepers)+1), append(settings, "--join", s.server)...))
	}
	return keepers
}

func TestWhatAWALHasLostIsMadeGoodByTheOtherCopy(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	k := s.startKeepers(2, slices.Concat(patientKeepers, smallSegments)...)[0]
	s.appendEach("s", numberedLines(0, 3))
	s.awaitMark("keeper", hasBatches(3))
	k.kill()
	for _, path := range s.glob("keeper/keeper-0/*.wal") {
		check(t, os.Remove(path))
	}
	s.restart(k)
	k.awaits(&k.stderr, "the WAL has lost acknowledged events; 'tidemark status' shows whether other keepers have copies")
	s.wantLines("s", numberedLines(0, 3))
	s.wantHealthy("s", numberedLines(0, 3))
}

func TestKeepersThatHaveStoppedCleanlyAreNotMissed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	keepers := s.startKeepers(3, slices.Concat(noVisibilityDelay, smallSegments)...)
	want := ""
	for _, k := range keepers { // which gives each a seat in the story
		k.stop()
		s.appendLines("s", "line\n")
		want += "line\n"
		s.restart(k)
	}
	for _, k := range keepers[:2] {
		k.stop()
	}
	s.wantComplete("s", want)
	s.run("backup", "backup")

	s.awaitCheck(exitFailed, "does not answer", "start it on its own directory")
	s.restart(keepers[:2]...)
	s.wantHealthy("s", want)

	// One that has started again is missed again.
	for _, k := range keepers {
		k.kill()
	}
	s.start("replay", "c", "s").exits(exitPartial, "is missing")
}
