package scenarios

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// seeds returns the first and last seed to run.
func seeds(t *testing.T, first, last uint64) (uint64, uint64) {
	var err error
	if one := os.Getenv("TIDEMARK_SIM_SEED"); one != "" {
		_, err = fmt.Sscan(one, &first)
		last = first
	} else if many := os.Getenv("TIDEMARK_SIM_SEEDS"); many != "" {
		_, err = fmt.Sscanf(many, "%d-%d", &first, &last)
	}
	if err != nil || last < first {
		t.Fatalf("TIDEMARK_SIM_SEED is a number, and TIDEMARK_SIM_SEEDS a range such as 1-500: %v", err)
	}
	return first, last
}

func TestSimRandomSeeds(t *testing.T) {
	first, last := seeds(t, 1, 500)
	var trace io.Writer
	if first == last && testing.Verbose() {
		trace = os.Stdout
	}
	var total Tally
	var next atomic.Uint64
	var mu sync.Mutex
	var workers sync.WaitGroup
	next.Store(first)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := next.Add(1) - 1; seed <= last; seed = next.Add(1) - 1 {
				result := Run(Generate(seed), trace)
				if result.Err != nil {
					t.Errorf("seed %d: %v\nTo see it again, with its trace:\n\tTIDEMARK_SIM_SEED=%d go test -v -run SimRandomSeeds ./scenarios", seed, result.Err, seed)
				}
				mu.Lock()
				total.Add(result.Tally)
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	t.Logf("%+v", total)
}
