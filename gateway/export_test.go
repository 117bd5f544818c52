package gateway

import (
	"maps"
	"slices"
	"testing"
	"time"
)

// Routes returns the patterns of the gateway's own.
func (g *Gateway) Routes() []string {
	return append(slices.Collect(maps.Keys(g.routes())), describeRoute, proofRoute)
}

// ShortenHeartbeat is for a test that does not run in parallel.
func ShortenHeartbeat(t *testing.T) {
	usual := heartbeat
	heartbeat = time.Nanosecond
	t.Cleanup(func() { heartbeat = usual })
}

// ReadTimeout is what an upload must be able to outlast.
const ReadTimeout = readTimeout
