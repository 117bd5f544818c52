//go:build rdma && cgo && linux

package rdma

// #include "shim.h"
import "C"

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/netip"
	"syscall"
	"unsafe"
)

// The kinds of event that we tell apart. Every other kind ends a connection.
const (
	addressResolved  = C.RDMA_CM_EVENT_ADDR_RESOLVED
	routeResolved    = C.RDMA_CM_EVENT_ROUTE_RESOLVED
	connectRequested = C.RDMA_CM_EVENT_CONNECT_REQUEST
	established      = C.RDMA_CM_EVENT_ESTABLISHED
	deviceRemoved    = C.RDMA_CM_EVENT_DEVICE_REMOVAL
)

// resolveTimeoutMillis only ends the kernel's efforts. Callers have their own deadlines.
const resolveTimeoutMillis = 5000

// events is a channel of the connection manager (CM).
type events struct {
	c     *C.struct_rdma_event_channel
	ready *descriptor
}

type event struct {
	id           connID
	name         string
	kind, status int
	secret       secret // of a connect request
}

func (e event) String() string { return fmt.Sprintf("%s (status %d)", e.name, e.status) }

func newEvents() (events, error) {
	c, errno := C.tm_create_events()
	c, err := made(c, errno)
	if err != nil {
		return events{}, err
	}
	ready, err := newDescriptor(int(c.fd))
	if err != nil {
		C.tm_destroy_events(c)
		return events{}, err
	}
	return events{c, ready}, nil
}

func (ch events) next(ctx context.Context) (event, error) {
	var e C.struct_tm_event
	err := ch.ready.await(ctx, func() error {
		result, errno := C.tm_take_event(ch.c, &e)
		return check(result, errno)
	})
	return event{connID{e.id}, C.GoString(e.name), int(e.kind), int(e.status), *(*secret)(unsafe.Pointer(&e.secret))}, err
}

func (ch events) close() {
	ch.ready.close()
	C.tm_destroy_events(ch.c)
}

// connID is to the CM what a socket is to TCP.
type connID struct{ c *C.struct_rdma_cm_id }

func (ch events) newID() (connID, error) {
	c, errno := C.tm_create_id(ch.c)
	c, err := made(c, errno)
	return connID{c}, err
}

// close also destroys the queue pair, after which none of its READs writes to memory.
func (id connID) close() { C.tm_destroy_id(id.c) }

// bind takes a free port on the device that has the address.
func (id connID) bind(address netip.Addr) error {
	result, errno := C.tm_bind(id.c, sockaddr(netip.AddrPortFrom(address, 0)))
	if result == 0 && id.c.verbs == nil {
		return syscall.ENODEV // a loopback or wildcard address binds to no device
	}
	return check(result, errno)
}

func (id connID) device() string { return C.GoString(&id.c.verbs.device.name[0]) }

func (id connID) transport() int { return int(id.c.verbs.device.transport_type) }

func (id connID) port() uint16 { return uint16(C.tm_port(id.c)) }

func (id connID) listen() error {
	result, errno := C.tm_listen(id.c)
	return check(result, errno)
}

func (id connID) resolveAddress(from netip.Addr, to netip.AddrPort) error {
	result, errno := C.tm_resolve_address(id.c, sockaddr(netip.AddrPortFrom(from, 0)), sockaddr(to), resolveTimeoutMillis)
	return check(result, errno)
}

func (id connID) resolveRoute() error {
	result, errno := C.tm_resolve_route(id.c, resolveTimeoutMillis)
	return check(result, errno)
}

func (id connID) createQueuePair(d domain, q completions) error {
	result, errno := C.tm_create_qp(id.c, d.c, q.c)
	return advise(check(result, errno))
}

func (id connID) connect(s [C.TM_SECRET_BYTES]byte) error {
	result, errno := C.tm_connect(id.c, unsafe.Pointer(&s))
	return check(result, errno)
}

func (id connID) accept() error {
	result, errno := C.tm_accept(id.c)
	return check(result, errno)
}

func (id connID) reject() { C.tm_reject(id.c) }

func sockaddr(a netip.AddrPort) unsafe.Pointer {
	port := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, a.Port()))
	if a.Addr().Is4() {
		return unsafe.Pointer(&syscall.RawSockaddrInet4{Family: syscall.AF_INET, Port: port, Addr: a.Addr().As4()})
	}
	return unsafe.Pointer(&syscall.RawSockaddrInet6{Family: syscall.AF_INET6, Port: port, Addr: a.Addr().As16()})
}
