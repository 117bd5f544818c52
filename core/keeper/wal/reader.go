package wal

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
)

// Reader reads records back, beside the Log and sharing nothing with it. What
// it returns is unchecked: the segment may have been trimmed and recycled.
type Reader struct {
	fs      env.FS
	maxOpen int
	open    []openSegment // by number
}

type openSegment struct {
	env.File
	number uint64
}

// NewReader returns a reader of the log in the root of disk, which keeps up to maxOpen segments open.
func NewReader(disk env.FS, maxOpen int) *Reader { return &Reader{fs: disk, maxOpen: maxOpen} }

// ReadAt fills dst from the given offset of a segment.
func (r *Reader) ReadAt(dst []byte, segment uint64, offset uint32) error {
	handle, err := r.handle(segment)
	if err != nil {
		return err
	}
	if n, err := handle.ReadAt(dst, int64(offset)); n < len(dst) {
		if n > 0 && err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		return fmt.Errorf("reading %s: %w", segmentName(segment), err)
	}
	return nil
}

// handle closes the newest segment if it must. Each story reads from old to new, so any
// rule that kept the latest used would never have the next one open.
func (r *Reader) handle(segment uint64) (env.File, error) {
	i, found := r.find(segment)
	if found {
		return r.open[i], nil
	}
	if last := len(r.open) - 1; len(r.open) == r.maxOpen {
		_ = r.open[last].Close() // nothing was written
		r.open, i = r.open[:last], min(i, last)
	}
	handle, err := r.fs.Open(segmentName(segment))
	if err == nil {
		r.open = slices.Insert(r.open, i, openSegment{handle, segment})
	}
	return handle, err
}

func (r *Reader) find(segment uint64) (int, bool) {
	return slices.BinarySearchFunc(r.open, segment, func(s openSegment, n uint64) int { return cmp.Compare(s.number, n) })
}

// HasBefore reports whether a segment before the given one is open.
func (r *Reader) HasBefore(segment uint64) bool { return len(r.open) > 0 && r.open[0].number < segment }

// CloseBefore closes the segments before the given one, whose disk space would otherwise stay taken.
func (r *Reader) CloseBefore(segment uint64) {
	end, _ := r.find(segment)
	for _, s := range r.open[:end] {
		_ = s.Close() // nothing was written
	}
	r.open = slices.Delete(r.open, 0, end)
}

// Close closes all segments. The reader can still be used.
func (r *Reader) Close() { r.CloseBefore(math.MaxUint64) }

// Damaged returns the error for a record that does not read back as it was written.
func Damaged(at Location) error {
	return fmt.Errorf("%w: the record in %s at byte %d has changed", ErrDamaged, segmentName(at.Segment), at.Offset)
}
