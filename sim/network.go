package sim

import (
	"errors"
	"time"
)

// Errors of the network. All come wrapped.
var (
	ErrRefused  = errors.New("connection refused")
	ErrReset    = errors.New("connection reset by peer")
	ErrTimedOut = errors.New("timed out")
	ErrRevoked  = errors.New("the region is not exposed")
)

// NetFaults says how the network behaves, between the processes of one host
// too. The zero value is a healthy network.
type NetFaults struct {
	// Delay is the time one way, by default 50 to 250 µs. Each byte adds a nanosecond.
	Delay Range
	// The chances for each frame: that it is lost, comes twice, is held back for
	// later ones to overtake, or breaks its connection.
	Loss, Repeat, Reorder, Reset float64
	// PullFail is the chance that a sound Pull fails.
	PullFail float64
	// PullGarbage is the chance that a Pull whose region is revoked midway
	// returns wrong bytes rather than an error.
	PullGarbage float64
	// WindowBytes is how much may be unread before Send blocks, by default 1 MiB.
	WindowBytes int
}

var defaultDelay = Range{50 * time.Microsecond, 250 * time.Microsecond}

const (
	defaultWindowBytes = 1 << 20
	// retransmit is how long a Dial or Pull waits before it tries a dead link again.
	retransmit = 200 * time.Millisecond
)

type network struct {
	dice    dice
	faults  NetFaults
	exposed map[uint64]*exposure
	spare   []*packet
}

// SetNetFaults replaces the network's behaviour.
func (w *World) SetNetFaults(f NetFaults) { w.net.faults = f }

func (n *network) delay(bytes int) time.Duration {
	return n.dice.within(n.faults.Delay.or(defaultDelay)) + time.Duration(bytes)
}

// detour is the further delay of a frame that strays. A few stray for so long
// that they arrive after their own retries.
func (n *network) detour() time.Duration {
	if n.dice.oneIn(8) {
		return n.dice.upTo(10 * time.Second)
	}
	return n.dice.upTo(20 * n.faults.Delay.or(defaultDelay).Max)
}

// link is one direction between two hosts.
type link struct {
	from, to     *Host
	blocked      bool
	cloggedUntil time.Duration
}

func (h *Host) linkTo(to *Host) *link {
	for _, l := range h.links {
		if l.to == to {
			return l
		}
	}
	l := &link{from: h, to: to}
	h.links = append(h.links, l)
	return l
}

func (l *link) String() string { return l.from.name + ">" + l.to.name }

func (l *link) dead() bool { return l.blocked || !l.to.powered }

// Block loses all that arrives from one host at the other, in that direction
// only. NFS and the catalog have faults of their own, and are not affected.
func (w *World) Block(from, to *Host) {
	l := from.linkTo(to)
	l.blocked = true
	w.fault(l.String(), "net.block")
}

// Unblock undoes Block.
func (w *World) Unblock(from, to *Host) {
	if l := from.linkTo(to); l.blocked {
		l.blocked = false
		w.event(l.String(), "unblocked")
	}
}

// UnblockAll undoes every Block. Clogs run their course.
func (w *World) UnblockAll() {
	for _, h := range w.hosts {
		for _, l := range h.links {
			w.Unblock(h, l.to)
		}
	}
}

// Clog holds what goes from one host to the other for d, and then delivers it in order.
func (w *World) Clog(from, to *Host, d time.Duration) {
	l := from.linkTo(to)
	l.cloggedUntil = max(l.cloggedUntil, w.in(d))
	w.fault(l.String(), "net.clog")
}

// cross takes a task's request or reply over the link, trying again as a
// transport would. It returns false, at the deadline, if it did not get there.
func (l *link) cross(t *task, bytes int, deadline time.Duration) bool {
	w := t.world
	for at := w.in(w.net.delay(bytes)); at < deadline; {
		t.sleepUntil(at)
		switch {
		case l.cloggedUntil > w.now:
			at = l.cloggedUntil
		case l.dead():
			at = w.in(retransmit)
		default:
			return true
		}
	}
	t.sleepUntil(deadline)
	return false
}
