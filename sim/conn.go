package sim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

var errConnClosed = errors.New("use of a closed connection")

// conn is one end of a connection.
type conn struct {
	process *Process
	peer    *conn
	link    *link // towards the peer
	err     error // why it has ended; Recv returns it once the inbox is empty
	closed  bool  // by its own process

	lastArrival time.Duration // of what it has sent in order
	unread      int           // bytes that it has sent and the peer has not taken
	inbox       packetQueue

	sending, receiving bool
	room, arrived      waitQueue
}

func newConn(p, peer *Process) *conn {
	c := &conn{process: p, link: p.host.linkTo(peer.host)}
	p.conns = append(p.conns, c)
	return c
}

func (c *conn) Send(frames ...env.Frame) error {
	t := c.process.enterBlocking("Conn.Send")
	c.claim(&c.sending, "Conn.Send")
	defer func() { c.sending = false }()
	for _, f := range frames {
		if size := len(f.Head) + len(f.Body); size > env.MaxFrameBytes {
			return fmt.Errorf("a frame of %d bytes is too large", size)
		}
	}
	for _, f := range frames {
		for c.err == nil && c.congested() {
			t.wait(&c.room, never)
		}
		if c.err != nil {
			break
		}
		c.transmit(f)
	}
	err := c.err
	t.mayDawdle()
	if err != nil {
		return fmt.Errorf("send to %s: %w", c.link.to.name, err)
	}
	return nil
}

func (c *conn) Offer(f env.Frame) bool {
	c.process.enter("Conn.Offer")
	if c.sending {
		c.process.breach("Conn.Offer", "during a Send")
	}
	if c.err != nil || c.congested() || len(f.Head)+len(f.Body) > env.MaxFrameBytes || c.process.world.net.dice.oneIn(8) {
		return false
	}
	c.transmit(f)
	c.process.offered = true
	return true
}

func (c *conn) congested() bool {
	return c.unread >= cmp.Or(c.process.world.net.faults.WindowBytes, defaultWindowBytes)
}

func (c *conn) Bearer() uint64 { return c.peer.process.Bearer }

func (c *conn) claim(busy *bool, call string) {
	if *busy {
		c.process.breach(call, "by two tasks at once")
	}
	*busy = true
}

// transmit decides a frame's fate.
func (c *conn) transmit(f env.Frame) {
	f.Head, f.Body = slices.Clip(f.Head), slices.Clip(f.Body) // spare capacity does not travel
	w := c.process.world
	n, sum := &w.net, frameDigest(f)
	w.record(sum)
	if w.Tracing() {
		w.tracef(w.actor(), "send to %s: %s", c.peer.process.name, w.describe(f))
	}
	if w.OnSend != nil {
		w.OnSend(c.process, c.peer.process, f)
	}
	at := w.in(n.delay(weight(f)))
	switch {
	case c.suffers(n.faults.Loss, "net.loss"):
	case c.suffers(n.faults.Reorder, "net.reorder"):
		c.post(parcel{frame: f, sum: sum}, at+n.detour())
	default:
		c.post(parcel{frame: f, sum: sum}, c.inOrder(at))
	}
	if c.suffers(n.faults.Repeat, "net.repeat") {
		c.post(parcel{frame: f, sum: sum}, at+n.detour())
	}
	if c.suffers(n.faults.Reset, "net.reset") {
		c.end(ErrReset)
		c.reset()
	}
}

func (c *conn) suffers(chance float64, kind string) bool {
	w := c.process.world
	if !w.net.dice.chance(chance) {
		return false
	}
	w.fault(c.process.name, kind)
	return true
}

func (c *conn) inOrder(at time.Duration) time.Duration {
	c.lastArrival = max(c.lastArrival, at)
	return c.lastArrival
}

func (c *conn) Recv() (env.Frame, error) {
	t := c.process.enterBlocking("Conn.Recv")
	c.claim(&c.receiving, "Conn.Recv")
	defer func() { c.receiving = false }()
	if !c.inbox.empty() {
		t.mayDawdle()
	}
	for c.inbox.empty() {
		if c.err != nil {
			return env.Frame{}, fmt.Errorf("receive from %s: %w", c.link.to.name, c.err)
		}
		t.wait(&c.arrived, never)
	}
	got := c.inbox.pop().discard()
	if frameDigest(got.frame) != got.sum {
		panic("sim: a frame from process " + c.peer.process.name + " was changed after it was sent")
	}
	if w := t.world; w.Tracing() {
		w.tracef(t.String(), "recv from %s: %s", c.peer.process.name, w.describe(got.frame))
	}
	if t.world.OnRecv != nil {
		t.world.OnRecv(c.peer.process, c.process, got.frame)
	}
	return got.frame, nil
}

func (c *conn) Close() {
	c.process.enter("Conn.Close")
	if c.closed {
		return
	}
	if w := c.process.world; w.Tracing() {
		w.tracef(w.actor(), "hang up on %s", c.peer.process.name)
	}
	if c.err == nil {
		c.hangUp(io.EOF)
	}
	c.shut()
}

// abandon is Close by the kernel, for a dead process. What was on its way may
// arrive or not.
func (c *conn) abandon() {
	switch {
	case c.err != nil || !c.process.host.powered:
	case c.process.world.net.dice.oneIn(2):
		c.hangUp(ErrReset)
	default:
		c.reset()
	}
	c.shut()
}

// hangUp tells the peer of the end after all that was sent in order.
func (c *conn) hangUp(why error) {
	w := c.process.world
	c.post(parcel{end: why}, c.inOrder(w.in(w.net.delay(0))))
}

// reset tells the peer of the end at once, and makes it lose what it has not read.
func (c *conn) reset() {
	w := c.process.world
	c.post(parcel{end: ErrReset, abrupt: true}, w.in(w.net.delay(0)))
}

func (c *conn) shut() {
	c.closed = true
	c.process.conns = without(c.process.conns, c)
	c.inbox.discardAll()
	c.end(errConnClosed)
}

func (c *conn) end(why error) {
	if c.err == nil {
		c.err = why
	}
	c.room.wakeAll()
	c.arrived.wakeAll()
}

func (w *World) describe(f env.Frame) string {
	if w.DescribeFrame != nil {
		return w.DescribeFrame(f)
	}
	return fmt.Sprintf("%d+%d bytes", len(f.Head), len(f.Body))
}

func frameDigest(f env.Frame) uint64 { return digest(f.Head)*0x100000001b3 ^ digest(f.Body) }
