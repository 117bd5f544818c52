//go:build !(rdma && cgo && linux)

package rdma

import (
	"strings"
	"testing"
)

func TestOpenNamesTheBuildTag(t *testing.T) {
	if _, err := Open(Options{}); err == nil || !strings.Contains(err.Error(), "-tags rdma") {
		t.Errorf("got the error %v", err)
	}
}
