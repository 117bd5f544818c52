package wal

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
)

// A mark is a few bytes that are kept beside the segments, so that they can tell of
// a segment's loss. Two files take turns, and a write that is torn leaves the other.
//
//	magic[8] | version u32 | checksum u32 | generation u64 | length u32 | bytes
//
// The checksum is the CRC-32C of the rest.
const (
	markMagic       = "TIDEMRK\n"
	markVersion     = 1
	markHeaderBytes = 28
	// markRoom is set aside in each file, so that a full disk takes most marks.
	markRoom = 4 << 10
)

var markNames = [2]string{"mark.0", "mark.1"}

// Marker writes a log's mark. It shares nothing with the Log, and serves one caller at a time.
type Marker struct {
	fs         env.FS
	generation uint64  // of the newest mark
	prepared   [2]bool // the file is known to have its room and a durable name
}

// ReadMark returns the newest whole mark in the root of disk, or nil if there is none.
func ReadMark(disk env.FS) (*Marker, []byte, error) {
	names, err := disk.List(".")
	if err != nil {
		return nil, nil, err
	}
	m := &Marker{fs: disk}
	var newest []byte
	for _, name := range markNames {
		if !slices.Contains(names, name) {
			continue
		}
		var generation uint64
		var mark []byte
		var refusal error
		err := readSteadily(disk, name, nil, func(_ file, data []byte) bool {
			generation, mark, refusal = parseMark(name, data)
			return generation != 0
		})
		err = errors.Join(err, refusal)
		if err != nil {
			return nil, nil, err
		}
		if generation > m.generation {
			m.generation, newest = generation, mark
		}
	}
	return m, newest, nil
}

// parseMark returns generation 0 for a file that is damaged, or was being written.
func parseMark(name string, data []byte) (generation uint64, mark []byte, err error) {
	if len(data) < markHeaderBytes || string(data[:8]) != markMagic {
		return 0, nil, nil
	}
	size := markHeaderBytes + int64(le.Uint32(data[24:]))
	if size > int64(len(data)) || markChecksum(data[:size]) != le.Uint32(data[12:]) {
		return 0, nil, nil
	}
	if v := le.Uint32(data[8:]); v > markVersion {
		return 0, nil, fmt.Errorf("%w: %s has version %d, and this one reads %d", ErrNewer, name, v, markVersion)
	}
	return le.Uint64(data[16:]), bytes.Clone(data[markHeaderBytes:size]), nil
}

func markChecksum(data []byte) uint32 {
	return crc32.Update(crc32.Checksum(data[:12], castagnoli), castagnoli, data[16:])
}

// Write makes a mark durable. After an error the newest is this one or the one before.
func (m *Marker) Write(mark []byte) error {
	generation := m.generation + 1
	buf := le.AppendUint32(le.AppendUint32([]byte(markMagic), markVersion), 0)
	buf = le.AppendUint32(le.AppendUint64(buf, generation), uint32(len(mark)))
	buf = append(buf, mark...)
	le.PutUint32(buf[12:], markChecksum(buf))

	f, err := m.open(generation % 2)
	if err != nil {
		return err
	}
	if err := errors.Join(writeSynced(f, buf, 0), f.Close()); err != nil {
		return err
	}
	m.generation = generation
	return nil
}

func (m *Marker) open(turn uint64) (env.File, error) {
	f, err := m.fs.Edit(markNames[turn])
	if errors.Is(err, fs.ErrNotExist) {
		m.prepared[turn] = false
		f, err = m.fs.Create(markNames[turn])
	}
	if err != nil || m.prepared[turn] {
		return f, err
	}
	if err := errors.Join(f.Allocate(markRoom), m.fs.SyncDir(".")); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	m.prepared[turn] = true
	return f, nil
}
