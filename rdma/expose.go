//go:build rdma && cgo && linux

package rdma

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"
)

// An exposed buffer is copied into blocks. Each begins with room for a stamp,
// and in the first that holds a number which is never used again. Revoke wipes
// the stamp before anything else, and a pull reads it after everything else: if
// it is still there, the bytes were the right ones.
const (
	stampBytes    = 8
	payloadOffset = 64 // a cache line
	payloadBytes  = blockBytes - payloadOffset
)

const (
	// maxLentBlocks is enough for all of a keeper's deliveries at once, each with an event of the largest size.
	maxLentBlocks   = 128
	maxExposedBytes = maxLentBlocks * payloadBytes
	// exposePatience is how long Expose waits for blocks that are in use.
	exposePatience = 2 * time.Second
)

func blocksFor(size int) int { return max(1, (size+payloadBytes-1)/payloadBytes) }

// payloadOf returns the part of buf that belongs in its i-th block.
func payloadOf(buf []byte, i int) []byte {
	return buf[i*payloadBytes : min((i+1)*payloadBytes, len(buf))]
}

type exposure struct {
	blocks []*block
	size   int
}

// setStamp writes big-endian, for a peer of any kind, and in one piece.
func (e exposure) setStamp(stamp uint64) {
	word := binary.NativeEndian.Uint64(binary.BigEndian.AppendUint64(nil, stamp))
	(*atomic.Uint64)(unsafe.Pointer(&e.blocks[0].memory[0])).Store(word)
}

// scrub leaves the blocks all zeros, since peers can read the whole of one at any time.
func (e exposure) scrub() {
	for i, b := range e.blocks {
		clear(b.memory[payloadOffset:][:min(payloadBytes, e.size-i*payloadBytes)])
	}
}

// Expose copies buf to where peers can read it, and returns the handle that they
// need. Whoever has a handle can read all that this Transport ever exposes.
func (t *Transport) Expose(buf []byte) ([]byte, error) {
	if len(buf) > maxExposedBytes {
		return nil, fmt.Errorf("cannot expose %d bytes by RDMA: the most is %d", len(buf), maxExposedBytes)
	}
	if err := t.enter(); err != nil {
		return nil, err
	}
	defer t.users.Done()
	ctx, cancel := context.WithTimeoutCause(t.life, exposePatience, errors.New("timed out"))
	defer cancel()
	blocks, err := t.lent.take(ctx, blocksFor(len(buf)))
	if err != nil {
		return nil, err
	}
	h := handle{peer: t.listener.self, size: len(buf)}
	for i, b := range blocks {
		copy(b.memory[payloadOffset:], payloadOf(buf, i))
		h.blocks = append(h.blocks, b.place())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastStamp++
	h.stamp = t.lastStamp
	t.exposed[h.stamp] = exposure{blocks, len(buf)}
	t.exposed[h.stamp].setStamp(h.stamp)
	return h.encode(), nil
}

// Revoke ends an exposure: a pull of it that has not finished fails, and no
// other pull notices. It does not block, and ignores a handle that is not in force.
func (t *Transport) Revoke(encoded []byte) {
	h, err := decodeHandle(encoded)
	if err != nil || h.peer != t.listener.self {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e, ok := t.exposed[h.stamp]
	if !ok {
		return
	}
	delete(t.exposed, h.stamp)
	e.setStamp(0)
	if t.life.Err() == nil {
		t.users.Go(func() {
			e.scrub()
			t.lent.put(e.blocks)
		})
	}
}
