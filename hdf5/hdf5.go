// Package hdf5 writes and reads the HDF5 files of a Tidemark or ChronoLog
// archive.
//
// Such a file has a row for each event, in one of three layouts. [Write] and
// [Options.Write] make files that other HDF5 tools can open, and add checksums,
// since HDF5 has none for data. [Open] reads those, and the files that libhdf5
// writes for ChronoLog. This is not a general HDF5 library: what an archive
// never contains is refused with [ErrUnsupported].
//
// [File.Scan] reads any layout row by row. A [Cursor] reads a file in columns
// by blocks, which it can skip by the search index and leave to others to unpack.
//
// The package starts no goroutine and knows neither the clock nor the
// operating system, so it runs unchanged on a simulated disk.
package hdf5

import (
	"errors"
	"fmt"

	"github.com/go-faster/city"
)

// Row is one event. Its key is Time, Client and Index, in that order.
type Row struct {
	StoryID, Time, Client uint64
	Index                 uint32
	Payload               []byte
}

// StoryID returns the value of a story's StoryID column. The names are hashed
// without a separator, so ("ab", "c") and ("a", "bc") collide: the result
// cannot identify a story.
func StoryID(chronicle, story string) uint64 {
	return city.Hash64([]byte(chronicle + story))
}

// Errors about a file's contents wrap one of these. An error of the underlying
// reader wraps neither, because trying again may help.
var (
	// ErrDamaged means that the file is cut short, fails a checksum or
	// contradicts itself.
	ErrDamaged = errors.New("damaged HDF5 file")

	// ErrUnsupported means that the file may be sound, but is not an archive
	// file or uses a part of HDF5 that this package does not read.
	ErrUnsupported = errors.New("unsupported HDF5 file")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnsupported, fmt.Sprintf(format, args...))
}

const (
	groupName = "story_chunks"
	rowsName  = "data.vlen_bytes"
	rowsPath  = "/" + groupName + "/" + rowsName
)
