package main

import (
	"os"
	"runtime/debug"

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
func limitMemory(cfg config.Config) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	budget, margin := int64(cfg.MemoryCap()), int64(roleMargin)
	if cfg.Daemon == config.AllRoles {
		margin = max(budget/2, 64<<20) // for the catalog too
	}
	ballast = make([]byte, min(budget/4, 256<<20))
	debug.SetMemoryLimit(budget + margin + int64(len(ballast)))
}
