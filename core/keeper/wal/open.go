package wal

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
)

// Visitor is shown what a log holds, oldest first. The bytes are valid during
// the call only. An error ends the reading, and is returned as a kind of ErrDamaged.
type Visitor interface {
	Checkpoint(data []byte) error
	Record(at Location, data []byte) error
	// Damage stands for something that had been synced, and cannot be read. The same
	// damage has the same description each time that the log is read.
	Damage(description string)
}

// Open reads the log in the root of disk, which may be empty, and returns when
// all that v was shown is durable. If it dropped a last group that seems never
// to have been synced, torn says where.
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
		if !newest.marked && !newest.endsInDamage() {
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
			if err := l.takeClosed(previous, s, v); err != nil {
				return nil, err
			}
			buf = previous.data
		}
		previous = s
	}
	if previous == nil {
		return nil, nil
	}
	l.head = cmp.Or(previous.head(), l.head)
	// A segment goes only after a group has named a later head, so the loss of every group shows too.
	if oldest := previous.number - uint64(len(l.closed)); max(l.head, 1) < oldest {
		v.Damage(segmentName(oldest-1) + " is missing")
		l.head = oldest
	}
	return previous, previous.show(v)
}

// maxMissing bounds the segments that may be missing in a row. A file that is further
// from the others is more likely to have strayed in than to be all that is left.
const maxMissing = 1 << 16

// takeClosed shows v a segment that has a later one. Those that are missing between
// the two keep their places in the row, as files without bytes.
func (l *Log) takeClosed(s, next *scan, v Visitor) error {
	if next.number-s.number > maxMissing {
		return fmt.Errorf("%w: %s does not belong with %s", ErrDamaged, next.name, s.name)
	}
	if next.number == s.number+1 && !next.headless {
		s.endAt(next.previousEnd)
	}
	if err := s.show(v); err != nil {
		return err
	}
	l.closed, l.head = append(l.closed, s.file), cmp.Or(s.head(), l.head)
	for number := s.number + 1; number < next.number; number++ {
		l.closed = append(l.closed, file{name: segmentName(number)})
	}
	if next.number > s.number+1 {
		v.Damage(segmentName(s.number+1) + " is missing")
	}
	return nil
}

// resume makes the newest segment active. Its last group may have been left
// unsynced by a crash, or dropped by a failed sync and yet be readable, so it
// is written again.
func (l *Log) resume(s *scan) error {
	handle, err := l.fs.Edit(s.name)
	if err != nil {
		return err
	}
	from := s.end()
	if len(s.groups) > 0 {
		from = s.groups[len(s.groups)-1].from
	}
	again := s.data[from:s.end()]
	if !s.endsInDamage() { // which must be found again, until a later segment says where this one ends
		again = s.appendEndMark(again)
	}
	if err := writeSynced(handle, again, from); err != nil {
		return errors.Join(err, handle.Close())
	}
	l.active = &segment{file: s.file, header: s.header, handle: handle, end: s.end(), spoiled: s.headless || s.endsInDamage() || le.Uint32(s.data[8:]) < version}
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
		err = errors.Join(err, handle.Close())
		if err != nil {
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
