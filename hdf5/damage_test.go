package hdf5_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

func isAboutContents(err error) bool {
	return errors.Is(err, hdf5.ErrDamaged) != errors.Is(err, hdf5.ErrUnsupported)
}

func wantError(t tb, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !isAboutContents(err) || !strings.Contains(err.Error(), words) {
		t.Fatalf("error %q, want %q with %q", err, kind, words)
	}
}

// checkDamageIsFound demands that whatever is read of a damaged file is right,
// and that reading all of it finds the damage.
func checkDamageIsFound(t tb, file []byte, rows []hdf5.Row) {
	f, err := tryOpen(file)
	if err != nil {
		wantError(t, err, hdf5.ErrDamaged, "")
		return
	}
	if !f.Checksummed() || f.Len() != int64(len(rows)) {
		t.Fatalf("Checksummed = %t, Len = %d", f.Checksummed(), f.Len())
	}
	wantError(t, f.Verify(), hdf5.ErrDamaged, "fail their checksum")
	rightOrDamaged := func(what string, right bool, err error) {
		if err == nil && !right || err != nil && !errors.Is(err, hdf5.ErrDamaged) {
			t.Fatalf("%s is wrong, with error %v", what, err)
		}
	}
	for _, from := range []int{0, len(rows) - 2} {
		for _, bufferBytes := range []int{4 << 10, 64 << 10} {
			got, err := testtools.ScanRows(f.Scan(int64(from), f.Len(), bufferBytes))
			rightOrDamaged("the number of rows", len(got) == len(rows)-from, err)
			wantRows(t, "before the damage", got, rows[from:from+len(got)])
		}

		time, err := f.Time(int64(from))
		rightOrDamaged("Time", time == rows[from].Time, err)
		row, err := f.Search(rows[from].Time)
		rightOrDamaged("Search", row == int64(from), err)
	}
}

// flip is a test that says which bit it failed at.
type flip struct {
	*testing.T
	bit int
}

func (f flip) Fatalf(format string, args ...any) {
	f.Helper()
	f.T.Fatalf("bit %d of byte %d: "+format, append([]any{f.bit % 8, f.bit / 8}, args...)...)
}

func eachFlip(t *testing.T, file []byte, stride int, check func(tb)) {
	for bit := 0; bit < 8*len(file); bit += stride {
		file[bit/8] ^= 1 << (bit % 8)
		check(flip{t, bit})
		file[bit/8] ^= 1 << (bit % 8)
	}
}

func TestFlippedBits(t *testing.T) {
	for name, c := range map[string]struct {
		rows   []hdf5.Row
		stride int
	}{
		"every bit of a file that is read at once": {sized(slices.Repeat([]int{0, 5, 200}, 5)...), 1},
		"some bits of one that is read in pieces":  {sized(append(slices.Repeat([]int{90}, 60), 66_000, 7)...), 211},
	} {
		t.Run(name, func(t *testing.T) {
			file := encode(t, slices.Values(c.rows))
			eachFlip(t, file, c.stride, func(t tb) { checkDamageIsFound(t, file, c.rows) })
		})
	}
}

func TestEveryTruncation(t *testing.T) {
	ours := encode(t, slices.Values(sized(5, 0, 9000)))
	for _, file := range [][]byte{ours, unchecked(ours)} {
		for n := range len(file) {
			if _, err := tryOpen(file[:n]); !errors.Is(err, hdf5.ErrDamaged) {
				t.Fatalf("%d of %d bytes: error %v", n, len(file), err)
			}
		}
	}
}

func TestDamageCostsOnlyNearbyRows(t *testing.T) {
	rows := sized(slices.Repeat([]int{1000}, 300)...)
	file := encode(t, slices.Values(rows))
	file[bytes.Index(file, rows[100].Payload)+500] ^= 1
	f := open(t, file)

	s := f.Scan(0, f.Len(), 1<<20)
	got, err := testtools.ScanRows(s)
	wantError(t, err, hdf5.ErrDamaged, "payload of row ")
	if len(got) < 99 { // a neighbour may share the block
		t.Errorf("only %d rows came before the error", len(got))
	}
	if _, again := s.Next(); again != err {
		t.Errorf("the error gave way to %v", again)
	}
	got, err = testtools.ScanRows(f.Scan(128, f.Len(), 1<<20))
	must(t, err)
	wantRows(t, "from the next collection on", got, rows[128:])
}

func TestLaterChecksumFormatIsRefused(t *testing.T) {
	_, err := tryOpen(replaced(encode(t, uniform(1, 1)), "crc32c_v1", "crc32c_v2"))
	wantError(t, err, hdf5.ErrUnsupported, "tidemark_crc32c_v2")
}

func TestUncheckedFileThatContradictsItself(t *testing.T) {
	const ref, collection, object = 512 + 32, 512 + 48, 512 + 48 + 16
	for _, c := range []struct {
		at    int
		value uint32
		words string
	}{
		{ref, 1 << 30, "has 9 bytes, not 1073741824"},
		{ref + 4, 100, "no heap collection at 100"},
		{ref + 8, 1 << 31, "lies outside the file"},
		{ref + 12, 0, "has no object 0"},
		{ref + 12, 2, "has no object 2"},
		{collection + 8, 0, "claims 0 bytes"},
		{collection + 8, 1 << 30, "claims 1073741824 bytes"},
		{object + 12, 1 << 31, "overruns"},
	} {
		file := unchecked(encode(t, uniform(1, 9)))
		binary.LittleEndian.PutUint32(file[c.at:], c.value)
		if got := allocatedBytes(func() { wantError(t, open(t, file).Verify(), hdf5.ErrDamaged, c.words) }); got > 1<<20 {
			t.Errorf("%q allocated %d bytes", c.words, got)
		}
	}
}

func TestHeaderThatContinuesForEver(t *testing.T) {
	file := unchecked(encode(t, uniform(0, 0)))
	le, chunk := binary.LittleEndian, uint64(len(file))
	continuation := le.AppendUint64(le.AppendUint64([]byte{16, 16, 0, 0}, chunk), 28)
	for _, prefix := range []string{"OCHK", "OHDR\x02\x00\x14"} {
		b := append([]byte(prefix), continuation...)
		file = le.AppendUint32(append(file, b...), hdf5.Lookup3(b))
	}
	le.PutUint64(file[36:], chunk+28) // the root group
	_, err := tryOpen(reseal(file))
	wantError(t, err, hdf5.ErrDamaged, "continues beyond")
}

func TestObjectsInAnyOrder(t *testing.T) {
	const rowBytes, objectBytes, objects = 48, 24, 512 + 3*48 + 16
	rows := sized(8, 8, 8)
	file := unchecked(encode(t, slices.Values(rows)))
	for i, index := range []byte{3, 1, 2} {
		file[objects+i*objectBytes] = index
		file[512+i*rowBytes+44] = index
	}
	wantRows(t, "renumbered", scanAll(t, open(t, file), 0), rows)

	file[512+2*rowBytes+44], rows[2].Payload = 1, rows[1].Payload
	wantRows(t, "sharing an object", scanAll(t, open(t, file), 0), rows)
}

// checkAnyBytes demands of any input that it is read whole or refused with a reason.
func checkAnyBytes(t tb, file []byte) {
	f, err := tryOpen(file)
	errs := []error{err}
	if err == nil {
		_, searchErr := f.Search(15)
		count, scanErr := drain(f.Scan(0, f.Len(), 2<<10))
		if scanErr == nil && count != f.Len() {
			t.Fatalf("scanned %d rows of %d", count, f.Len())
		}
		errs = append(errs, searchErr, scanErr, f.Verify())
	}
	for _, err := range errs {
		if err != nil && !isAboutContents(err) {
			t.Fatalf("error %v is neither damage nor a lack of support", err)
		}
	}
}

func TestFlipsBehindGoodChecksums(t *testing.T) {
	ours := encode(t, slices.Values(sized(5, 0, 20)))
	for _, file := range [][]byte{ours, unchecked(ours)} {
		eachFlip(t, file[:800], 1, func(t tb) { checkAnyBytes(t, reseal(bytes.Clone(file))) })
	}
}

func FuzzRead(f *testing.F) {
	for _, rows := range [][]hdf5.Row{nil, sized(0, 0), sized(5, 0, 20), sized(4000, 5000)} {
		file := encode(f, slices.Values(rows))
		f.Add(file)
		f.Add(unchecked(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		checkAnyBytes(t, file)
		checkAnyBytes(t, reseal(bytes.Clone(file)))
	})
}
