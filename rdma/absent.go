//go:build !(rdma && cgo && linux)

package rdma

import (
	"context"
	"errors"
)

var errAbsent = errors.New("this build has no RDMA transport: build it on Linux with cgo and `-tags rdma`")

// Transport cannot be opened in this build.
type Transport struct{}

// Open fails, since this build has no transport.
func Open(Options) (*Transport, error) { return nil, errAbsent }

func (*Transport) Expose([]byte) ([]byte, error)              { return nil, errAbsent }
func (*Transport) Revoke([]byte)                              {}
func (*Transport) Pull(context.Context, []byte, []byte) error { return errAbsent }
func (*Transport) Close() error                               { return nil }
func (*Transport) Device() string                             { return "" }
func (*Transport) Stats() Stats                               { return Stats{} }
