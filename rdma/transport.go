//go:build rdma && cgo && linux

package rdma

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
)

var errClosed = errors.New("the RDMA transport is closed")

// Transport exposes buffers to other processes and pulls theirs, through one
// device. It is safe for concurrent use.
type Transport struct {
	listener *listener
	domain   domain
	lent     *pool // which peers can read, and the device cannot write
	landing  *pool // which our own READs write, and no peer can reach

	life  context.Context
	end   context.CancelCauseFunc
	users sync.WaitGroup // of the device: calls under way, and our goroutines
	close func() error

	mu        sync.Mutex
	lastStamp uint64
	exposed   map[uint64]exposure // by stamp
	links     map[peer][]*link
	totals    Stats
}

// Open starts a Transport on the device that has the address. If there can be
// none, the error says what is missing.
func Open(o Options) (*Transport, error) {
	if !o.Address.IsValid() {
		return nil, errors.New("RDMA needs the IP address that peers reach this process at")
	}
	devices, err := findDevices()
	if err != nil {
		return nil, err
	}
	if err := loadLibraries(); err != nil {
		return nil, err
	}
	l, err := bindListener(o.Address.Unmap(), devices, cmp.Or(o.Log, slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	d, err := newDomain(l.id)
	if err != nil {
		l.close()
		return nil, fmt.Errorf("cannot use the RDMA device %s: %w", l.device, err)
	}
	t := &Transport{
		listener: l, domain: d, lent: newPool(d, remoteRead, maxLentBlocks), landing: newPool(d, localWrite, maxPulls*depth),
		exposed: map[uint64]exposure{}, links: map[peer][]*link{},
	}
	t.life, t.end = context.WithCancelCause(context.Background())
	t.close = sync.OnceValue(t.release)
	if err := t.start(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// start registers enough for one small transfer each way, so that a limit which
// allows none shows at once.
func (t *Transport) start() error {
	for p, n := range map[*pool]int{t.lent: 1, t.landing: depth} {
		blocks, err := p.take(t.life, n)
		if err != nil {
			return err
		}
		p.put(blocks)
	}
	if err := t.listener.listen(t.domain); err != nil {
		return fmt.Errorf("cannot listen on the RDMA device %s: %w", t.Device(), err)
	}
	t.users.Go(func() { t.end(t.listener.serve(t.life)) })
	return nil
}

// enter keeps the device open for a call, which must end with t.users.Done.
func (t *Transport) enter() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.life.Err() != nil {
		return context.Cause(t.life)
	}
	t.users.Add(1)
	return nil
}

// Close fails the pulls under way, in both directions, and gives everything
// back to the device. It may be repeated.
func (t *Transport) Close() error { return t.close() }

func (t *Transport) release() error {
	t.mu.Lock()
	t.end(errClosed)
	t.mu.Unlock()
	t.users.Wait()

	t.mu.Lock()
	clear(t.exposed)
	t.mu.Unlock()
	t.listener.hangUp()
	defer t.listener.close() // last, as the library closes a device with its last id
	return errors.Join(t.lent.close(), t.landing.close(), t.domain.close())
}

// Device returns the device's name, such as "mlx5_0".
func (t *Transport) Device() string { return t.listener.device }

func (t *Transport) address() netip.Addr { return t.listener.self.address.Addr() }

// Stats returns what the Transport holds and has done.
func (t *Transport) Stats() Stats {
	blocks := t.lent.size() + t.landing.size()
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.totals
	s.Registrations, s.RegisteredBytes, s.Exposed = blocks, int64(blocks)*blockBytes, len(t.exposed)
	s.Connections, s.RefusedPeers = int(t.listener.connections.Load()), t.listener.refused.Load()
	for _, links := range t.links {
		s.Connections += len(links)
	}
	return s
}
