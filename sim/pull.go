package sim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// exposure is an exposed buffer. Its Region is its id, then its host's name.
type exposure struct {
	process *Process
	id      uint64
	buf     []byte
	sum     uint64
	revoked bool
}

const regionIDBytes = 8

// Expose implements env.Network.
func (p *Process) Expose(buf []byte) (env.Region, error) {
	p.enter("Expose")
	w := p.world
	x := &exposure{process: p, id: w.newID(), buf: buf, sum: digest(buf)}
	if p.alive {
		w.net.exposed[x.id], p.exposed = x, append(p.exposed, x)
	}
	w.record(x.sum)
	if w.Tracing() {
		w.tracef(w.actor(), "expose region %d, %d bytes", x.id, len(buf))
	}
	return append(binary.BigEndian.AppendUint64(nil, x.id), p.host.name...), nil
}

func (w *World) parseRegion(r env.Region) (id uint64, host *Host) {
	if len(r) < regionIDBytes {
		return 0, nil
	}
	return binary.BigEndian.Uint64(r), w.host(string(r[regionIDBytes:]))
}

// Exposed returns a region's buffer, or nil once it has been revoked. It leaves
// no mark on the history.
func (w *World) Exposed(r env.Region) []byte {
	id, _ := w.parseRegion(r)
	if x := w.net.exposed[id]; x != nil {
		return x.buf
	}
	return nil
}

// Revoke implements env.Network.
func (p *Process) Revoke(r env.Region) {
	p.enter("Revoke")
	w := p.world
	id, _ := w.parseRegion(r)
	if x := w.net.exposed[id]; x != nil && x.process == p {
		x.revoke()
		if w.Tracing() {
			w.tracef(w.actor(), "revoke region %d", id)
		}
	}
}

func (x *exposure) revoke() {
	x.revoked = true
	x.process.exposed = without(x.process.exposed, x)
	delete(x.process.world.net.exposed, x.id)
}

// Pull implements env.Network. As with RDMA, the owner takes no part in it.
func (p *Process) Pull(r env.Region, dst []byte, timeout time.Duration) error {
	t, w := p.enterBlocking("Pull"), p.world
	id, owner := w.parseRegion(r)
	if owner == nil {
		return errors.New("pull: the region is malformed")
	}
	err := p.pull(t, id, owner, dst, p.host.after(timeout))
	w.recordOutcome(err)
	if w.Tracing() {
		w.tracef(t.String(), "pull region %d from %s%s", id, owner.name, outcome(err))
	}
	if err != nil {
		return fmt.Errorf("pull from %s: %w", owner.name, err)
	}
	return nil
}

func (p *Process) pull(t *task, id uint64, owner *Host, dst []byte, deadline time.Duration) error {
	w, n := p.world, &p.world.net
	if !p.host.linkTo(owner).cross(t, 0, deadline) {
		return ErrTimedOut
	}
	x := n.exposed[id]
	if !owner.linkTo(p.host).cross(t, len(dst), deadline) {
		return ErrTimedOut
	}
	switch {
	case x == nil:
		return ErrRevoked
	case len(dst) != len(x.buf):
		return fmt.Errorf("the region has %d bytes, not %d", len(x.buf), len(dst))
	case x.revoked && len(dst) > 0 && n.dice.chance(n.faults.PullGarbage):
		w.fault(p.name, "net.pull-garbage")
		copy(dst, x.buf)
		n.dice.garble(dst)
		return nil
	case x.revoked:
		return ErrRevoked
	case n.dice.chance(n.faults.PullFail):
		w.fault(p.name, "net.pull-fail")
		copy(dst, x.buf[:n.dice.below(len(dst)+1)])
		return ErrReset
	case digest(x.buf) != x.sum:
		panic("sim: process " + x.process.name + " changed a buffer while it was exposed")
	}
	copy(dst, x.buf)
	return nil
}
