//go:build rdma && cgo && linux

package rdma

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const blockBytes = 1 << 20

// block is a piece of registered memory.
type block struct {
	registration
	memory []byte
}

// pool registers blocks as they are first needed, and keeps them until it is
// closed. To deregister one earlier would break the connection of any peer that
// still tried to read it. As all blocks are alike, nothing ever has to make room.
type pool struct {
	domain domain
	access int
	limit  int // in blocks

	mu        sync.Mutex
	all, free []*block
	returned  chan struct{} // closed and replaced when blocks come back
}

func newPool(d domain, access, limit int) *pool {
	return &pool{domain: d, access: access, limit: limit, returned: make(chan struct{})}
}

// take returns n blocks at once, so that two takers cannot starve each other
// with half of what they need. If the pool cannot grow, it waits for those in use.
func (p *pool) take(ctx context.Context, n int) ([]*block, error) {
	for {
		blocks, returned, err := p.tryTake(n)
		if returned == nil {
			return blocks, err
		}
		select {
		case <-returned:
		case <-ctx.Done():
			return nil, fmt.Errorf("%w while waiting for memory: %w", context.Cause(ctx), err)
		}
	}
}

// tryTake returns a channel beside its error if waiting can help.
func (p *pool) tryTake(n int) ([]*block, <-chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.free) < n {
		if err := p.grow(); err != nil && len(p.all) < n {
			return nil, nil, err
		} else if err != nil {
			return nil, p.returned, err
		}
	}
	rest := len(p.free) - n
	blocks := slices.Clone(p.free[rest:])
	p.free = p.free[:rest]
	return blocks, nil, nil
}

func (p *pool) grow() error {
	if len(p.all) == p.limit {
		return fmt.Errorf("the %d MiB that may be registered are in use", p.limit*blockBytes>>20)
	}
	// Without MAP_POPULATE, a read-only registration could pin the shared page of zeros.
	memory, err := unix.Mmap(-1, 0, blockBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
	if err != nil {
		return fmt.Errorf("cannot map memory for RDMA: %w", err)
	}
	r, err := p.domain.register(memory, p.access)
	if err != nil {
		return errors.Join(fmt.Errorf("cannot register memory for RDMA: %w", err), unix.Munmap(memory))
	}
	b := &block{r, memory}
	p.all, p.free = append(p.all, b), append(p.free, b)
	return nil
}

func (p *pool) put(blocks []*block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, blocks...)
	close(p.returned)
	p.returned = make(chan struct{})
}

func (p *pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.all)
}

// close releases every block. Memory that the device will not give up stays mapped.
func (p *pool) close() (failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.all {
		err := b.close()
		if err == nil {
			err = unix.Munmap(b.memory)
		}
		failure = errors.Join(failure, err)
	}
	p.all, p.free = nil, nil
	return failure
}
