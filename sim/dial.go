package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

type listener struct {
	process   *Process
	addr      env.Addr
	backlog   []*conn
	accepting waitQueue
}

// Listen implements env.Network. The endpoint "x" on the host "h" is "h/x".
func (p *Process) Listen(endpoint string) (env.Listener, error) {
	p.enter("Listen")
	l := &listener{process: p, addr: env.Addr(p.host.name + "/" + endpoint)}
	if p.host.listeners[endpoint] != nil {
		return nil, fmt.Errorf("listen on %s: the address is in use", l.addr)
	}
	if p.alive {
		p.host.listeners[endpoint] = l
		p.endpoints = append(p.endpoints, endpoint)
		p.world.event(p.name, "listens on "+string(l.addr))
	}
	return l, nil
}

func (l *listener) Addr() env.Addr { return l.addr }

func (l *listener) Accept() env.Conn {
	t := l.process.enterBlocking("Accept")
	t.mayDawdle()
	for len(l.backlog) == 0 {
		t.wait(&l.accepting, never)
	}
	c := l.backlog[0]
	l.backlog = l.backlog[1:]
	return c
}

// Dial implements env.Network. An address without a host means the caller's.
func (p *Process) Dial(addr env.Addr, timeout time.Duration) (env.Conn, error) {
	t, w := p.enterBlocking("Dial"), p.world
	l, err := p.reach(t, addr, p.host.after(timeout))
	w.recordText(string(addr))
	w.recordOutcome(err)
	if w.Tracing() {
		w.tracef(t.String(), "dial %s%s", addr, outcome(err))
	}
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", addr, err)
	}
	near, far := newConn(p, l.process), newConn(l.process, p)
	near.peer, far.peer = far, near
	l.backlog = append(l.backlog, far)
	l.accepting.wakeAll()
	return near, nil
}

// reach makes the handshake. As it is the kernel that answers, a paused process
// is reached, and a dead one on a live host is refused.
func (p *Process) reach(t *task, addr env.Addr, deadline time.Duration) (*listener, error) {
	hostName, endpoint := addr.Split()
	to := p.host
	if hostName != "" {
		to = p.world.host(hostName)
	}
	if to == nil {
		t.sleepUntil(min(deadline, p.world.in(p.world.net.delay(0))))
		return nil, errors.New("no such host")
	}
	for p.host.linkTo(to).cross(t, 0, deadline) && to.linkTo(p.host).cross(t, 0, deadline) {
		if l := to.listeners[endpoint]; l != nil {
			return l, nil
		}
		if to.powered {
			return nil, ErrRefused
		}
	}
	return nil, ErrTimedOut
}
