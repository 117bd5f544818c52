package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// ballast raises the least heap at which the collector runs. A replay keeps next
// to nothing and allocates a page at a time, so without it there is a collection
// every few pages, and the memory goes back to the kernel in between. It is never
// touched, and so never resident.
var ballast []byte

// clientBallast is for commands that run no node.
const clientBallast = 32 << 20

// roleMargin is a lone role's room for garbage and frames. With the program's own
// pages, which the limit does not count, it keeps the process within 100 MB of its cap.
const roleMargin = 48 << 20

// limitMemory lets garbage gather up to a quarter of the cap, and makes the
// collector work harder near the cap, where it would otherwise let the heap double.
// It reports whether the limit is so tight that governMemory must run.
func limitMemory(cfg config.Config) (tight bool) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return false
	}
	budget := int64(cfg.MemoryCap())
	ballast = make([]byte, min(budget/4, 256<<20))
	margin := int64(roleMargin)
	if tight = cfg.Daemon == config.AllRoles; tight {
		margin = -min(programBytes, budget/8)
	}
	debug.SetMemoryLimit(budget + margin + int64(len(ballast)))
	return tight
}

// programBytes is about what serve has resident beside the Go runtime's memory: the code, and the catalog's file.
const programBytes = 64 << 20

// governMemory never returns. It keeps serve near its cap in two ways.
//
// No role's share covers connections, which can be thousands. They hold about twice the bytes of their
// stacks, and the grapher lends those, since all that it loses by that is the size of its files.
//
// And the roles are seldom all at their caps. While they are, the collector's limit gives
// way, since one below what is alive would have it run all the time.
func governMemory(running *atomic.Pointer[node.Node]) {
	const leastGarbage, rolesStacks = 32 << 20, 8 << 20
	limit := debug.SetMemoryLimit(-1)
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for range time.Tick(250 * time.Millisecond) {
		metrics.Read(samples)
		live, stacks := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
		debug.SetMemoryLimit(max(limit, live+stacks+runtimeBytes+leastGarbage))
		if n := running.Load(); n != nil {
			n.BorrowMemory(2*max(stacks-rolesStacks, 0))
		}
	}
}

// runtimeBytes is about what the collector's own tables and half-used spans take.
const runtimeBytes = 32 << 20
