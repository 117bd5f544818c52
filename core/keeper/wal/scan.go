package wal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
)

const (
	// maxSegmentBytes bounds what is written to a segment, and so the memory
	// that reading one takes.
	maxSegmentBytes = 256 << 20
	// readTries is how often a file that looks wrong is read, since a read
	// can go wrong by itself.
	readTries = 8
	// agreeingReads is how many readings must be the same before the file is blamed.
	agreeingReads = 4
)

// scan is a segment as it was read.
type scan struct {
	file
	header
	data     []byte
	headless bool      // its header is damaged, so only its number is known, and its salt if it has groups
	groups   []stretch // the whole ones
	damage   []stretch // what lies between them, or is known to have followed them
	marked   bool      // the end mark follows the last group
}

// stretch is some of a segment's bytes.
type stretch struct{ from, to int64 }

// readSegment returns the first clean reading, or one that is wrong in the same way each time.
// Otherwise one misread could cost an acknowledged group.
func readSegment(disk env.FS, number uint64, buf []byte) (s *scan, err error) {
	var refusal error
	err = readSteadily(disk, segmentName(number), buf, func(f file, data []byte) (clean bool) {
		s = &scan{file: f, data: data}
		refusal = s.parse(number)
		return refusal == nil && s.marked && !s.headless && len(s.damage) == 0
	})
	if err != nil {
		return nil, err
	}
	return s, refusal
}

// readSteadily hands take readings of a file, until it calls one clean or several have agreed.
func readSteadily(disk env.FS, name string, buf []byte, take func(f file, data []byte) (clean bool)) error {
	failure := fmt.Errorf("%s reads differently each time", name)
	agreeing := map[uint32]int{}
	for range readTries {
		f, data, err := readFile(disk, name, buf)
		if err != nil {
			failure = err
			continue
		}
		if take(f, data) {
			return nil
		}
		sum := crc32.Checksum(data, castagnoli)
		agreeing[sum], buf = agreeing[sum]+1, data
		if agreeing[sum] == agreeingReads {
			return nil
		}
	}
	return failure
}

func readFile(disk env.FS, name string, buf []byte) (f file, data []byte, err error) {
	handle, err := disk.Open(name)
	if err != nil {
		return file{}, nil, err
	}
	f.name = name
	f.size, err = handle.Size()
	if err == nil {
		size := min(f.size, maxSegmentBytes)
		data = slices.Grow(buf[:0], int(size))[:size]
		_, err = io.ReadFull(io.NewSectionReader(handle, 0, size), data)
	}
	return f, data, errors.Join(err, handle.Close())
}

// parse finds every whole group. It fails only for a segment that it must not judge.
func (s *scan) parse(number uint64) (err error) {
	s.header, err = parseHeader(s.data, number)
	if errors.Is(err, ErrNewer) {
		return err
	}
	at := s.header.size()
	s.headless = err != nil
	if s.headless {
		s.header, at = guessHeader(s.data, number)
	}
	for sound := at; at >= 0; at = s.nextBegun(s.data, at) {
		for group := s.groupAt(s.data, at); group != nil; group = s.groupAt(s.data, at) {
			if at > sound {
				s.damage = append(s.damage, stretch{sound, at})
			}
			sound = at + int64(len(group))
			s.groups, at = append(s.groups, stretch{at, sound}), sound
		}
	}
	// A group is begun only when all before it is synced.
	if torn := s.nextBegun(s.data, s.end()); torn >= 0 {
		s.damage = append(s.damage, stretch{s.end(), torn})
	}
	rest := s.data[s.end():]
	s.marked = len(rest) >= endMarkBytes && le.Uint64(rest) == ^s.salt
	return nil
}

// end returns where the last whole group ends.
func (s *scan) end() int64 {
	if len(s.groups) == 0 {
		return min(s.header.size(), int64(len(s.data)))
	}
	return s.groups[len(s.groups)-1].to
}

// endsInDamage reports whether groups that had been synced may follow the last whole one.
func (s *scan) endsInDamage() bool {
	return s.headless && len(s.groups) == 0 || len(s.damage) > 0 && s.damage[len(s.damage)-1].from >= s.end()
}

// head returns the head that the last group names, or 0.
func (s *scan) head() uint64 {
	if len(s.groups) == 0 {
		return 0
	}
	return le.Uint64(s.data[s.groups[len(s.groups)-1].from+24:])
}

// endAt goes by the header of the next segment. A group beyond that end was given up as failed.
func (s *scan) endAt(end int64) {
	beyond := func(each stretch) bool { return each.to > end }
	s.groups = slices.DeleteFunc(s.groups, beyond)
	s.damage = slices.DeleteFunc(s.damage, func(each stretch) bool { return each.from >= s.end() })
	if s.end() < end {
		s.damage = append(s.damage, stretch{s.end(), end})
	}
}

func (s *scan) show(v Visitor) error {
	if s.headless {
		v.Damage("the header of " + s.name + " is damaged")
	} else if err := v.Checkpoint(s.checkpoint); err != nil {
		return fmt.Errorf("%w: the checkpoint in %s: %w", ErrDamaged, s.name, err)
	}
	damage := s.damage
	showDamage := func(before int64) {
		for ; len(damage) > 0 && damage[0].from < before; damage = damage[1:] {
			v.Damage(fmt.Sprintf("%s is damaged from byte %d to %d", s.name, damage[0].from, damage[0].to))
		}
	}
	for _, group := range s.groups {
		showDamage(group.from)
		if err := s.showGroup(group, v); err != nil {
			return err
		}
	}
	showDamage(maxSegmentBytes)
	return nil
}

func (s *scan) showGroup(group stretch, v Visitor) error {
	for at := group.from + groupHeaderBytes; at < group.to; {
		if group.to-at < recordOverhead || int64(le.Uint32(s.data[at:])) > group.to-at-recordOverhead {
			return fmt.Errorf("%w: the record in %s at byte %d is longer than its group", ErrDamaged, s.name, at)
		}
		size := le.Uint32(s.data[at:])
		at += recordOverhead
		if err := v.Record(Location{s.number, uint32(at), size}, s.data[at:at+int64(size)]); err != nil {
			return fmt.Errorf("%w: the record in %s at byte %d: %w", ErrDamaged, s.name, at, err)
		}
		at += int64(size)
	}
	return nil
}
