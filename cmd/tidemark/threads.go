package main

import (
	"os"
	"runtime"
)

// addSpareThreads lets a few more goroutines run than a small machine has cores. Go gives one that comes back
// from the disk no priority, so the WAL's writer would wait, and the disk with it, for up to 10 ms behind the
// encoding of files. The kernel runs a thread that wakes at once. If Go uses fewer than all cores, it has
// found a CPU quota, under which more threads would only be throttled.
func addSpareThreads() {
	const spare, fewCores = 2, 8
	if cores := runtime.NumCPU(); os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == cores && cores < fewCores {
		runtime.GOMAXPROCS(cores + spare)
	}
}
