package wal

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// fill appends until the class is refused, and returns how many groups it took and why.
func (r *rig) fill(class Class, size int) (groups int, err error) {
	r.t.Helper()
	for ; groups < 1000; groups++ {
		if err = r.append(Group{Class: class}, size); err != nil {
			break
		}
	}
	is(r.t, err, ErrFull)
	return groups, err
}

func (r *rig) checkBytes() {
	r.t.Helper()
	if counted, used := r.log.Extent().Bytes, r.disk.Used(); counted != used {
		r.t.Fatalf("the log counts %d bytes, and has %d", counted, used)
	}
}

func TestDataStopsAtTheCap(t *testing.T) {
	for _, c := range []struct {
		capBytes, diskBytes, want int64
		advice                    string
	}{
		{10 * segmentBytes, 1 << 30, 10 * segmentBytes, "wal_cap_mb"},
		{0, 25 * segmentBytes, 20 * segmentBytes, "too little space"},
		{4 * segmentBytes, 1 << 30, 4 * segmentBytes, "wal_cap_mb"},
	} {
		r := newRig(t, 1)
		r.options.CapBytes = c.capBytes
		r.disk.SetCapacity(c.diskBytes)
		_, err := r.open().fill(Data, 300)
		if e := r.log.Extent(); e.Bytes != c.want || e.CapBytes != c.want || e.SegmentBytes*minSegments > c.want {
			t.Errorf("got %+v, want %d bytes", e, c.want)
		}
		// The keeper tells clients that nothing was done unless the disk itself refused.
		if !strings.Contains(err.Error(), c.advice) || errors.Is(err, env.ErrNoSpace) {
			t.Errorf("got the error %v", err)
		}
		r.checkBytes()
	}
}

func TestALogDrainsOnAFullDiskAfterARestart(t *testing.T) {
	for _, capBytes := range []int64{0, 1 << 20} {
		r := newRig(t, 1)
		r.options.CapBytes = capBytes
		r.disk.SetCapacity(20 * segmentBytes)
		_, _ = r.open().fill(Data, 300)
		r.disk.SetCapacity(r.disk.Used() - 1)
		for range 3 {
			r.disk.PowerCut()
			_, _ = r.open().fill(Data, 300)
			if moved, _ := r.fill(Moved, 300); moved < 4 {
				t.Fatalf("only %d groups could be moved", moved)
			}
			_, _ = r.fill(Moved, 0)
			r.disk.PowerCut()
			is(t, r.open().trim(0), nil)
			is(t, r.append(Group{Class: Moved, Rotate: true}), nil)
			is(t, r.trim(0), nil)
			if taken, _ := r.fill(Data, 300); taken == 0 {
				t.Fatal("the drained log takes no data")
			}
			r.checkBytes()
		}
	}
}

func TestASteadyLogRecyclesItsFiles(t *testing.T) {
	r := newRig(t, 1).open()
	for i := range 40 {
		if i == 10 {
			failEvery(r.disk, sim.OpCreate, false)
		}
		r.add(1500)
		is(t, r.trim(1), nil)
		r.checkBytes()
	}
	if r.disk.OpenFiles() != 1 {
		t.Errorf("%d files are open", r.disk.OpenFiles())
	}
}

func TestShedGivesBackWhatABurstTook(t *testing.T) {
	r := newRig(t, 1).open()
	for range 30 {
		r.add(1500)
	}
	is(t, r.trim(0), nil)
	for spares := 30; spares >= 0; spares-- {
		all, surplus := filesOf(r.disk), r.log.Extent().Surplus
		if all.count(segmentSuffix) != 1 || all.count(spareSuffix) != max(spares, lastingSpares) || surplus != (spares > lastingSpares) {
			t.Fatalf("got %d segments and %d spares (a surplus: %v), want %d", all.count(segmentSuffix), all.count(spareSuffix), surplus, spares)
		}
		if surplus {
			failEvery(r.disk, sim.OpFree, false)
			is(t, r.log.Shed(), sim.ErrIO) // and it leaves the spare, to be tried again
			r.disk.FailIf(nil)
		}
		is(t, r.log.Shed(), nil)
	}
	r.open().checkBytes()
}

func TestOpenRemovesASpareThatWasNeverAllocated(t *testing.T) {
	r := newRig(t, 1)
	r.disk = files{spareName(1): "", spareName(2): strings.Repeat("x", minSegmentBytes)}.disk()
	if all := filesOf(r.open().disk); len(all) != 1 || all[spareName(2)] == "" {
		t.Errorf("got the files %.4q", all)
	}
	r.add(10)
	r.open().checkBytes()
}

func TestRetriesOfAGroupLargerThanTheDiskDoNotUseItUp(t *testing.T) {
	r := newRig(t, 1)
	r.disk.SetCapacity(20 * segmentBytes)
	r.open().add(10)
	for range 30 {
		is(t, r.append(Group{}, 30*segmentBytes), ErrFull)
	}
	if used := r.disk.Used(); used > 3*segmentBytes {
		t.Errorf("the log has grown to %d bytes", used)
	}
	r.add(1500)
	r.checkBytes()
}

// Open could not finish a group whose end mark alone had found no space.
func TestALogOpensWhereverALargeGroupRanOutOfSpace(t *testing.T) {
	for free := range int64(200) {
		r := newRig(t, 1)
		r.options.CapBytes = 1 << 20
		r.open().add(10)
		r.disk.SetCapacity(r.disk.Used() + free)
		if err := r.append(Group{Class: Moved}, segmentBytes); err != nil {
			is(t, err, ErrFull)
		}
		r.checkBytes()
		r.open()
	}
}

func TestATrimThatIsTriedAgainLosesNoFile(t *testing.T) {
	r := newRig(t, 1)
	r.options.CapBytes = 8 * segmentBytes
	for r.open(); r.log.Extent().Newest < 3; {
		r.add(1500)
	}
	failEvery(r.disk, sim.OpRename, true)
	is(t, r.trim(0), sim.ErrIO)
	r.disk.FailIf(nil)
	// Now that the log is over its cap, Trim no longer wants the spare that it made.
	r.add(10 * segmentBytes)
	is(t, r.trimToHead(), nil)
	r.checkBytes()
}

func TestACheckpointAsLargeAsASegmentDoesNotCostOneForEachGroup(t *testing.T) {
	r := newRig(t, 1).open()
	for range 20 {
		must(r.log.Append(Group{Class: Control, Checkpoint: make([]byte, segmentBytes)}))
	}
	if e := r.log.Extent(); e.Newest != e.Oldest {
		t.Errorf("twenty empty groups take %+v", e)
	}
	r.checkBytes()
}

func TestLargeGroupsInRecycledFilesPassTheCapOnlyOnce(t *testing.T) {
	const capBytes, large = 10 * segmentBytes, 3 * segmentBytes
	r := newRig(t, 1)
	r.options.CapBytes = capBytes
	_, _ = r.open().fill(Data, 300)
	is(t, r.trim(0), nil)
	if taken, _ := r.fill(Data, large); taken < 2 {
		t.Errorf("only %d groups were taken", taken)
	}
	if used := r.disk.Used(); used > capBytes+large+200 {
		t.Errorf("the log has %d bytes under a cap of %d", used, capBytes)
	}
	r.checkBytes()
}

func TestADrainedLogTakesAGroupOfAnySize(t *testing.T) {
	r := newRig(t, 1)
	r.options.CapBytes = 8 * segmentBytes
	r.open()
	for _, segments := range []int{7, 7, 10, 12, 1, 20} {
		r.add(segments * segmentBytes)
		is(t, r.append(Group{Class: Moved, Rotate: true}), nil)
		is(t, r.trim(0), nil)
		r.checkBytes()
	}
}
