// Package manifest is the archive's table of contents: logs of JSON records,
// each log written by one grapher process at a time, through which alone
// players find files.
//
// This package is implementation and may change.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strconv"

	"github.com/tidemark-log/tidemark/core/event"
)

// Dir is the manifest's directory in the archive.
const Dir = "%manifest"

const version = 1

// The kinds of record.
const (
	OpOpen    = "open"
	OpPublish = "publish"
	OpDelete  = "delete"
)

// Record is one line of a log. The fields down to UpToIncarnation are
// ChronoLog's, which ignores the others.
type Record struct {
	Op              string  `json:"op"`
	Writer          string  `json:"writer,omitempty"`
	Time            int64   `json:"time,omitempty"`
	Chronicle       *string `json:"chronicle,omitempty"`
	Story           *string `json:"story,omitempty"`
	WholeChronicle  bool    `json:"whole_chronicle,omitempty"`
	File            string  `json:"file,omitempty"`
	Start           *uint64 `json:"start,omitempty"`
	End             uint64  `json:"end,omitempty"`
	Events          int64   `json:"events,omitempty"`
	WriterStart     uint64  `json:"writer_start,omitempty"`
	UpToIncarnation uint64  `json:"up_to_incarnation,omitempty"`

	Version     int    `json:"version,omitempty"`
	Cluster     uint64 `json:"cluster,omitempty"`
	Incarnation uint64 `json:"incarnation,omitempty"`
	// First and Last are the times of a file's oldest and newest events, where
	// Start and End are whole windows.
	First uint64 `json:"first,omitempty"`
	Last  uint64 `json:"last,omitempty"`
	Bytes int64  `json:"bytes,omitempty"`
	// Seq is the record's number in its log, from 1.
	Seq uint64 `json:"seq"`
}

// A line's last member is the CRC-32C of the bytes before it. Without it, one
// flipped digit would hide a file from replays that call themselves complete.
const checksumKey = `,"crc":`

// Errors of Parse, and of reading a log.
var (
	ErrDamaged = errors.New("damaged record")
	ErrForeign = errors.New("not this cluster's")
)

// Line returns the record as a line of a log.
func (r Record) Line() []byte {
	line, err := json.Marshal(r)
	if err != nil {
		panic(err) // a Record has nothing that JSON cannot hold
	}
	line = line[:len(line)-1]
	if r.Op == OpDelete && r.UpToIncarnation == 0 {
		// To ChronoLog, a delete without this field covers every earlier file.
		line = append(line, `,"up_to_incarnation":0`...)
	}
	return appendChecksum(line)
}

func appendChecksum(start []byte) []byte {
	sum := uint64(event.Checksum(start))
	return append(strconv.AppendUint(append(start, checksumKey...), sum, 10), "}\n"...)
}

// Parse reads one line, with its newline.
func Parse(line []byte) (Record, error) {
	var r Record
	if err := json.Unmarshal(line, &r); err != nil {
		return Record{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	at := bytes.LastIndex(line, []byte(checksumKey))
	switch {
	case at < 0 && r.Seq == 0 && r.Op != "":
		return Record{}, fmt.Errorf("%w: Tidemark did not write it", ErrForeign)
	case at < 0 || !bytes.Equal(line, appendChecksum(line[:at:at])):
		return Record{}, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	case r.Version > version:
		return Record{}, fmt.Errorf("%w: a newer release wrote it, in version %d", ErrForeign, r.Version)
	case !r.whole():
		return Record{}, fmt.Errorf("%w: it is no whole %q record", ErrDamaged, r.Op)
	}
	return r, nil
}

func (r Record) whole() bool {
	switch r.Op {
	case OpOpen:
		return r.Seq == 1
	case OpPublish:
		return r.Seq > 1 && r.Chronicle != nil && r.Story != nil && fs.ValidPath(r.File) &&
			r.First <= r.Last && r.Last <= math.MaxInt64
	case OpDelete:
		return r.Seq > 1 && r.Chronicle != nil && r.WholeChronicle == (r.Story == nil)
	default:
		return false
	}
}

// Positions gives a count of records for each log. A log is never appended to
// after a fault, so a position means the same records for ever.
type Positions map[string]uint64

// Covers reports whether p is at or past all the other positions.
func (p Positions) Covers(other Positions) bool {
	for log, records := range other {
		if p[log] < records {
			return false
		}
	}
	return true
}

// Raise moves p on to at least the other positions.
func (p Positions) Raise(other Positions) {
	for log, records := range other {
		p[log] = max(p[log], records)
	}
}
