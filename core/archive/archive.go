// Package archive is the HDF5 files and their manifest: their names, how they come
// into being whole, how they are read and merged, and how they go. All of it blocks,
// and belongs inside Offload.
//
// This package is implementation and may change.
package archive

import (
	"io"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Archive is where objects and the manifest's logs are kept. An object is a file of
// events, a checkpoint or an inventory, under a slash-separated path.
type Archive interface {
	// MakeDirs prepares a directory for Put, durably.
	MakeDirs(dir string) error
	// Put stores an object, and returns once it is durable. No reader meets half of
	// it. Until then it is known by its draft's name, which no other ever has. Write may
	// be called more than once, and must then give the same bytes.
	Put(path string, draft FileName, write func(io.Writer) error) error
	// Open opens an object.
	Open(path string) (Object, error)
	// Revalidate has the next Open or ReadLog look past caches, as far as that can be done.
	Revalidate(path string)
	// Remove durably removes those of a directory's objects that are there.
	Remove(dir string, names ...string) error
	// RemoveDrafts clears away the half-written objects that have been abandoned.
	RemoveDrafts(abandoned func(FileName) bool) error
	// Purge durably removes the files of a story, or with a nil story of a whole
	// chronicle, whose incarnation is at most upTo.
	Purge(chronicle string, story *string, upTo uint64) error
	// CheckPurge returns an error wrapping env.ErrSymlink if a link stands where
	// Purge would have to go.
	CheckPurge(chronicle string, story *string) error

	// Contents lists the manifest.
	Contents() (manifest.Contents, error)
	// ReadLog reads a log of the given cluster from the cursor on.
	ReadLog(cluster uint64, log string, from manifest.Cursor) manifest.News
	// Append adds a record to a log, durably, and returns the log's new end.
	// After an error the log must not be appended to again.
	Append(log manifest.Log, r manifest.Record, now int64) (manifest.Log, error)
	// ReadLogList returns how far the logs are known to have reached. Call it before
	// reading them: a log that then falls short has lost records.
	ReadLogList() (LogList, error)
	// CompleteLogList lists the logs that Append has not: base logs, and those of earlier
	// releases. It is given how far each has been read.
	CompleteLogList(read manifest.Positions) error
	// KeepCheckpoint stores one that covers the positions, and clears away what that
	// makes needless. The one before stays, for a reader who has just chosen it.
	KeepCheckpoint(c manifest.Checkpoint, covers manifest.Positions, draft FileName, write func(io.Writer) error) error
	// KeepInventory stores what would be needed to do without the catalog.
	KeepInventory(inventory *wire.Inventory, draft FileName) error
	// CheckOwner returns an error unless a cluster in this epoch may write here.
	CheckOwner(cluster, epoch uint64) error
	// InStores says which kind of archive it is. It alone does not block.
	InStores() bool
}

// Tree is an archive that can be understood without a cluster, by listing it.
type Tree interface {
	Archive
	// List returns the sorted names in a directory, or none if there is no such.
	List(dir string) ([]string, error)
}

// Object is an open object.
type Object interface {
	io.ReaderAt
	io.Closer
	Size() (int64, error)
}

// Stream passes an object's bytes to read.
func Stream(a Archive, path string, read func(*io.SectionReader) error) error {
	object, err := a.Open(path)
	if err != nil {
		return err
	}
	defer object.Close()
	size, err := object.Size()
	if err != nil {
		return err
	}
	return read(io.NewSectionReader(object, 0, size))
}
