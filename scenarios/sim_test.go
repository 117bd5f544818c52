package scenarios

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	TuneCollector()
	// Pass -rapid.seed=0 to explore.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// sweepSeeds runs something under the given seeds, or those that the environment
// names. One seed under -v prints its trace.
func sweepSeeds(t *testing.T, seeds Seeds, run func(seed uint64, trace io.Writer) Result) (total Tally, asGiven bool) {
	t.Helper()
	asGiven = true
	for _, key := range []string{"TIDEMARK_SIM_SEEDS", "TIDEMARK_SIM_SEED"} {
		if text := os.Getenv(key); text != "" {
			var err error
			if seeds, err = ParseSeeds(text); err != nil {
				t.Fatalf("%s: %v", key, err)
			}
			asGiven = false
		}
	}
	var trace io.Writer
	if seeds.First == seeds.Last && testing.Verbose() {
		trace = os.Stdout
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	Sweep(ctx, seeds, func(seed uint64) Result { return run(seed, trace) }, func(seed uint64, r Result) {
		if total.Add(r.Tally); r.Err != nil && ctx.Err() == nil {
			stop()
			command := fmt.Sprintf("TIDEMARK_SIM_SEED=%d go test -v -run '^%s$' ./scenarios", seed, t.Name())
			t.Errorf("seed %d: %v\nTo see it again, with its trace:\n\t%s\n%s", seed, r.Err, command,
				writePage(t, seed, command, func(trace io.Writer) Result { return run(seed, trace) }))
		}
	})
	return total, asGiven && !t.Failed()
}

// writePage returns a line that says where the page is.
func writePage(t *testing.T, seed uint64, command string, run func(io.Writer) Result) string {
	dir, _ := filepath.Abs("../sim-failures")
	path := filepath.Join(dir, fmt.Sprintf("%s-%d.html", strings.ReplaceAll(t.Name(), "/", "-"), seed))
	_ = os.MkdirAll(dir, 0o755) // WritePage tells of a failure
	if err := WritePage(path, command, run); err != nil {
		return fmt.Sprint("There is no page: ", err)
	}
	return "The page is " + path
}

func TestSimRandomSeeds(t *testing.T) {
	seeds := Seeds{1, 3000}
	if testing.Short() {
		seeds.Last = 500
	}
	total, asGiven := sweepSeeds(t, seeds, func(seed uint64, trace io.Writer) Result {
		if trace != nil {
			return RunTwice(Generate(seed), trace)
		}
		return RunSeed(seed)
	})
	t.Logf("%v simulated, %d appends; %d replays, of which %d complete, and %d of those overlapping an append",
		total.Simulated, total.Appends, total.Replays, total.Complete, total.Overlapping)
	if !asGiven || testing.Short() {
		return
	}
	if 2*total.Complete < total.Replays || 4*total.ModelledOverlapping < total.Replays {
		t.Error("too few replays are complete and overlap an append for porcupine to mean much")
	}
	if unreached := total.Unreached(); len(unreached) > 0 {
		t.Errorf("no seed reaches %q", unreached)
	}
}

// Each of these seeds once showed a bug that none of the first 3000 shows.
func TestSimSeedsThatFailed(t *testing.T) {
	for bug, seed := range map[string]uint64{
		"a planner that is cut off goes on leading":          830004459,
		"files written after a rollback pass for lost ones":  830007047,
		"a rebuild trusts a directory without its mark":      820000163,
		"a follower misses a gap after a WAL goes back":      800004291,
		"an alarm outlasts a record that a power cut took":   870003132,
		"a playback looks for lost files in every pass":      2714,
		"a client turns from the only visor that answers":    892000238,
		"later files pass for those of an emptied directory": 892015838,
		"the inventory waits for a long merge":               891004475,
		"a late registration ends a store's session":         891016414,
		"a load is stored again under another time":          800006531,
		"a seq that a cursor has read ahead is used again":   895000360,
		"a WAL without a name counts as two lost copies":     899002111,
		"a store refuses a disk of a passing catalog":        895002606,
	} {
		if err := RunSeed(seed).Err; err != nil {
			t.Errorf("seed %d (%s): %v", seed, bug, err)
		}
	}
}

// A saved case is run under other seeds too, since any change to the core
// reshuffles the one that it was saved with.
func TestSimSavedCases(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.json")
	if path := os.Getenv("TIDEMARK_SIM_CASE"); path != "" {
		paths = []string{path}
	}
	if len(paths) == 0 {
		t.Error("there are no saved cases")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".json"), func(t *testing.T) {
			saved, err := LoadCase(path)
			if err != nil {
				t.Fatal(err)
			}
			sweepSeeds(t, Seeds{saved.Seed, saved.Seed + 49}, func(seed uint64, trace io.Writer) Result {
				c := saved
				c.Seed = seed
				return Run(c, trace)
			})
		})
	}
}
