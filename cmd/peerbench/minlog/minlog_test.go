package minlog

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func frameOf(event []byte, count int) []byte {
	return AppendFrame(nil, count, len(event), func(dst []byte) []byte { return append(dst, event...) })
}

func TestFramesAreReadWholeOrRefused(t *testing.T) {
	small, large := []byte("small"), bytes.Repeat([]byte("large"), 100_000)
	frames := slices.Concat(frameOf(small, 2), frameOf(large, 1), frameOf(small, 1))
	var got [][]byte
	keep := func(event []byte) error {
		got = append(got, bytes.Clone(event))
		return nil
	}
	err := ReadEvents(iotest.HalfReader(bytes.NewReader(frames)), keep)
	if err != nil || !slices.EqualFunc(got, [][]byte{small, small, large, small}, bytes.Equal) {
		t.Errorf("got %d events and %v", len(got), err)
	}
	if err := ReadEvents(bytes.NewReader(frames[:len(frames)-1]), keep); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("cut short: %v", err)
	}
	frames[len(frames)/2] ^= 1
	if err := ReadEvents(bytes.NewReader(frames), keep); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("damaged: %v", err)
	}
}

// A pipe takes writes and refuses syncs, so a commit to one fails only if it syncs.
func TestACommitWaitsForItsSync(t *testing.T) {
	for _, size := range []int{1, gatherBytes} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		l := &log{files: []*os.File{w}}
		l.changed.L = &l.mu
		if err := l.commit(make([]byte, size)); err == nil || l.written != size {
			t.Errorf("%d of %d bytes were written, and the commit returned %v", l.written, size, err)
		}
		if err := errors.Join(r.Close(), w.Close()); err != nil {
			t.Error(err)
		}
	}
}
