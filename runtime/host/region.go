package host

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// A region's first byte names its transport, which defines the rest. For
// memory that is the Network's random identity and then a serial number.
const (
	memoryTransport = 1
	identityBytes   = 16
	serialBytes     = 8
)

// pullStepBytes is how much of a pull Revoke may have to wait for.
const pullStepBytes = 256 << 10

var errRevoked = errors.New("the region has been revoked")

// regions is the buffers that the Processes of one Network have exposed.
type regions struct {
	prefix []byte

	mu      sync.Mutex
	serial  uint64
	exposed map[uint64]*exposure
}

type exposure struct {
	owner *Process

	mu      sync.RWMutex // keeps pulls off a buffer that its owner has back
	buf     []byte
	revoked bool
}

// Expose lets the Processes of the same Network pull buf.
func (p *Process) Expose(buf []byte) (env.Region, error) {
	return p.network.regions.add(&exposure{owner: p, buf: buf}), nil
}

// Revoke ends an exposure. No pull reads the buffer after it has returned.
func (p *Process) Revoke(r env.Region) { p.network.regions.revoke(r) }

// Pull copies an exposed buffer. Waiting for no peer, it needs no timeout.
func (p *Process) Pull(r env.Region, dst []byte, _ time.Duration) error {
	return env.Do(p, func() error {
		e, err := p.network.regions.find(r)
		if err != nil {
			return err
		}
		return e.copyTo(dst)
	})
}

func newRegions() *regions {
	prefix := make([]byte, 1+identityBytes)
	prefix[0] = memoryTransport
	_, _ = rand.Read(prefix[1:]) // never fails
	return &regions{prefix: prefix, exposed: map[uint64]*exposure{}}
}

func (t *regions) add(e *exposure) env.Region {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.serial++
	t.exposed[t.serial] = e
	return binary.BigEndian.AppendUint64(bytes.Clone(t.prefix), t.serial)
}

func (t *regions) parse(r env.Region) (serial uint64, err error) {
	switch {
	case len(r) > 0 && r[0] != memoryTransport:
		return 0, fmt.Errorf("the region needs transport %d, which this build lacks", r[0])
	case len(r) != len(t.prefix)+serialBytes:
		return 0, errors.New("the region is malformed")
	case !bytes.HasPrefix(r, t.prefix):
		return 0, errors.New("the region is in another program's memory, and no transport reaches it")
	}
	return binary.BigEndian.Uint64(r[len(t.prefix):]), nil
}

func (t *regions) find(r env.Region) (*exposure, error) {
	serial, err := t.parse(r)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.exposed[serial]; e != nil {
		return e, nil
	}
	return nil, errRevoked
}

func (t *regions) revoke(r env.Region) {
	if serial, err := t.parse(r); err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.remove(serial)
	}
}

func (t *regions) revokeAll(owner *Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for serial, e := range t.exposed {
		if e.owner == owner {
			t.remove(serial)
		}
	}
}

func (t *regions) remove(serial uint64) {
	if e := t.exposed[serial]; e != nil {
		delete(t.exposed, serial)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.revoked = true
	}
}

func (e *exposure) copyTo(dst []byte) error {
	if len(dst) != len(e.buf) {
		return fmt.Errorf("the region has %d bytes, not %d", len(e.buf), len(dst))
	}
	for at := 0; at < len(dst); at += pullStepBytes {
		if !e.copyStep(dst, at) {
			return errRevoked
		}
	}
	return nil
}

func (e *exposure) copyStep(dst []byte, at int) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if !e.revoked {
		copy(dst[at:min(at+pullStepBytes, len(dst))], e.buf[at:])
	}
	return !e.revoked
}
