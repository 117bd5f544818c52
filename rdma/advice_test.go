//go:build rdma && cgo && linux

package rdma

import (
	"strings"
	"testing"
)

func TestAnIWARPDeviceIsDeclined(t *testing.T) {
	if err := checkTransport("mlx5_0", infiniBand); err != nil {
		t.Error(err)
	}
	if err := checkTransport("siw0", iWARP); err == nil || !strings.Contains(err.Error(), "siw0 speaks iWARP") {
		t.Errorf("got %v", err)
	}
}
