//go:build rdma && cgo && linux

package rdma

// #cgo LDFLAGS: -ldl
// #include "shim.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"unsafe"
)

// depth is how many READs a connection may have under way.
const depth = C.TM_DEPTH

// What a registration allows.
const (
	remoteRead = C.IBV_ACCESS_REMOTE_READ
	localWrite = C.IBV_ACCESS_LOCAL_WRITE
)

// The transports of devices. RoCE counts as InfiniBand.
const (
	infiniBand = C.IBV_TRANSPORT_IB
	iWARP      = C.IBV_TRANSPORT_IWARP
)

var loadLibraries = sync.OnceValue(func() error {
	if failure := C.tm_load(); failure != nil {
		return fmt.Errorf("%s: install libibverbs and librdmacm (in Debian: librdmacm1 and ibverbs-providers)", C.GoString(failure))
	}
	return nil
})

// check turns a call's result into an error. After a success, errno means nothing.
func check(result C.int, errno error) error {
	if result >= 0 {
		return nil
	}
	return cmp.Or(errno, error(syscall.EIO))
}

// made is check for a call that returns a new object.
func made[T any](object *T, errno error) (*T, error) {
	if object != nil {
		return object, nil
	}
	return nil, cmp.Or(errno, error(syscall.EIO))
}

// domain is a protection domain: its connections reach its registrations, and no others.
type domain struct{ c *C.struct_ibv_pd }

// newDomain returns a domain on the device that id is bound to.
func newDomain(id connID) (domain, error) {
	c, errno := C.tm_alloc_pd(id.c.verbs)
	c, err := made(c, errno)
	return domain{c}, err
}

func (d domain) close() error {
	result, errno := C.tm_dealloc_pd(d.c)
	return check(result, errno)
}

// registration is memory that the device may reach.
type registration struct{ c *C.struct_ibv_mr }

// register pins memory, which must not be Go's: the collector knows nothing of the device.
func (d domain) register(memory []byte, access int) (registration, error) {
	c, errno := C.tm_register(d.c, unsafe.Pointer(&memory[0]), C.size_t(len(memory)), C.int(access))
	c, err := made(c, errno)
	return registration{c}, advise(err)
}

func (r registration) place() place { return place{uint64(uintptr(r.c.addr)), uint32(r.c.rkey)} }

func (r registration) close() error {
	result, errno := C.tm_deregister(r.c)
	return check(result, errno)
}

// completions is a completion queue.
type completions struct {
	c     *C.struct_ibv_cq
	ready *descriptor
}

func (d domain) newCompletions() (completions, error) {
	c, errno := C.tm_create_cq(d.c.context)
	c, err := made(c, errno)
	if err != nil {
		return completions{}, advise(err)
	}
	ready, err := newDescriptor(int(c.channel.fd))
	if err != nil {
		C.tm_destroy_cq(c)
		return completions{}, err
	}
	return completions{c, ready}, nil
}

// await waits for the oldest READ that is under way.
func (q completions) await(ctx context.Context) error {
	var status C.int
	err := q.ready.await(ctx, func() (errno error) {
		status, errno = C.tm_take_completion(q.c)
		return check(status, errno)
	})
	if err == nil && status != C.IBV_WC_SUCCESS {
		return errors.New("the device reports: " + C.GoString(C.tm_status_name(status)))
	}
	return err
}

func (q completions) close() {
	q.ready.close()
	C.tm_destroy_cq(q.c)
}

// postRead starts a READ. With fence, it begins only when all before it are done.
func (id connID) postRead(into registration, from place, size int, fence bool) error {
	result, errno := C.tm_post_read(id.c, into.c, C.uint32_t(size), C.uint64_t(from.address), C.uint32_t(from.key), C.bool(fence))
	return check(result, errno)
}
