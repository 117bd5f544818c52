package daemon

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// ballast raises the least heap at which the collector runs. A replay keeps next
// to nothing and allocates a page at a time, so without it there is a collection
// every few pages, and the memory goes back to the kernel in between. It is never
// touched, and so never resident.
var ballast []byte

// AddBallast is for a program that runs no node. LimitMemory replaces this ballast with its own.
func AddBallast() { ballast = make([]byte, clientBallast) }

// UseLittleMemory undoes AddBallast, for a program that runs on every node, where memory counts for more than speed.
func UseLittleMemory() {
	const garbagePercent = 50
	ballast = nil
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(garbagePercent)
	}
	debug.FreeOSMemory() // The next collection would otherwise still count the ballast.
}

const clientBallast, mostBallast = 32 << 20, 256 << 20

// roleMargin is a lone role's room for garbage and frames. With the program's own
// pages, which the limit does not count, it keeps the process within 100 MB of its cap.
const roleMargin = 48 << 20

// LimitMemory lets garbage gather up to a quarter of the cap, and makes the collector work
// harder near the cap, where it would otherwise let the heap double. It also governs
// the memory until stop is called. Running returns the node to borrow from, or nil.
func LimitMemory(cfg config.Config, running func() *node.Node) (stop func()) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	budget := int64(cfg.MemoryCap())
	ballast = make([]byte, min(budget/4, mostBallast))
	limit := budget + int64(len(ballast)) + roleMargin
	if cfg.Daemon == config.AllRoles {
		limit -= roleMargin + min(programBytes, budget/8)
	}
	debug.SetMemoryLimit(limit)
	ctx, stop := context.WithCancel(context.Background())
	go governMemory(ctx, limit, running)
	return stop
}

// programBytes is about what serve has resident beside the Go runtime's memory: the code, and the catalog's file.
const programBytes = 64 << 20

// governMemory keeps the process near its cap in two ways, until ctx ends.
//
// No role's share covers connections, which can be thousands. They use about twice the bytes of their
// stacks. The grapher lends that memory, since the only cost to it is smaller files.
//
// And the roles are seldom all at their caps. While they are, the collector's limit gives
// way, since a limit below what is alive would have the collector run all the time.
func governMemory(ctx context.Context, limit int64, running func() *node.Node) {
	const leastGarbage, rolesStacks = 32 << 20, 8 << 20
	const interval = 250 * time.Millisecond
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for range time.Tick(interval) {
		if ctx.Err() != nil {
			return
		}
		metrics.Read(samples)
		live, stacks := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
		debug.SetMemoryLimit(max(limit, live+stacks+runtimeBytes+leastGarbage))
		if n := running(); n != nil {
			n.BorrowMemory(2 * max(stacks-rolesStacks, 0))
		}
	}
}

// runtimeBytes is about what the collector's own tables and half-used spans take.
const runtimeBytes = 32 << 20
