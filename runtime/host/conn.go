package host

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// link carries frames: a pipe within one Network, or a stream between two.
// One goroutine may send and one receive, while any closes it.
type link interface {
	send(frames []env.Frame) error
	offer(f env.Frame, from *Process) bool
	recv() (env.Frame, error)
	bearer() uint64
	close()
}

// conn is a link as the tasks of one Process use it.
type conn struct {
	process *Process
	link    link
	closed  bool
}

// Dial connects to an endpoint, in memory if its host and port are absent or the Network's own.
func (p *Process) Dial(addr env.Addr, timeout time.Duration) (env.Conn, error) {
	return p.connect(func() (link, error) {
		ctx, cancel := context.WithTimeout(p.life, timeout)
		defer cancel()
		return p.network.dial(ctx, addr)
	})
}

// connect offloads open, and records its link for Stop to close.
func (p *Process) connect(open func() (link, error)) (env.Conn, error) {
	var l link
	var err error
	p.unlocked(func() { l, err = open() })
	defer p.checkAlive() // The check may unwind the task, so the link is recorded first.
	if err != nil {
		return nil, err
	}
	c := &conn{process: p, link: l}
	p.conns[c] = struct{}{}
	return c, nil
}

// disconnect takes the Process off the network.
func (p *Process) disconnect() {
	for _, l := range p.listeners {
		p.network.unlisten(l)
	}
	p.listeners = nil
	for c := range p.conns {
		c.Close()
	}
	p.network.regions.revokeAll(p)
}

func (c *conn) Send(frames ...env.Frame) (err error) {
	if err := c.usable(); err != nil {
		return err
	}
	for _, f := range frames {
		if err := checkFrameSize(uint64(len(f.Head)), uint64(len(f.Body))); err != nil {
			return err
		}
	}
	c.process.Offload(func() { err = c.link.send(frames) })
	return err
}

func (c *conn) Offer(f env.Frame) bool {
	return !c.closed && len(f.Head)+len(f.Body) <= env.MaxFrameBytes && c.link.offer(f, c.process)
}

func (c *conn) Recv() (f env.Frame, err error) {
	err = c.usable()
	if err == nil {
		c.process.Offload(func() { f, err = c.link.recv() })
	}
	return f, err
}

func (c *conn) Bearer() uint64 { return c.link.bearer() }

func (c *conn) usable() error {
	c.process.checkAlive()
	if c.closed {
		return net.ErrClosed
	}
	return nil
}

func (c *conn) Close() {
	if !c.closed {
		c.closed = true
		delete(c.process.conns, c)
		c.link.close()
	}
}

func checkFrameSize(head, body uint64) error {
	if head+body > env.MaxFrameBytes {
		return fmt.Errorf("a frame of %d bytes is over the limit of %d", head+body, env.MaxFrameBytes)
	}
	return nil
}
