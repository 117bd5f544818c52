// Package ship follows log files through rotation, and stores each of their lines once.
//
// A log is a path such as /var/log/app.log. Its files are the live file at that path and its
// rotations. A file is known by its content, since rotation changes its name, its inode or both.
//
// Each line gets a key that says which log, file and offset it is from, so a line that is sent twice
// is one event. A line without a time of its own also needs the same time again. The shipper therefore
// goes in steps: it reads a range of a file, saves that range and a time as its intent, and only then
// sends the lines, as one batch. After a crash it repeats the intent. After losing its state, it finds
// the last batch in the story, and goes on from there.
//
// This package is implementation and may change.
package ship

import (
	"errors"
	"io"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
)

// Options configure a Shipper.
type Options struct {
	Files Files
	Store Store
	// State is a directory that no other shipper uses.
	State env.FS
	// Host and a log's path tell the log from others in the same story.
	Host string
	// Chronicle is kept in the state, which is of no use for another.
	Chronicle string
	// Patterns are absolute paths in the syntax of path.Match.
	Patterns []string
	// OldDir, if set, is another directory that has rotations. It may be relative to each log's own.
	OldDir string
	// Story names the story of a log.
	Story  func(path string) string
	Format Format
	// Once makes Run return when it has sent what is there.
	Once bool
	// Resend sends a log from its beginning if the state lacks it and its story may not be read.
	Resend bool
	// StepBytes is how much one step reads, unless an event is longer. 0 means the default.
	StepBytes int
}

// Files is the file system that has the logs. Every call blocks, and is made inside Offload.
type Files interface {
	// Dirs returns the directories that fit a pattern.
	Dirs(pattern string) ([]string, error)
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	// Stat follows symbolic links. For a name that leads to no regular file, it returns ErrNotFile.
	Stat(path string) (Stat, error)
	// Open returns what a file holds, or if it is packed, what it decompresses to.
	Open(path string, packed bool) (Content, error)
}

// Stat is what the file system says of a file. Its times are Unix nanoseconds.
type Stat struct {
	Inode uint64
	// Born is 0 if the file system does not know when the file was made.
	Born     int64
	Modified int64
	Size     int64
}

func (s Stat) sameFile(o Stat) bool { return s.Inode == o.Inode && s.Born == o.Born }

// began returns the earliest time at which the file or its content is known to have existed.
func (s Stat) began() int64 {
	if s.Born == 0 {
		return s.Modified
	}
	return min(s.Born, s.Modified)
}

// Content is an open file. The shipper reads it mostly forwards. But it often goes back to the first
// Window bytes, and to the Window bytes before any part of its last read.
type Content interface {
	io.ReaderAt
	// Sync makes what has been read survive a power cut.
	Sync() error
	Close() error
}

// ErrNotFile is returned, wrapped, for a directory, a device, a link to nothing, and the like.
var ErrNotFile = errors.New("not a regular file")

// ErrDamaged is returned, wrapped, by a read of a packed file that cannot be decompressed any further.
var ErrDamaged = errors.New("the compressed data is damaged")

// Event is a line, or several, under its key.
type Event struct {
	Key  event.Key
	Data []byte
}

// Store is a chronicle. Its calls block, and are made by tasks. They may fail at any time.
type Store interface {
	// Append stores the events as one batch, so that a crash leaves all or none. It passes over those
	// that are too old for the story, and counts them. After an error they may be stored all the same.
	Append(story string, events []Event) (expired int, err error)
	// Newest visits at least the newest n events of a story, or all if it has fewer, in the order
	// of their keys. A story that does not exist has none. Data is valid only during the visit.
	Newest(story string, n int, visit func(Event)) error
}

// Status is what a shipper has done since it started, and how it stands.
type Status struct {
	// Logs counts the logs that have files, and Failing those whose last step failed.
	Logs, Failing int
	// Behind is about how many bytes are still to be sent. A packed file counts with its packed size.
	Behind int64
	// Events and Bytes are what has been stored.
	Events, Bytes uint64
	// Undated counts the events whose time could not be read, and Expired those that were too old for their story.
	Undated, Expired uint64
	// Losses counts the times that lines were, or may have been, gone before they were sent.
	Losses uint64
}

const (
	// settleTime is how long a file must stay as it is before the shipper believes that no more is coming.
	settleTime = 2 * time.Second
	// MaxLead is how far ahead of the clock a line's own time may be. It is within what keepers take by default.
	MaxLead = 9 * time.Minute
)

// Add returns the status of two shippers together.
func (s Status) Add(o Status) Status {
	return Status{
		Logs: s.Logs + o.Logs, Failing: s.Failing + o.Failing, Behind: s.Behind + o.Behind, Events: s.Events + o.Events,
		Bytes: s.Bytes + o.Bytes, Undated: s.Undated + o.Undated, Expired: s.Expired + o.Expired, Losses: s.Losses + o.Losses,
	}
}
