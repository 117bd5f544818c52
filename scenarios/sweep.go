package scenarios

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"

	"github.com/tidemark-log/tidemark/sim"
)

// Seeds is a range of seeds, with both ends.
type Seeds struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// ParseSeeds reads "A-B", or one seed.
func ParseSeeds(text string) (Seeds, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, err1 := strconv.ParseUint(strings.TrimSpace(from), 10, 63)
	last, err2 := strconv.ParseUint(strings.TrimSpace(to), 10, 63)
	if err1 != nil || err2 != nil || last < first {
		return Seeds{}, fmt.Errorf("%q is neither a seed nor a rising range of seeds, such as 1-500", text)
	}
	return Seeds{first, last}, nil
}

func (s Seeds) String() string { return fmt.Sprintf("%d-%d", s.First, s.Last) }

// TuneCollector trades memory for speed, leaving the pace alone if GOGC is set.
// A run makes much garbage and keeps next to nothing, and each collection shrinks
// the stacks of its tasks, which then have to grow again.
func TuneCollector() {
	sim.KeepCoroutines()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(4000)
		debug.SetMemoryLimit(int64(runtime.GOMAXPROCS(0)+1) * (256 << 20))
	}
}

// These say which seeds are run twice, to check the simulator itself, and which have a trace the second time, which must change nothing.
const repeatEvery, traceEvery = 20, 200

// RunSeed runs the case of a seed.
func RunSeed(seed uint64) Result {
	if seed%repeatEvery == 0 {
		return RunTwice(Generate(seed), nil)
	}
	return Run(Generate(seed), nil)
}

// RunTwice is Run, and fails too if a second run goes differently.
func RunTwice(c Case, trace io.Writer) Result {
	result := Run(c, trace)
	if trace == nil && c.Seed%traceEvery == 0 {
		trace = io.Discard
	} else {
		trace = nil
	}
	if again := Run(c, trace); again.Hash != result.Hash {
		result.Err = violation(CheckRepeatable, "the trace hash was %016x, and then %016x%s", result.Hash, again.Hash, firstDifference(c))
	}
	return result
}

// firstDifference says where two more runs part, if they do.
func firstDifference(c Case) string {
	var one, other strings.Builder
	Run(c, &one)
	Run(c, &other)
	a, b := strings.Split(one.String(), "\n"), strings.Split(other.String(), "\n")
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return fmt.Sprintf("; two traces part at line %d:\n\t%s\n\t%s", i+1, a[i], b[i])
		}
	}
	return ""
}

// Sweep calls run for each seed, on all cores, and done with each result, one
// at a time. When the context ends it begins no more, so the seeds that it has
// run are always the first of the range.
func Sweep(ctx context.Context, seeds Seeds, run func(seed uint64) Result, done func(seed uint64, r Result)) {
	var mu sync.Mutex
	var workers sync.WaitGroup
	next := seeds.First
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for next <= seeds.Last && ctx.Err() == nil {
				seed := next
				next++
				result := unlocked(&mu, func() Result { return run(seed) })
				done(seed, result)
			}
		})
	}
	workers.Wait()
}

func unlocked(mu *sync.Mutex, run func() Result) Result {
	mu.Unlock()
	defer mu.Lock()
	return run()
}
