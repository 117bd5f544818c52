package sim

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// parcel is what a packet carries: a frame, or the end of its connection.
type parcel struct {
	frame  env.Frame
	sum    uint64 // of the frame as it was sent
	end    error
	abrupt bool // the end voids the frames that are still unread
}

// weight is a frame's size on the wire. Empty frames too must fill a window.
func weight(f env.Frame) int { return 64 + len(f.Head) + len(f.Body) }

// packet is a parcel from its sending until it is read or lost. Packets are reused.
type packet struct {
	parcel
	from  *conn
	timer timer
	next  *packet
}

func (c *conn) post(load parcel, arrival time.Duration) {
	w := c.process.world
	var p *packet
	if last := len(w.net.spare) - 1; last >= 0 {
		p, w.net.spare = w.net.spare[last], w.net.spare[:last]
	} else {
		p = &packet{}
		p.timer.fire = p.arrive
	}
	p.parcel, p.from = load, c
	c.unread += weight(load.frame)
	w.timers.set(&p.timer, arrival)
}

func (p *packet) arrive() {
	w, link, to := p.from.process.world, p.from.link, p.from.peer
	switch {
	case link.cloggedUntil > w.now:
		w.timers.postpone(&p.timer, link.cloggedUntil)
	case link.dead():
		if lost := p.discard(); lost.end == nil && w.Tracing() {
			w.tracef(link.String(), "lost on a dead link: %s", w.describe(lost.frame))
		}
	case p.end != nil:
		if p.abrupt {
			to.inbox.discardAll()
		}
		to.end(p.discard().end)
	case to.err != nil:
		// This is how a sender learns that the host has restarted, or that the
		// news of a close was lost.
		p.discard()
		to.hangUp(ErrReset)
	default:
		to.inbox.push(p)
		to.arrived.wakeAll()
	}
}

// discard gives the packet's room back to its sender, and returns what it carried.
func (p *packet) discard() parcel {
	load, from := p.parcel, p.from
	from.unread -= weight(load.frame)
	from.room.wakeAll()
	p.parcel, p.from = parcel{}, nil
	n := &from.process.world.net
	n.spare = append(n.spare, p)
	return load
}

type packetQueue struct{ first, last *packet }

func (q *packetQueue) empty() bool { return q.first == nil }

func (q *packetQueue) push(p *packet) {
	if q.empty() {
		q.first = p
	} else {
		q.last.next = p
	}
	q.last = p
}

func (q *packetQueue) pop() *packet {
	p := q.first
	q.first, p.next = p.next, nil
	return p
}

func (q *packetQueue) discardAll() {
	for !q.empty() {
		q.pop().discard()
	}
}
