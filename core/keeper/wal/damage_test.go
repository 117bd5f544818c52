package wal

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// threeSegments returns a log with three short groups in each, and where they end.
func threeSegments(t tester) (r *rig, ends []int) {
	r = newRig(t, 1).open()
	for range 3 {
		is(t, r.append(Group{Rotate: true, Checkpoint: []byte("checkpoint")}, 5), nil)
		r.add(3, 4)
		r.add(6)
		ends = append(ends, int(r.log.active.end))
	}
	return r, ends
}

func lastGroupAt(r *rig) int {
	return int(r.promised[len(r.promised)-1].at.Offset) - recordOverhead - groupHeaderBytes
}

func flipped(data string, at int, bit uint) string {
	changed := []byte(data)
	changed[at] ^= 1 << bit
	return string(changed)
}

func refused(t tester, all files, want error) error {
	t.Helper()
	disk := all.disk()
	_, _, err := Open(disk.FaultyFS(), Options{SegmentBytes: segmentBytes}, &shown{})
	is(t, err, want)
	if !maps.Equal(filesOf(disk), all) || disk.OpenFiles() != 0 {
		t.Fatalf("the files have changed, or are still open")
	}
	return err
}

func TestLastGroupCutAtEveryByte(t *testing.T) {
	r, ends := threeSegments(t)
	all, name, start, end := filesOf(r.disk), r.newest(), lastGroupAt(r), ends[2]
	garbage := make([]byte, segmentBytes)
	must(rand.NewChaCha8([32]byte{}).Read(garbage))
	for kind, filler := range map[string]string{
		"nothing": "", "zeros": string(make([]byte, segmentBytes)), "garbage": string(garbage), "another segment": all[segmentName(1)],
	} {
		for cut := start; cut < end+endMarkBytes; cut++ {
			data := all[name][:cut] + filler[min(cut, len(filler)):]
			torn := r.fork(all.with(name, data))
			torn.t = named{t, fmt.Sprintf("%s from byte %d", kind, cut)}
			wantEnd := end
			if !strings.HasPrefix(data, all[name][:end]) {
				torn.promised, wantEnd = torn.promised[:len(torn.promised)-1], start
			}
			if want := fmt.Sprintf("%s at byte %d", name, wantEnd); torn.open().torn != want {
				torn.t.Fatalf("got the warning %q, want %q", torn.torn, want)
			}
			if torn.open().torn != "" {
				torn.t.Fatalf("the warning is repeated")
			}
			torn.add(1)
			torn.disk.PowerCut()
			torn.open()
		}
	}
}

// survives opens damaged files, which must cost just the records that lost picks, and
// be reported with the file's name. The log must then go on, across a restart.
func survives(t tester, r *rig, all files, name string, lost func(Location) bool) {
	t.Helper()
	r = r.fork(all)
	r.t, r.damaged = t, true
	r.promised = slices.DeleteFunc(r.promised, func(e entry) bool { return lost(e.at) })
	first := r.open().damage
	if !strings.Contains(strings.Join(first, "\n"), name) {
		t.Fatalf("the damage %q does not name %s", first, name)
	}
	if second := r.open().damage; !slices.Equal(first, second) {
		t.Fatalf("the damage was %q, and is then %q", first, second)
	}
	r.add(7)
	r.disk.PowerCut()
	is(t, r.open().trim(0), nil)
	is(t, r.append(Group{Rotate: true}, 1), nil)
	is(t, r.trim(0), nil)
	if left := r.open().damage; len(left) > 0 {
		t.Fatalf("the damage %q outlasts its segment", left)
	}
}

// groupOf returns the bytes of the group that has a record, in a log from threeSegments.
func groupOf(r *rig, at Location) stretch {
	s := must(readSegment(r.disk.FS(), at.Segment, nil))
	return s.groups[slices.IndexFunc(s.groups, func(g stretch) bool { return int64(at.Offset) < g.to })]
}

func TestAFlippedBitCostsOnlyItsGroup(t *testing.T) {
	r, ends := threeSegments(t)
	all := filesOf(r.disk)
	ends[2] = lastGroupAt(r)
	for i, end := range ends {
		number := uint64(i + 1)
		name := segmentName(number)
		for at := range end {
			t, changed := named{t, fmt.Sprintf("byte %d of %s", at, name)}, all.with(name, flipped(all[name], at, uint(at%8)))
			if at >= 8 && at < 12 { // the version has risen
				_ = refused(t, changed, ErrNewer)
				continue
			}
			survives(t, r, changed, name, func(record Location) bool {
				group := groupOf(r, record)
				return record.Segment == number && group.from <= int64(at) && int64(at) < group.to
			})
		}
	}
}

func TestALostWriteCostsOnlyItsGroup(t *testing.T) {
	r := newRig(t, 1).open()
	r.add(10)
	name := r.newest()
	before := filesOf(r.disk)[name]
	r.add(10)
	r.add(10)
	all, at := filesOf(r.disk), lastGroupAt(r)
	survives(t, r, all.with(name, before[:at]+all[name][at:]), name, func(record Location) bool { return record == r.promised[1].at })
}

func TestDamageBeforeATornGroupIsNotTakenForTheTear(t *testing.T) {
	r, ends := threeSegments(t)
	all, name, last := filesOf(r.disk), r.newest(), lastGroupAt(r)
	changed := flipped(flipped(all[name], last-1, 0), ends[2]-1, 0)
	survives(t, r, all.with(name, changed), name, func(record Location) bool {
		return record.Segment == 3 && groupOf(r, record).to >= int64(last)
	})
}

func TestAClosedSegmentCutShortCostsWhatIsGone(t *testing.T) {
	r, ends := threeSegments(t)
	all, name := filesOf(r.disk), segmentName(2)
	for size := range ends[1] {
		survives(named{t, fmt.Sprint(size, " bytes")}, r, all.with(name, all[name][:size]), name, func(record Location) bool {
			return record.Segment == 2 && groupOf(r, record).to > int64(size)
		})
	}
}

func TestAMissingOrMisplacedSegmentCostsItsRecords(t *testing.T) {
	r, _ := threeSegments(t)
	for _, number := range []uint64{1, 2} {
		all, name := filesOf(r.disk), segmentName(number)
		lost := func(record Location) bool { return record.Segment == number }
		survives(t, r, all.with(name, all[r.newest()]), name, lost)
		delete(all, name)
		survives(t, r, all, name+" is missing", lost)
	}
}

func TestAStraySegmentIsRefused(t *testing.T) {
	r, _ := threeSegments(t)
	_ = refused(t, filesOf(r.disk).with(segmentName(1<<40), "stray"), ErrDamaged)
}

func TestANewerVersionIsRefusedAndUntouched(t *testing.T) {
	r, _ := threeSegments(t)
	// Any other Open would remove so short a spare.
	all := filesOf(r.disk).with(spareName(7), "short")
	for number := range uint64(3) {
		newer := magic + "\x03\x00\x00\x00" + strings.Repeat("a layout to come ", 9)
		err := refused(t, all.with(segmentName(number+1), newer), ErrNewer)
		if errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "version 3") {
			t.Errorf("got %v", err)
		}
	}
}

// The groups are all of one size, so each lies just where one of an earlier life did.
func TestARecycledSegmentRevivesNothing(t *testing.T) {
	r := newRig(t, 1).open()
	r.records = 1000
	for r.log.Extent().Newest < 8 {
		r.add(100)
		is(t, r.trimToHead(), nil)
		r.head = r.log.Extent().Newest
	}
	for range 5 {
		all, name, end := filesOf(r.disk), r.newest(), r.log.active.end
		if !strings.Contains(all[name][end:], strings.Repeat(all[name][end+100:end+101], 20)) || all[name][end+100] == 0 {
			t.Fatal("the segment has not had an earlier life")
		}
		r.add(100)
		written := r.log.active.end
		// The group got there without its end mark, and then the old ones follow on exactly.
		torn := r.fork(filesOf(r.disk).with(name, filesOf(r.disk)[name][:written]+all[name][written:]))
		if torn.open().torn == "" {
			t.Error("got no warning")
		}
	}
}

func TestAPayloadDoesNotPassForAGroup(t *testing.T) {
	r, _ := threeSegments(t)
	all, name, start := filesOf(r.disk), r.newest(), r.log.active.end
	must(r.log.Append(Group{Head: 1, Records: []Record{{Body: []byte(all[name][:start])}}}))
	written := filesOf(r.disk)[name]
	if torn := r.fork(all.with(name, flipped(written, int(start), 0))); torn.open().torn == "" {
		t.Error("got no warning")
	}
}

// misreading spoils one byte of the first reads of a file, and fails the next.
type misreading struct {
	env.FS
	at            int
	wrong, failed int
}

type misreadFile struct {
	env.File
	disk *misreading
}

func (m *misreading) Open(name string) (env.File, error) {
	f, err := m.FS.Open(name)
	return misreadFile{f, m}, err
}

func (f misreadFile) ReadAt(dst []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(dst, offset)
	if m := f.disk; m.wrong > 0 {
		m.wrong--
		dst[m.at] ^= 1
	} else if m.failed > 0 {
		m.failed--
		return 0, sim.ErrIO
	}
	return n, err
}

func TestAMisreadDoesNotPassForATornGroup(t *testing.T) {
	for wrong := 1; wrong < agreeingReads; wrong++ {
		for failed := range 2 * readTries {
			r := newRig(named{t, fmt.Sprintf("%d wrong reads and %d failed", wrong, failed)}, 1).open()
			r.add(10)
			r.add(10)
			disk := &misreading{r.disk.FS(), int(r.promised[1].at.Offset), wrong, failed}
			if _, _, err := Open(disk, r.options, &shown{}); failed == 0 {
				is(r.t, err, nil)
			}
			r.open()
		}
	}
}

func TestALogThatHasLostEveryGroupSinceItsLastTrimIsDamaged(t *testing.T) {
	r, _ := threeSegments(t)
	name := r.newest()
	is(t, r.trim(0), nil)
	all := filesOf(r.disk)
	if all.count(segmentSuffix) != 1 {
		t.Fatalf("only the newest segment should be left, and there are %d", all.count(segmentSuffix))
	}
	var seen shown
	_, _, err := Open(all.with(name, all[name][:r.log.active.header.size()+1]).disk().FaultyFS(), Options{SegmentBytes: segmentBytes}, &seen)
	if is(t, err, nil); len(seen.damage) != 1 {
		t.Errorf("want the trimmed segment to be missed, got %q", seen.damage)
	}
}
