package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
)

// Visitor is shown what a log holds, oldest first. The bytes are valid during
// the call only. An error is taken for damage.
type Visitor interface {
	Checkpoint(data []byte) error
	Record(at Location, data []byte) error
}

const (
	// maxSegmentBytes bounds what is written to a segment, and so the memory
	// that reading one takes.
	maxSegmentBytes = 256 << 20
	// readTries is how often a segment that looks wrong is read, since a read
	// can go wrong by itself.
	readTries = 4
)

// Open reads the log in the root of disk, which may be empty, and returns when
// all that v was shown is durable. If it dropped a last group that was never
// synced, torn says where.
func Open(disk env.FS, o Options, v Visitor) (l *Log, torn string, err error) {
	l = &Log{fs: disk, options: o, random: rand.New(rand.NewPCG(o.Seed[0], o.Seed[1]))}
	names, err := disk.List(".")
	if err != nil {
		return nil, "", err
	}
	newest, err := l.readSegments(names, v)
	if err != nil {
		return nil, "", err
	}
	if newest != nil {
		if err := l.resume(newest); err != nil {
			return nil, "", err
		}
		if !newest.marked {
			torn = fmt.Sprintf("%s at byte %d", newest.name, newest.end())
		}
	}
	if err := errors.Join(disk.SyncDir("."), l.adoptSpares(names), l.measureCap()); err != nil {
		if l.active != nil {
			_ = l.active.handle.Close() // all that was written is synced
		}
		return nil, "", err
	}
	return l, torn, nil
}

// readSegments shows v every segment, and returns the newest.
func (l *Log) readSegments(names []string, v Visitor) (*scan, error) {
	// A segment ends where the next one's header says, so two are read at a time.
	var previous *scan
	var buf []byte
	for _, name := range names {
		number, ok := segmentNumber(name)
		if !ok {
			continue
		}
		s, err := readSegment(l.fs, number, buf)
		if err != nil {
			return nil, err
		}
		if previous != nil {
			if err := errors.Join(previous.endAt(s), previous.show(v)); err != nil {
				return nil, err
			}
			l.closed, l.head, buf = append(l.closed, previous.file), cmp.Or(previous.head(), l.head), previous.data
		}
		previous = s
	}
	if previous == nil {
		return nil, nil
	}
	l.head = cmp.Or(previous.head(), l.head)
	if oldest := previous.number - uint64(len(l.closed)); l.head != 0 && l.head < oldest {
		return nil, fmt.Errorf("%w: %s is missing", ErrDamaged, segmentName(oldest-1))
	}
	if previous.groupAfter(previous.data, previous.end()) {
		return nil, previous.damagedAt(previous.end())
	}
	return previous, previous.show(v)
}

// resume makes the newest segment active. Its last group may have been left
// unsynced by a crash, or dropped by a failed sync and yet be readable, so it
// is written again.
func (l *Log) resume(s *scan) error {
	handle, err := l.fs.Edit(s.name)
	if err != nil {
		return err
	}
	from := s.bounds[max(len(s.bounds)-2, 0)]
	if err := writeSynced(handle, s.appendEndMark(s.data[from:s.end()]), from); err != nil {
		return errors.Join(err, handle.Close())
	}
	l.active = &segment{file: s.file, header: s.header, handle: handle, end: s.end()}
	return nil
}

// adoptSpares takes over the spare files. One that a crash left half allocated
// is only a shorter segment, unless it is too short to be of use.
func (l *Log) adoptSpares(names []string) error {
	for _, name := range names {
		if !strings.HasSuffix(name, spareSuffix) {
			continue
		}
		handle, err := l.fs.Open(name)
		if err != nil {
			return err
		}
		size, err := handle.Size()
		if err = errors.Join(err, handle.Close()); err != nil {
			return err
		}
		if size >= minSegmentBytes {
			l.spares = append(l.spares, file{name, size})
		} else if err := l.fs.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

// scan is a segment as it was read.
type scan struct {
	file
	header
	data   []byte
	bounds []int64 // where each whole group starts, and the last one ends
	marked bool    // the end mark follows them
}

// readSegment returns the best of several readings, if the first is not clean.
// A try that fails is no reading, or one misread could cost an acknowledged group.
func readSegment(disk env.FS, number uint64, buf []byte) (best *scan, err error) {
	for readings, failures := 0, 0; readings < readTries; {
		s, err := scanSegment(disk, number, buf)
		if err != nil {
			if failures++; failures == readTries {
				return nil, err
			}
			continue
		}
		if s.marked {
			return s, nil
		}
		if readings++; best == nil || s.end() > best.end() {
			best, buf = s, nil
		}
	}
	return best, nil
}

func scanSegment(disk env.FS, number uint64, buf []byte) (*scan, error) {
	s := &scan{file: file{name: segmentName(number)}}
	handle, err := disk.Open(s.name)
	if err != nil {
		return nil, err
	}
	if s.file.size, err = handle.Size(); err == nil {
		size := min(s.file.size, maxSegmentBytes)
		s.data = slices.Grow(buf[:0], int(size))[:size]
		_, err = io.ReadFull(io.NewSectionReader(handle, 0, size), s.data)
	}
	if err = errors.Join(err, handle.Close()); err != nil {
		return nil, err
	}
	if s.header, err = parseHeader(s.data, number); err != nil {
		return nil, err
	}
	s.bounds = []int64{s.header.size()}
	for group := s.groupAt(s.data, s.end()); group != nil; group = s.groupAt(s.data, s.end()) {
		s.bounds = append(s.bounds, s.end()+int64(len(group)))
	}
	rest := s.data[s.end():]
	s.marked = len(rest) >= endMarkBytes && le.Uint64(rest) == ^s.salt
	return s, nil
}

func (s *scan) end() int64 { return s.bounds[len(s.bounds)-1] }

// head returns the head that the last group names, or 0.
func (s *scan) head() uint64 {
	if len(s.bounds) < 2 {
		return 0
	}
	return le.Uint64(s.data[s.bounds[len(s.bounds)-2]+24:])
}

// endAt checks the segment against the one after it, and drops a group that
// was given up as failed.
func (s *scan) endAt(next *scan) error {
	if next.number != s.number+1 {
		return fmt.Errorf("%w: %s is missing", ErrDamaged, segmentName(s.number+1))
	}
	i, found := slices.BinarySearch(s.bounds, next.previousEnd)
	if !found {
		return s.damagedAt(s.end())
	}
	s.bounds = s.bounds[:i+1]
	return nil
}

func (s *scan) damagedAt(offset int64) error {
	return fmt.Errorf("%w: %s cannot be read at byte %d, which had been synced", ErrDamaged, s.name, offset)
}

func (s *scan) show(v Visitor) error {
	if err := v.Checkpoint(s.checkpoint); err != nil {
		return fmt.Errorf("%w: the checkpoint in %s: %w", ErrDamaged, s.name, err)
	}
	for i, end := range s.bounds[1:] {
		for at := s.bounds[i] + groupHeaderBytes; at < end; {
			if end-at < recordOverhead || int64(le.Uint32(s.data[at:])) > end-at-recordOverhead {
				return s.damagedAt(at)
			}
			size := le.Uint32(s.data[at:])
			at += recordOverhead
			if err := v.Record(Location{s.number, uint32(at), size}, s.data[at:at+int64(size)]); err != nil {
				return fmt.Errorf("%w: the record in %s at byte %d: %w", ErrDamaged, s.name, at, err)
			}
			at += int64(size)
		}
	}
	return nil
}
