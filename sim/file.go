package sim

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
)

var errReadOnly = errors.New("the file is not open for writing")

// file is an open file.
type file struct {
	mount    *mount
	node     *node
	cached   *nfsFile // nil if the disk is local
	name     string
	boot     uint64
	writable bool
	closed   bool
}

func (m *mount) newFile(n *node, name string, writable bool) *file {
	f := &file{mount: m, node: n, name: name, boot: m.disk.boot, writable: writable}
	if m.faulty { // an observer's files hold no space
		n.opens++
		m.disk.openFiles++
	}
	if m.process != nil {
		m.process.files = append(m.process.files, f)
	}
	if m.nfs != nil {
		f.cached = m.nfs.openFile(n)
	}
	return f
}

// usable says why the file can no longer be used, if it cannot.
func (f *file) usable() error {
	m := f.mount
	switch rebooted := f.boot != m.disk.boot; {
	case f.closed:
		return fs.ErrClosed
	case m.nfs != nil && (rebooted || m.nfs.gone(f.node)):
		return ErrStale
	case rebooted:
		return ErrIO
	default:
		return nil
	}
}

// usableAt is usable for a call that names a range.
func (f *file) usableAt(offset int64, length int, writing bool) error {
	switch err := f.usable(); {
	case err != nil:
		return err
	case writing && !f.writable:
		return errReadOnly
	case offset < 0 || offset > math.MaxInt64-int64(length):
		return fs.ErrInvalid
	default:
		return nil
	}
}

// trustsCache reports whether an NFS client may answer without asking the server.
func (f *file) trustsCache() bool {
	return f.cached != nil && !f.closed && f.boot == f.mount.disk.boot && f.cached.trusted()
}

func (f *file) size() int64 {
	switch {
	case f.mount.durable:
		return f.node.storedSize
	case f.cached != nil:
		return f.cached.size()
	default:
		return f.node.size
	}
}

func (f *file) Size() (int64, error) {
	var size int64
	err := f.mount.do(call{op: OpSize, name: f.name}, func() error {
		trusted := f.trustsCache()
		size = f.size()
		if trusted {
			return nil
		}
		return f.usable()
	})
	if err != nil {
		return 0, err
	}
	return size, nil
}

func (f *file) ReadAt(dst []byte, offset int64) (n int, err error) {
	err = f.mount.do(call{op: OpRead, name: f.name, offset: offset, data: dst}, func() error {
		if f.trustsCache() {
			var cached bool
			n, cached = f.cached.recall(dst, offset)
			if cached {
				return nil
			}
		}
		if err := f.usableAt(offset, len(dst), false); err != nil {
			return err
		}
		n = int(min(int64(len(dst)), max(f.size()-offset, 0)))
		f.read(dst[:n], offset)
		return nil
	})
	switch {
	case err != nil:
		return 0, err
	case n < len(dst):
		return n, io.EOF
	default:
		return n, nil
	}
}

func (f *file) read(dst []byte, offset int64) {
	m, d := f.mount, f.mount.disk
	if m.durable {
		f.node.stored.read(dst, offset)
		return
	}
	f.node.read(dst, offset)
	if f.cached != nil {
		f.cached.unsent.paint(dst, offset)
		f.cached.remember(dst, offset)
	}
	if m.faulty && len(dst) > 0 && d.suffers(d.faults.Misread, "disk.misread") {
		d.dice.garble(dst)
	}
}

func (f *file) WriteAt(src []byte, offset int64) (n int, err error) {
	c := call{op: OpWrite, name: f.name, offset: offset, data: src, grows: offset+int64(len(src)) > f.node.size}
	err = f.mount.attempt(c, func(e effect) error {
		err := f.usableAt(offset, len(src), true)
		if err != nil || e == nothing {
			return err
		}
		if e == botched {
			src = src[:f.mount.disk.dice.below(len(src))]
		}
		if f.cached != nil {
			n, err = f.cached.write(src, offset)
		} else {
			n, err = f.mount.disk.write(f.node, src, offset)
		}
		return err
	})
	return n, err
}

func (f *file) WriteUncached(pieces [][]byte, offset int64) error {
	_, err := f.WriteAt(slices.Concat(pieces...), offset)
	return err
}

func (f *file) Allocate(size int64) error {
	d := f.mount.disk
	return f.mount.do(call{op: OpAllocate, name: f.name, offset: size, grows: size > f.node.size}, func() error {
		if err := f.usableAt(size, 0, true); err != nil {
			return err
		}
		if size-f.node.size > d.free() {
			return env.ErrNoSpace
		}
		if f.cached != nil {
			defer f.cached.refresh()
		}
		return d.grow(f.node, size)
	})
}

func (f *file) Sync() error {
	return f.mount.attempt(call{op: OpSync, name: f.name}, func(e effect) error {
		if err := f.usable(); err != nil || e == nothing || f.mount.durable {
			return err
		}
		err := f.flush()
		if e == botched {
			f.node.dropUnsynced()
		} else {
			f.node.sync()
		}
		return err
	})
}

// flush sends the host's writes. As on Linux, a file that is only read does not
// take their error away from the writer.
func (f *file) flush() (err error) {
	if f.cached == nil {
		return nil
	}
	f.cached.send()
	if f.writable {
		err, f.cached.err = f.cached.err, nil
	}
	return err
}

func (f *file) Close() error {
	return f.mount.attempt(call{op: OpClose, name: f.name}, func(effect) error { return f.release() })
}

// release is Close without time or faults, as the death of a process does it.
func (f *file) release() error {
	if f.closed {
		return fs.ErrClosed
	}
	m := f.mount
	err := f.usable()
	if err == nil {
		err = f.flush()
	} else if f.cached == nil || len(f.cached.unsent) == 0 {
		err = nil // there was nothing left to lose
	}
	f.closed = true
	if m.process != nil {
		m.process.files = without(m.process.files, f)
	}
	if m.faulty && f.boot == m.disk.boot {
		f.node.opens--
		m.disk.openFiles--
		m.disk.reclaim(f.node)
	}
	if len(f.node.unsynced) == 0 {
		f.node.unsynced = nil // or every file ever written would keep its buffers
	}
	return err
}
