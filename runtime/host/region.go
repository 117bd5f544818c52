package host

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

var (
	errRevoked   = errors.New("the region has been revoked")
	errMalformed = errors.New("the region is malformed")
)

// region is what an env.Region says:
//
//	version (1 byte), id, length (2 bytes), host:port, handle
type region struct {
	id       regionID
	hostPort string // It is empty if the region's Network advertises no address.
	handle   []byte // The handle is for Bulk, and is empty without that.
}

const regionVersion = 2

// regionID is random, so a program that has restarted knows none of the old ids.
type regionID [16]byte

func (r region) encode() env.Region {
	b := append([]byte{regionVersion}, r.id[:]...)
	b = binary.BigEndian.AppendUint16(b, uint16(len(r.hostPort)))
	return append(append(b, r.hostPort...), r.handle...)
}

func parseRegion(b env.Region) (region, error) {
	const lengthAt = 1 + len(regionID{})
	if len(b) > 0 && b[0] != regionVersion {
		return region{}, fmt.Errorf("the region has version %d, and this release knows %d", b[0], regionVersion)
	}
	if len(b) < lengthAt+2 {
		return region{}, errMalformed
	}
	length, rest := int(binary.BigEndian.Uint16(b[lengthAt:])), b[lengthAt+2:]
	if len(rest) < length {
		return region{}, errMalformed
	}
	return region{regionID(b[1:]), string(rest[:length]), rest[length:]}, nil
}

// Expose lets the Processes of the same Network pull buf. If the Network
// advertises an address, the cluster's other programs can pull it too.
func (p *Process) Expose(buf []byte) (_ env.Region, err error) {
	r := region{hostPort: p.network.options.Advertise}
	p.Offload(func() {
		r.handle, err = p.network.exposeBulk(buf)
		if err == nil {
			r.id = p.network.regions.add(&exposure{owner: p, buf: buf, handle: r.handle})
		}
	})
	if err != nil {
		return nil, err
	}
	return r.encode(), nil
}

// Revoke ends an exposure. No pull in memory or through the port reads the
// buffer after it has returned. It waits for no peer.
func (p *Process) Revoke(encoded env.Region) {
	if r, err := parseRegion(encoded); err == nil {
		p.network.regions.revoke(r.id)
	}
}

// Pull fills dst from an exposed buffer, by the best way that reaches it.
func (p *Process) Pull(encoded env.Region, dst []byte, timeout time.Duration) error {
	return env.Do(p, func() error {
		n := p.network
		r, err := parseRegion(encoded)
		if err != nil {
			return err
		}
		if e := n.regions.find(r.id); e != nil {
			return e.copyTo(dst)
		}
		switch r.hostPort {
		case "":
			return fmt.Errorf("%w, or is in another program that advertises no address", errRevoked)
		case n.options.Advertise:
			return errRevoked
		}
		ctx, cancel := context.WithTimeout(p.life, timeout)
		defer cancel()
		if err := n.pullRemote(ctx, r, dst, timeout); err != nil {
			return fmt.Errorf("from %s: %w", r.hostPort, err)
		}
		return nil
	})
}

// regions is the buffers that the Processes of one Network have exposed.
type regions struct {
	bulk Bulk

	mu      sync.Mutex
	exposed map[regionID]*exposure
}

type exposure struct {
	owner  *Process
	buf    []byte
	handle []byte

	life    context.Context // It ends when the region is revoked.
	end     context.CancelFunc
	reading sync.RWMutex // It keeps pulls off a buffer that its owner has back.
}

func (t *regions) add(e *exposure) (id regionID) {
	e.life, e.end = context.WithCancel(context.Background())
	_, _ = rand.Read(id[:]) // It never fails.
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exposed[id] = e
	return id
}

func (t *regions) find(id regionID) *exposure {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.exposed[id]
}

func (t *regions) revoke(id regionID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(id)
}

func (t *regions) revokeAll(owner *Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, e := range t.exposed {
		if e.owner == owner {
			t.remove(id)
		}
	}
}

func (t *regions) remove(id regionID) {
	e := t.exposed[id]
	if e == nil {
		return
	}
	delete(t.exposed, id)
	e.end()
	e.reading.Lock()
	defer e.reading.Unlock()
	if len(e.handle) > 0 {
		t.bulk.Revoke(e.handle)
	}
}

// read runs use unless the exposure has ended. Revoke waits for it, so it must
// be short, or stop when e.life ends.
func (e *exposure) read(use func() error) error {
	e.reading.RLock()
	defer e.reading.RUnlock()
	if e.life.Err() != nil {
		return errRevoked
	}
	return use()
}

func (e *exposure) copyTo(dst []byte) error {
	if len(dst) != len(e.buf) {
		return wrongSize(uint64(len(e.buf)), dst)
	}
	return e.read(func() error {
		for at := 0; at < len(dst); at += stepBytes {
			if e.life.Err() != nil {
				return errRevoked
			}
			copy(dst[at:min(at+stepBytes, len(dst))], e.buf[at:])
		}
		return nil
	})
}

func wrongSize(size uint64, dst []byte) error {
	return fmt.Errorf("the region has %d bytes, not %d", size, len(dst))
}
