package sim

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
)

// mount is one way of seeing a disk.
type mount struct {
	disk    *Disk
	process *Process  // nil: calls take no time and need no task
	nfs     *nfsCache // nil: the disk is local
	faulty  bool
	durable bool // shows only what is stored, and changes nothing
}

func (m *mount) host() *Host {
	if m.process == nil {
		return nil
	}
	return m.process.host
}

// lookup returns what the mount takes to have the name, or nil.
func (m *mount) lookup(e entry) *node {
	switch {
	case m.durable:
		return e.dir.storedEntries.nodes[e.name]
	case m.nfs != nil:
		return m.nfs.lookup(e)
	default:
		return e.node()
	}
}

// learn shows an NFS client what the server has just told it about a name.
func (m *mount) learn(e entry) {
	if m.nfs != nil {
		e.dir.syncEntries() // an NFS server commits a change to a directory before it answers
		m.nfs.learn(e)
	}
}

// expect says why n is not a node of the kind, if it is not.
func expect(n *node, kind nodeKind) error {
	switch {
	case n == nil:
		return fs.ErrNotExist
	case n.kind == kind:
		return nil
	case n.kind == symlink:
		return env.ErrSymlink
	case n.kind == directory:
		return errIsDir
	default:
		return env.ErrNotDir
	}
}

// locate follows a path as far as its last name.
func (m *mount) locate(name string) (entry, error) {
	if !fs.ValidPath(name) {
		return entry{}, fs.ErrInvalid
	}
	if name == "." {
		return entry{}, errIsDir
	}
	for dir := m.disk.root; ; {
		first, rest, more := strings.Cut(name, "/")
		if !more {
			return entry{dir, first}, nil
		}
		dir, name = m.lookup(entry{dir, first}), rest
		if err := expect(dir, directory); err != nil {
			return entry{}, err
		}
	}
}

func (m *mount) find(name string, kind nodeKind) (*node, error) {
	n := m.disk.root
	if name != "." {
		e, err := m.locate(name)
		if err != nil {
			return nil, err
		}
		n = m.lookup(e)
	}
	return n, expect(n, kind)
}

// locateToChange is locate for a call that would alter the entry.
func (m *mount) locateToChange(name string) (entry, error) {
	if m.durable {
		return entry{}, fs.ErrPermission
	}
	return m.locate(name)
}

// locateToUnlink is locateToChange for a file that must be there, both
// as the mount sees it and in truth.
func (m *mount) locateToUnlink(name string) (entry, error) {
	e, err := m.locateToChange(name)
	switch {
	case err != nil:
		return e, err
	case m.lookup(e) == nil:
		return e, fs.ErrNotExist
	case e.node() == nil:
		m.learn(e)
		return e, fs.ErrNotExist
	case e.node().kind == directory:
		return e, errIsDir
	case e.node().kind == symlink:
		return e, env.ErrSymlink
	default:
		return e, nil
	}
}

// add gives a new node a name. Whether that is free is for the server to say.
func (m *mount) add(name string, n *node) error {
	if name == "." {
		return fs.ErrExist
	}
	e, err := m.locateToChange(name)
	if err != nil {
		return err
	}
	defer m.learn(e)
	if e.node() != nil {
		return fs.ErrExist
	}
	m.disk.apply(&change{dir: e.dir, new: e.name, node: n}, m.host())
	return nil
}

func (m *mount) Create(name string) (env.File, error) { return m.open(OpCreate, name) }
func (m *mount) Open(name string) (env.File, error)   { return m.open(OpOpen, name) }
func (m *mount) Edit(name string) (env.File, error)   { return m.open(OpEdit, name) }

func (m *mount) open(op Op, name string) (env.File, error) {
	var f *file
	err := m.do(call{op: op, name: name, grows: op == OpCreate}, func() error {
		n, err := m.nodeToOpen(op, name)
		if err == nil {
			f = m.newFile(n, name, op != OpOpen)
		}
		return err
	})
	if err == nil {
		return f, nil
	}
	if f != nil {
		_ = f.release() // the call has failed already
	}
	return nil, err
}

func (m *mount) nodeToOpen(op Op, name string) (*node, error) {
	switch {
	case op == OpCreate:
		n := &node{}
		return n, m.add(name, n)
	case op == OpEdit && m.durable:
		return nil, fs.ErrPermission
	default:
		return m.find(name, regular)
	}
}

func (m *mount) Mkdir(name string) error {
	return m.do(call{op: OpMkdir, name: name, grows: true}, func() error { return m.add(name, newDirectory()) })
}

func (m *mount) Rename(from, to string) error {
	return m.do(call{op: OpRename, name: from, target: to}, func() error {
		target, err := m.locateToChange(to)
		if err != nil {
			return err
		}
		source, err := m.locateToUnlink(from)
		if err != nil {
			return err
		}
		switch replaced := target.node(); {
		case replaced == source.node(): // POSIX does nothing, even if the names differ
		case replaced != nil && replaced.kind == directory:
			return errIsDir
		case replaced != nil && replaced.kind == symlink:
			return env.ErrSymlink
		default:
			m.disk.move(source, target, m.host())
		}
		m.learn(source)
		m.learn(target)
		return nil
	})
}

func (m *mount) Remove(name string) error {
	return m.do(call{op: OpRemove, name: name}, func() error {
		e, err := m.locateToUnlink(name)
		if err == nil {
			m.disk.apply(&change{dir: e.dir, old: e.name}, m.host())
			m.learn(e)
		}
		return err
	})
}

// inDir makes a call on a directory, which means opening it.
func (m *mount) inDir(op Op, name string, act func(dir *node)) error {
	return m.do(call{op: op, name: name}, func() error {
		dir, err := m.find(name, directory)
		if err != nil {
			return err
		}
		if m.nfs != nil {
			m.nfs.openDir(dir)
		}
		act(dir)
		return nil
	})
}

func (m *mount) List(name string) ([]string, error) {
	var names []string
	err := m.inDir(OpList, name, func(dir *node) {
		switch {
		case m.durable:
			names = dir.storedEntries.names()
		case m.nfs != nil:
			names = m.nfs.list(dir)
		default:
			names = dir.entries.names()
		}
	})
	if err != nil {
		return nil, err
	}
	return slices.Clone(names), nil
}

func (m *mount) SyncDir(name string) error {
	return m.inDir(OpSyncDir, name, func(dir *node) {
		if !m.durable {
			dir.syncEntries()
		}
	})
}

func (m *mount) Revalidate(name string) error { return m.inDir(OpRevalidate, name, func(*node) {}) }

func (m *mount) Free() (int64, error) {
	if err := m.do(call{op: OpFree, name: "."}, func() error { return nil }); err != nil {
		return 0, err
	}
	return m.disk.free(), nil
}
