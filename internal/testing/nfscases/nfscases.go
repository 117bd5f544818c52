// Package nfscases is a table of what two NFS clients see of each other's work.
// Its own test holds the simulator's model to the table, and `make test-vm`
// holds Linux to both the table and the model.
//
// This package is implementation and may change.
package nfscases

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// Case is a few steps on the clients a and b, which start with the empty directory "d".
type Case struct {
	Name string
	// V3 and V4 are what Linux's clients see, if they are quicker than their caches' timeouts.
	V3, V4 string
	// LookupPositive is the mount option lookupcache=positive, and CacheFor is actimeo unless it is 0.
	LookupPositive bool
	CacheFor       time.Duration

	steps func(a, b *client)
}

// Stage is two mounts of one empty share.
type Stage struct {
	// A and B run some work on either client.
	A, B  func(work func(env.FS))
	Sleep func(time.Duration)
}

// Play returns all that the clients saw, with spaces between.
func (c Case) Play(s Stage) string {
	var seen []string
	a, b := &client{on: s.A, sleep: s.Sleep, seen: &seen}, &client{on: s.B, sleep: s.Sleep, seen: &seen}
	a.mkdir("d")
	// A client's first look at a changed directory asks the server anyway, which would hide its caches.
	for _, dir := range []string{".", "d", ".", "d"} {
		b.revalidate(dir)
	}
	c.steps(a, b)
	a.close()
	b.close()
	return strings.Join(seen, " ")
}

// client notes what it sees, and any failure of what it does.
type client struct {
	on    func(func(env.FS))
	sleep func(time.Duration)
	seen  *[]string
	held  env.File
}

func (c *client) see(look func(env.FS) (string, error)) {
	c.on(func(disk env.FS) {
		what, err := look(disk)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			what = "absent"
		case errors.Is(err, fs.ErrExist):
			what = "exists"
		case errors.Is(err, sim.ErrStale), errors.Is(err, syscall.ESTALE):
			what = "stale"
		case err != nil:
			what = err.Error()
		}
		if what != "" {
			*c.seen = append(*c.seen, what)
		}
	})
}

func (c *client) do(act func(env.FS) error) {
	c.see(func(disk env.FS) (string, error) { return "", act(disk) })
}

func (c *client) mkdir(name string)  { c.do(func(disk env.FS) error { return disk.Mkdir(name) }) }
func (c *client) remove(name string) { c.do(func(disk env.FS) error { return disk.Remove(name) }) }
func (c *client) revalidate(dir string) {
	c.do(func(disk env.FS) error { return disk.Revalidate(dir) })
}

func (c *client) create(name, content string) { c.store(env.FS.Create, name, 0, content) }

func (c *client) edit(name string, offset int64, content string) {
	c.store(env.FS.Edit, name, offset, content)
}

func (c *client) store(open func(env.FS, string) (env.File, error), name string, offset int64, content string) {
	c.do(func(disk env.FS) error {
		f, err := open(disk, name)
		if err != nil {
			return err
		}
		_, err = f.WriteAt([]byte(content), offset)
		return errors.Join(err, f.Sync(), f.Close())
	})
}

func (c *client) replace(name, content string) {
	c.create(name+".new", content)
	c.do(func(disk env.FS) error { return disk.Rename(name+".new", name) })
}

func (c *client) list(dir string) {
	c.see(func(disk env.FS) (string, error) {
		names, err := disk.List(dir)
		return "[" + strings.Join(names, ",") + "]", err
	})
}

// read opens a file afresh.
func (c *client) read(name string) {
	c.see(func(disk env.FS) (string, error) {
		f, err := disk.Open(name)
		if err != nil {
			return "", err
		}
		defer f.Close()
		return contentOf(f)
	})
}

// hold keeps a file open, for readHeld and appendHeld.
func (c *client) hold(open func(env.FS, string) (env.File, error), name string) {
	c.do(func(disk env.FS) (err error) {
		c.held, err = open(disk, name)
		return err
	})
}

func (c *client) readHeld() { c.see(func(env.FS) (string, error) { return contentOf(c.held) }) }

func (c *client) appendHeld(content string) {
	c.do(func(env.FS) error {
		size, err := c.held.Size()
		if err == nil {
			_, err = c.held.WriteAt([]byte(content), size)
		}
		return err
	})
}

func (c *client) syncHeld() { c.do(func(env.FS) error { return c.held.Sync() }) }

func (c *client) close() {
	if c.held != nil {
		c.do(func(env.FS) error { return c.held.Close() })
		c.held = nil
	}
}

func contentOf(f env.File) (string, error) {
	size, err := f.Size()
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(io.NewSectionReader(f, 0, size))
	return "<" + string(content) + ">", err
}
