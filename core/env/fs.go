package env

import (
	"errors"
	"io"
)

// Errors of an FS, beside fs.ErrNotExist and fs.ErrExist. All come wrapped.
var (
	ErrNoSpace = errors.New("no space left on device")
	ErrNotDir  = errors.New("not a directory")
	ErrSymlink = errors.New("is a symbolic link, which is not followed")
	// ErrReplaced is returned for a directory, once the path that the FS was opened by leads elsewhere.
	ErrReplaced = errors.New("has been replaced or mounted over since this process opened it; restart the process")
)

// FS is a directory tree. Names are relative and slash-separated, as
// fs.ValidPath defines them; "." is the root, and only it may be a symbolic
// link. Every call, on its files too, blocks and belongs inside Offload.
//
// A file's bytes survive a power cut once Sync has returned, and its name once
// SyncDir has. A call that fails may have taken effect.
type FS interface {
	// Create makes a file that must not exist, for reading and writing.
	Create(name string) (File, error)
	// Open opens a file for reading.
	Open(name string) (File, error)
	// Edit opens a file for reading and writing.
	Edit(name string) (File, error)
	// Mkdir makes a directory that must not exist, in one that does.
	Mkdir(name string) error
	// Rename moves a file, replacing any that has the new name.
	Rename(from, to string) error
	// Remove deletes a file.
	Remove(name string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	// SyncDir makes the directory's entries durable.
	SyncDir(dir string) error
	// Revalidate opens and closes a directory, which makes most NFS clients
	// forget the look-ups that failed in it.
	Revalidate(dir string) error
	// Free returns how many more bytes the disk would take.
	Free() (int64, error)
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	// WriteUncached writes sections one after another, as WriteAt would. It is for many
	// bytes that will not be read soon, which it may keep out of the page cache. No
	// other write to the file may be under way.
	WriteUncached(sections [][]byte, offset int64) error
	// Size returns the file's length.
	Size() (int64, error)
	// Allocate grows the file with zeros to at least size bytes, and sets the
	// disk space aside so that writes within it cannot run out.
	Allocate(size int64) error
	// Sync makes the file's bytes and length durable. If it fails, what was
	// written since the last Sync may be lost although it can still be read,
	// and a later Sync does not bring it back.
	Sync() error
	Close() error
}
