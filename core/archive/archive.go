// Package archive is where the files of events and their manifest are kept: the interfaces that
// both back ends have, and the directory. All of it blocks, and belongs inside Offload.
//
// This package is implementation and may change.
package archive

import (
	"io"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Reader opens objects. An object is a file of events, a checkpoint or an inventory, under a slash-separated path.
type Reader interface {
	// Open opens an object.
	Open(path string) (Object, error)
	// Revalidate has the next reading of a path look past caches, as far as that can be done.
	Revalidate(path string)
}

// Objects also stores and removes them.
type Objects interface {
	Reader
	// Put stores an object, and returns once it is durable. No reader meets half of
	// it. Until then it is known by its draft's name, which no other ever has. Write may
	// be called more than once, and must then give the same bytes. MakeDirs comes first.
	Put(path string, draft FileName, write func(io.Writer) error) error
	// Remove durably removes those of a directory's objects that are there.
	Remove(dir string, names ...string) error
}

// Manifest reads the record of which files are live. It is all that a player needs.
type Manifest interface {
	Reader
	// Contents lists the logs and checkpoints.
	Contents() (manifest.Contents, error)
	// ReadLog reads some of a log of the given cluster, from the cursor on. See ReadToEnd.
	ReadLog(cluster uint64, log string, from manifest.Cursor) manifest.News
}

// Archive is all that both a directory and stores can do.
type Archive interface {
	Objects
	Manifest
	// Append adds a record to a log, durably, and returns the log's new end.
	// After an error the log must not be appended to again.
	Append(log manifest.Log, r manifest.Record, now int64) (manifest.Log, error)
	// KeepCheckpoint stores a checkpoint that covers the positions, and clears away what that
	// makes needless. The one before stays, for a reader who has just chosen it.
	KeepCheckpoint(c manifest.Checkpoint, covers manifest.Positions, draft FileName, write func(io.Writer) error) error
	// KeepInventory stores what would be needed to do without the catalog.
	KeepInventory(inventory *wire.Inventory, draft FileName) error
	// KeptInventory returns the one that was last stored in an epoch. If there is none, its error wraps fs.ErrNotExist.
	KeptInventory(epoch uint64) (*wire.Inventory, error)
	// Purge durably removes the files of a story, or with a nil story of a whole
	// chronicle, whose incarnation is at most upTo.
	Purge(chronicle string, story *string, upTo uint64) error
}

// InDirectory is an archive in a file system, which can do more. It returns that file system's Directory.
type InDirectory interface{ Root() Directory }

// DirectoryOf returns an archive's directory, or false if the archive is kept in stores. It does not block.
func DirectoryOf(a Reader) (Directory, bool) {
	if d, ok := a.(InDirectory); ok {
		return d.Root(), true
	}
	return Directory{}, false
}

// MakeDirs prepares a directory for Put, durably. In stores a path is only a name.
func MakeDirs(a Objects, dir string) error {
	if d, ok := DirectoryOf(a); ok {
		return d.MakeDirs(dir)
	}
	return nil
}

// ReadLogList returns a directory's list of logs. Stores have their logs in the catalog, which cannot lose one alone, so their list is empty.
func ReadLogList(a Manifest) (LogList, error) {
	if d, ok := DirectoryOf(a); ok {
		return d.ReadLogList()
	}
	return LogList{}, nil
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
func Stream(a Reader, path string, read func(*io.SectionReader) error) error {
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

// ReadAll returns an object's bytes.
func ReadAll(a Reader, path string) (content []byte, err error) {
	err = Stream(a, path, func(r *io.SectionReader) error {
		content, err = io.ReadAll(r)
		return err
	})
	return content, err
}

// SizeOf returns an object's length.
func SizeOf(a Reader, path string) (size int64, err error) {
	err = Stream(a, path, func(r *io.SectionReader) error {
		size = r.Size()
		return nil
	})
	return size, err
}

// PutAll is Put for bytes that are at hand.
func PutAll(a Objects, path string, draft FileName, content []byte) error {
	return a.Put(path, draft, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}
