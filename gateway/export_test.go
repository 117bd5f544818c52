package gateway

import (
	"maps"
	"slices"
)

// Routes returns the patterns of the gateway's own.
func (g *Gateway) Routes() []string {
	return append(slices.Collect(maps.Keys(g.routes())), describeRoute, proofRoute)
}

// ReadTimeout is what an upload must be able to outlast.
const ReadTimeout = readTimeout
