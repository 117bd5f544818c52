package daemon

import (
	"os"
	"runtime"
)

// addSpareThreads lets a few more goroutines run than a small machine has cores. Go gives a goroutine that comes back
// from the disk no priority, so the WAL's writer would wait, and the disk with it, for up to 10 ms behind the
// encoding of files. The kernel runs a thread that wakes at once.
func addSpareThreads() {
	threads := runtime.GOMAXPROCS(0)
	if spare := spareThreads(runtime.NumCPU(), threads); spare > 0 { // Setting any number stops Go from following a quota.
		runtime.GOMAXPROCS(threads + spare)
	}
}

// spareThreads returns how many threads to add to the number that Go has chosen. If Go uses fewer than all
// cores, it has found a CPU quota, under which more threads would only be throttled.
func spareThreads(cores, threads int) int {
	const spare, fewCores = 2, 8
	if os.Getenv("GOMAXPROCS") != "" || threads != cores || cores >= fewCores {
		return 0
	}
	return spare
}
