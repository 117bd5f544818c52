package minlog

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	fileBytes = 256 << 20
	// Below gatherBytes, copying frames is cheaper than a write of their own.
	gatherBytes = 16 << 10
)

// Serve keeps a log in an empty directory, until the listener fails.
func Serve(listener net.Listener, dir string) error {
	directory, err := os.Open(dir)
	if err != nil {
		return err
	}
	l := &log{directory: directory}
	l.changed.L = &l.mu
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			if err := l.serve(conn); err != nil {
				slog.Error("a connection failed", "error", err)
			}
		}()
	}
}

// log has no goroutine of its own. Whichever connection finds no sync under way
// makes one for all, so a lone append changes threads nowhere, and during a sync
// the other connections go on reading, checking and writing.
type log struct {
	directory *os.File

	mu       sync.Mutex
	changed  sync.Cond
	files    []*os.File
	written  int        // bytes in the last file
	gathered []byte     // frames that the next sync writes first
	unsynced []*os.File // with the directory, if it has a new file
	// Commits are numbered from 1.
	begun, durable uint64
	syncing        bool
	failure        error
}

func (l *log) serve(conn net.Conn) error {
	var mode [1]byte
	if _, err := io.ReadFull(conn, mode[:]); err != nil {
		return err
	}
	if mode[0] == Replay {
		return l.replay(conn)
	}
	var acks []byte
	return readFrames(conn, maxFrameBytes, func(frames []byte, count int) error {
		if err := l.commit(frames); err != nil {
			return err
		}
		acks = slices.Grow(acks, count)
		_, err := conn.Write(acks[:count])
		return err
	})
}

// commit returns when the frames are durable.
func (l *log) commit(frames []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(frames) < gatherBytes {
		l.gathered = append(l.gathered, frames...)
	} else {
		l.write(frames)
	}
	l.begun++
	for mine := l.begun; l.durable < mine && l.failure == nil; {
		if l.syncing {
			l.changed.Wait()
		} else {
			l.sync()
		}
	}
	return l.failure
}

// sync makes durable all commits that have begun. It drops the lock meanwhile.
func (l *log) sync() {
	l.write(l.gathered)
	files, covered := l.unsynced, l.begun
	l.gathered, l.unsynced, l.syncing = l.gathered[:0], nil, true
	l.mu.Unlock()
	var err error
	for _, f := range files {
		err = errors.Join(err, unix.Fdatasync(int(f.Fd())))
	}
	l.mu.Lock()
	l.durable, l.syncing, l.failure = covered, false, errors.Join(l.failure, err)
	l.changed.Broadcast()
}

func (l *log) write(frames []byte) {
	if len(frames) == 0 || l.failure != nil {
		return
	}
	if len(l.files) == 0 || l.written >= fileBytes {
		f, err := os.Create(filepath.Join(l.directory.Name(), fmt.Sprint(len(l.files))))
		l.failure = err
		if err != nil {
			return
		}
		l.files, l.written, l.unsynced = append(l.files, f), 0, append(l.unsynced, l.directory)
	}
	f := l.files[len(l.files)-1]
	if !slices.Contains(l.unsynced, f) {
		l.unsynced = append(l.unsynced, f)
	}
	_, l.failure = f.Write(frames)
	l.written += len(frames)
}

// replay is for a log that nobody is appending to.
func (l *log) replay(conn net.Conn) error {
	l.mu.Lock()
	files := l.files
	l.mu.Unlock()
	for _, written := range files {
		f, err := os.Open(written.Name())
		if err != nil {
			return err
		}
		_, err = io.Copy(conn, f) // by sendfile
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}
