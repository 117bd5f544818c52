package store

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/piece"
	"github.com/tidemark-log/tidemark/sim"
)

func put(disk env.FS, k Key, data []byte) error {
	d := newDraft(disk, k, 1)
	if err := d.add(data); err != nil {
		return err
	}
	return d.commit()
}

func newSimDisk(t *testing.T) *sim.Disk {
	d := sim.NewDisk(1)
	if id, err := identify(d.FS(), 7, 0, 9); id != 9 || err != nil {
		t.Fatal(id, err)
	}
	return d
}

func TestASurveyFindsPiecesUnderAnyNamesAndClearsDrafts(t *testing.T) {
	d := newSimDisk(t)
	want := []Key{{"%manifest/0.9.1.2.checkpoint", 1, class.Copy}, {"c/s.1.copy/f.vlen.h5", 3, class.PartOf(4, 5)}, {"lost+found/%/f", 1, class.Copy}}
	for _, k := range want {
		if err := put(d.FS(), k, []byte("x")); err != nil {
			t.Fatal(err)
		}
	}
	_ = newDraft(d.FS(), want[0], 2).add([]byte("half"))
	d.PowerCut()
	got, err := survey(d.FS(), ".")
	if drafts, _ := d.FS().List("%tmp"); err != nil || !slices.Equal(got, want) || len(drafts) > 0 {
		t.Errorf("got %v beside %q, and %v", got, drafts, err)
	}
}

func TestADiskKeepsItsIdAndIsNoOtherClusters(t *testing.T) {
	d, used := newSimDisk(t), sim.NewDisk(1)
	if id, err := identify(d.FS(), 7, 9, 11); id != 9 || err != nil {
		t.Errorf("got %d and %v", id, err)
	}
	_ = used.FS().Mkdir("photos")
	for _, disk := range []*sim.Disk{d, used} {
		if _, err := identify(disk.FS(), 8, 0, 11); !errors.Is(err, errForeign) {
			t.Errorf("got %v", err)
		}
	}
}

func TestDamageIsFoundInTheBlocksThatAreRead(t *testing.T) {
	data := bytes.Repeat([]byte("0123456789"), piece.BlockBytes/4)
	k := Key{"c/s/f", int64(len(data)), class.Copy}
	for _, at := range []int64{piece.BlockBytes + 5, k.Size + sumBytes} { // the second block, and its checksum
		d := newSimDisk(t)
		if err := errors.Join(put(d.FS(), k, data), Verify(d.FS(), k), d.FlipBit(k.File(), 8*at)); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadPiece(d.FS(), k, 2*piece.BlockBytes+3, 9); err != nil || !bytes.Equal(got, data[2*piece.BlockBytes+3:][:9]) {
			t.Errorf("the third block: got %q and %v", got, err)
		}
		if _, err := ReadPiece(d.FS(), k, piece.BlockBytes-1, 2); !errors.Is(err, errCorrupt) {
			t.Errorf("the second block: got %v", err)
		}
	}
}

func TestRightBytesUnderAWrongNameAreDamage(t *testing.T) {
	k := Key{"c/s/f", 16, class.PartOf(4, 0)}
	for _, other := range []Key{{"c/s/g", 16, k.Part}, {k.Path, 16, class.PartOf(4, 1)}, {k.Path, 20, k.Part}} {
		d := newSimDisk(t)
		if err := errors.Join(put(d.FS(), k, []byte("data")), d.FS().Rename(k.File(), other.File())); err != nil {
			t.Fatal(err)
		}
		if err, gone := Verify(d.FS(), other), Verify(d.FS(), k); !errors.Is(err, errCorrupt) || !errors.Is(gone, fs.ErrNotExist) {
			t.Errorf("as %s: got %v and %v", other.File(), err, gone)
		}
	}
}

func TestATransferIsGivenUpOnceItIsOnCourseToTakeTooLong(t *testing.T) {
	for _, c := range []struct {
		percentAt map[int]int64 // by second
		givenUpAt int
	}{
		{map[int]int64{29: 1, 30: 19}, 30},
		{map[int]int64{30: 20, 59: 21, 60: 39}, 60},
		{map[int]int64{30: 20, 60: 40, 90: 60, 120: 80, 140: 99}, 0},
		{map[int]int64{140: 99, 150: 99}, 150},
	} {
		p, givenUpAt := pace{1, 1}, 0
		for second := 1; second <= 150 && givenUpAt == 0; second++ {
			if percent, judged := c.percentAt[second]; judged && p.tooSlow(env.Instant(1).Add(time.Duration(second)*time.Second), percent, 100) {
				givenUpAt = second
			}
		}
		if givenUpAt != c.givenUpAt {
			t.Errorf("%v: given up at second %d", c.percentAt, givenUpAt)
		}
	}
}

func TestAStoreIsOverloadedFromAboveThreeQuartersUntilBelowHalf(t *testing.T) {
	var l load
	var got []bool
	for _, l.busy = range []int{6, 7, 4, 3, 6} {
		l.judge(8)
		got = append(got, l.overloaded)
	}
	if !slices.Equal(got, []bool{false, true, true, false, false}) {
		t.Errorf("got %v", got)
	}
}
