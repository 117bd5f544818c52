//go:build rdma && cgo && linux

package rdma

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"math/bits"
	"net/netip"
	"slices"
	"sync/atomic"
)

// maxAccepted bounds the peers' connections. The CM does not tell of a host that
// has lost power, so the oldest makes way: a peer that still lives connects again.
var maxAccepted = 8 * maxPulls

// listener admits the peers that know its secret. From then on the device serves them.
type listener struct {
	events events
	id     connID
	device string
	self   peer
	log    *slog.Logger

	domain      domain
	completions completions // which a queue pair must have, although these post nothing
	accepted    []connID    // oldest first

	connections atomic.Int64
	refused     atomic.Uint64
}

func bindListener(address netip.Addr, devices []string, log *slog.Logger) (*listener, error) {
	ch, err := newEvents()
	if err != nil {
		return nil, fmt.Errorf("cannot open the RDMA connection manager: %w; is the device's driver installed (in Debian: ibverbs-providers)?", err)
	}
	id, err := ch.newID()
	if err != nil {
		ch.close()
		return nil, fmt.Errorf("cannot use the RDMA connection manager: %w", err)
	}
	l := &listener{events: ch, id: id, log: log}
	if err := id.bind(address); err != nil {
		l.close()
		return nil, errNotOnDevice(address, devices, err)
	}
	if err := checkTransport(id.device(), id.transport()); err != nil {
		l.close()
		return nil, err
	}
	l.device, l.self.address = id.device(), netip.AddrPortFrom(address, id.port())
	_, _ = rand.Read(l.self.secret[:]) // never fails
	return l, nil
}

func (l *listener) listen(d domain) (err error) {
	l.domain = d
	l.completions, err = d.newCompletions()
	if err != nil {
		return err
	}
	return l.id.listen()
}

// serve handles the CM's events until ctx ends or the device is lost.
func (l *listener) serve(ctx context.Context) error {
	for {
		switch e, err := l.events.next(ctx); {
		case ctx.Err() != nil:
			if e.kind == connectRequested {
				e.id.close()
			}
			return context.Cause(ctx)
		case err != nil:
			return l.fail(err)
		case e.kind == connectRequested:
			l.admit(e)
		case e.id == l.id && e.kind == deviceRemoved:
			return l.fail(e)
		case e.kind != established:
			l.drop(e.id)
		}
	}
}

func (l *listener) fail(cause any) error {
	l.log.Error("RDMA has stopped working; restart the process once the device is back", "device", l.device, "cause", cause)
	return fmt.Errorf("the RDMA device %s was lost with %v: restart the process", l.device, cause)
}

func (l *listener) admit(request event) {
	if subtle.ConstantTimeCompare(request.secret[:], l.self.secret[:]) != 1 {
		if n := l.refused.Add(1); bits.OnesCount64(n) == 1 { // ever more seldom, so that nobody can flood the log
			l.log.Warn("refused an RDMA connection without this process's secret", "refused", n)
		}
		request.id.reject()
		request.id.close()
		return
	}
	if len(l.accepted) == maxAccepted {
		l.drop(l.accepted[0])
	}
	err := request.id.createQueuePair(l.domain, l.completions)
	if err == nil {
		err = request.id.accept()
	}
	if err != nil {
		l.log.Warn("cannot accept an RDMA connection", "error", err)
		request.id.close() // which rejects it
		return
	}
	l.accepted = append(l.accepted, request.id)
	l.connections.Add(1)
}

func (l *listener) drop(id connID) {
	if i := slices.Index(l.accepted, id); i >= 0 {
		l.accepted = slices.Delete(l.accepted, i, i+1)
		id.close()
		l.connections.Add(-1)
	}
}

// hangUp gives back all that the listener has in the domain, once serve has returned.
func (l *listener) hangUp() {
	for len(l.accepted) > 0 {
		l.drop(l.accepted[0])
	}
	if l.completions != (completions{}) {
		l.completions.close()
	}
}

func (l *listener) close() {
	l.id.close()
	l.events.close()
}
