//go:build rdma && cgo && linux

package rdma

import (
	"bytes"
	"net/netip"
	"reflect"
	"testing"
)

func sampleHandle(address string) handle {
	return handle{peer{netip.MustParseAddrPort(address), secret{1, 2, 3}}, 7, payloadBytes + 1, []place{{1 << 40, 5}, {1 << 41, 6}}}
}

func TestHandleRoundTrip(t *testing.T) {
	for _, address := range []string{"192.0.2.1:4000", "[2001:db8::1]:4000"} {
		want := sampleHandle(address)
		if got, err := decodeHandle(want.encode()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v and the error %v, want %v", got, err, want)
		}
	}
}

func TestMalformedHandles(t *testing.T) {
	whole := sampleHandle("192.0.2.1:4000").encode()
	bad := [][]byte{
		append(bytes.Clone(whole), 0),
		forge(t, whole, func(h *handle) { h.stamp = 0 }), // which every free block has
		forge(t, whole, func(h *handle) { h.size = -1 }),
		forge(t, whole, func(h *handle) { h.size, h.blocks = 0, nil }),
	}
	for n := range whole {
		bad = append(bad, whole[:n])
	}
	for _, b := range bad {
		_, err := decodeHandle(b)
		fails(t, err, "malformed")
	}
	_, err := decodeHandle(append([]byte{handleVersion + 1}, whole[1:]...))
	fails(t, err, "version 2", "same release")
}
