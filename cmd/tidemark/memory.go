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

// limitMemory lets garbage gather up to a quarter of the cap, and makes the
// collector work harder near the cap, where it would otherwise let the heap
// double. The margin is for garbage and the catalog.
func limitMemory(cfg config.Config) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	roles := int64(cfg.Keeper.MemoryCap)*int64(cfg.Serve.Keepers) + int64(cfg.Grapher.MemoryCap+cfg.Player.MemoryCap)
	budget := max(int64(cfg.Serve.MemoryCap), roles)
	ballast = make([]byte, min(budget/4, 256<<20))
	debug.SetMemoryLimit(budget + max(budget/2, 64<<20) + int64(len(ballast)))
}
