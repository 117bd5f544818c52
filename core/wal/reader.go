package wal

import (
	"fmt"
	"io"

	"github.com/tidemark-log/tidemark/core/env"
)

// Reader reads records back, beside the Log and sharing nothing with it. What
// it returns is unchecked: the segment may have been trimmed and recycled.
type Reader struct {
	fs      env.FS
	segment uint64
	handle  env.File
}

// NewReader returns a reader of the log in the root of disk.
func NewReader(disk env.FS) *Reader { return &Reader{fs: disk} }

// ReadAt fills dst from the given offset of a segment.
func (r *Reader) ReadAt(dst []byte, segment uint64, offset uint32) error {
	if r.handle == nil || r.segment != segment {
		r.Close()
		handle, err := r.fs.Open(segmentName(segment))
		if err != nil {
			return err
		}
		r.segment, r.handle = segment, handle
	}
	if n, err := r.handle.ReadAt(dst, int64(offset)); n < len(dst) {
		if n > 0 && err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		return fmt.Errorf("reading %s: %w", segmentName(segment), err)
	}
	return nil
}

// Close closes the file that was read last. The reader can still be used.
func (r *Reader) Close() {
	if r.handle != nil {
		_ = r.handle.Close() // nothing was written
		r.handle = nil
	}
}

// Damaged returns the error for a record that does not read back as it was written.
func Damaged(at Location) error {
	return fmt.Errorf("%w: the record in %s at byte %d has changed", ErrDamaged, segmentName(at.Segment), at.Offset)
}
