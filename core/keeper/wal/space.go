package wal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/tidemark-log/tidemark/core/env"
)

// Spares are files with their disk space allocated, waiting to be segments.
// Writing into one cannot run out of space, and overwriting one that has been
// a segment before is much cheaper than growing a file.
const (
	lastingSpares   = 8 // any more are a surplus
	minSegments     = 8 // that the cap must have room for
	minSegmentBytes = 1 << 10
)

func (l *Log) bytes() int64 {
	var total int64
	for _, files := range [][]file{l.closed, l.spares} {
		for _, f := range files {
			total += f.size
		}
	}
	for _, s := range []*segment{l.active, l.next} {
		if s != nil {
			total += s.file.size
		}
	}
	return total
}

func (l *Log) measureCap() error {
	if l.options.CapBytes > 0 {
		l.cap = l.options.CapBytes
		return nil
	}
	free, err := l.fs.Free()
	if err == nil {
		l.cap = (free + l.bytes()) / 5 * 4
	}
	return err
}

// share is the most of the cap that one file should have.
func (l *Log) share() int64 { return max(l.cap/minSegments, minSegmentBytes) }

func (l *Log) errAtCap() error {
	if l.options.CapBytes == 0 {
		return fmt.Errorf("%w: it has %d bytes, and its disk has too little space left for more", ErrFull, l.bytes())
	}
	return fmt.Errorf("%w: it has %d bytes, and wal_cap_mb allows %d", ErrFull, l.bytes(), l.cap)
}

// allowGrowth says whether data may grow the active segment. Only the one group
// may pass the cap, as one that is larger than the cap must.
func (l *Log) allowGrowth(growth int64) error {
	if err := l.measureCap(); err != nil {
		return err
	}
	for l.bytes()+growth > l.cap && l.giveUpSpare() {
	}
	if l.bytes()-l.active.file.size >= l.cap {
		return l.errAtCap()
	}
	return nil
}

// clearDebris comes before each new spare, so that a failing disk does not fill with files that count for nothing.
func (l *Log) clearDebris() error {
	if l.debris == "" {
		return nil
	}
	if err := l.fs.Remove(l.debris); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.debris = ""
	return nil
}

func (l *Log) addSpare(capped bool) error {
	if err := cmp.Or(l.clearDebris(), l.measureCap()); err != nil {
		return err
	}
	spare := file{spareName(l.random.Uint64()), min(max(l.options.SegmentBytes, minSegmentBytes), l.share(), maxSegmentBytes)}
	if capped && l.bytes()+spare.size > l.cap {
		return l.errAtCap()
	}
	handle, err := l.fs.Create(spare.name)
	if err == nil {
		err = errors.Join(handle.Allocate(spare.size), handle.Sync(), handle.Close())
	}
	if err == nil {
		err = l.fs.SyncDir(".")
	}
	if err != nil {
		l.debris = spare.name
		_ = l.clearDebris() // the next spare tries again
		return err
	}
	l.spares = append(l.spares, spare)
	return nil
}

// giveUpSpare returns the space of a spare to the disk, unless it is the reserve.
func (l *Log) giveUpSpare() bool { return len(l.spares) > 1 && l.removeSpare() == nil }

func (l *Log) removeSpare() error {
	last := len(l.spares) - 1
	if err := l.fs.Remove(l.spares[last].name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.spares = l.spares[:last]
	return nil
}

// Shed returns the space of one spare to the disk, if the log has a surplus of them.
func (l *Log) Shed() error {
	if len(l.spares) <= lastingSpares {
		return nil
	}
	if err := l.measureCap(); err != nil { // others may be filling the disk
		return err
	}
	return l.removeSpare()
}

// Trim gives up the oldest segment, if it is before the head that the newest group
// named. Segments go one at a time and in order, so a power cut leaves no gap in the row.
func (l *Log) Trim() error {
	if len(l.closed) == 0 || l.oldest() >= l.head {
		return nil
	}
	old := l.closed[0]
	spare := file{spareName(l.oldest()), old.size}
	// A file that has outgrown its share would leave no room under the cap for the next spare.
	outgrown := old.size > l.share()
	if outgrown && len(l.spares) == 0 {
		if err := l.addSpare(false); err != nil && !errors.Is(err, env.ErrNoSpace) {
			return err
		}
	}
	keep := len(l.spares) == 0 || !outgrown && l.bytes() <= l.cap
	var err error
	if keep {
		err = renameOnce(l.fs, old.name, spare.name)
	} else {
		err = l.fs.Remove(old.name)
		if errors.Is(err, fs.ErrNotExist) {
			err = l.fs.Remove(spare.name) // an earlier try may have meant to keep it
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		keep = false // an earlier try took effect
	} else if err != nil {
		return err
	}
	// Until this is synced, overwriting the spare could damage the segment.
	if err := l.fs.SyncDir("."); err != nil {
		return err
	}
	l.closed = l.closed[1:]
	if keep {
		l.spares = append(l.spares, spare)
	}
	return nil
}
