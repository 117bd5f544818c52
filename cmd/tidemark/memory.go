package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/tidemark-log/tidemark/runtime/config"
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
// It reports whether the limit is so tight that easeMemoryLimit must run.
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

// easeMemoryLimit never returns. The roles of serve are seldom all at their caps. While they are,
// the limit gives way, since one below what is alive would have the collector run all the time.
func easeMemoryLimit() {
	const leastGarbage = 64 << 20
	limit, live := debug.SetMemoryLimit(-1), []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(250 * time.Millisecond) {
		metrics.Read(live)
		debug.SetMemoryLimit(max(limit, int64(live[0].Value.Uint64())+leastGarbage))
	}
}
