package main

import (
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/internal/testing/rig"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
	"github.com/tidemark-log/tidemark/internal/tools/mutants/switched"
	"github.com/tidemark-log/tidemark/scenarios"
)

// plainProgram is built once for all the tests.
var plainProgram string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tidemark-sim")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	plainProgram = filepath.Join(dir, "tidemark-sim")
	if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", plainProgram, ".").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, out)
	}
	m.Run()
}

func build(t *testing.T, flags ...string) string {
	t.Helper()
	if len(flags) == 0 {
		return plainProgram
	}
	program := filepath.Join(t.TempDir(), "tidemark-sim")
	testtools.Run(t, "go", append(append([]string{"build", "-o", program}, flags...), ".")...)
	return program
}

// call returns what the program printed, on both outputs if it fails.
func call(t *testing.T, status int, program string, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%q: %v, want status %d\n%.2000s\n%s", args, err, status, &stdout, &stderr)
	}
	if status == 0 {
		return stdout.String()
	}
	return stdout.String() + stderr.String()
}

func mentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%.3000s", want, text)
		}
	}
}

func TestOneSeedGivesOneHash(t *testing.T) {
	plain := build(t)
	others := map[string]string{"the same build": plain}
	if flags := rig.RaceFlags(); flags != nil {
		others["-race"] = build(t, flags...)
	}
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	hashes := map[string]bool{}
	for seed := range 12 {
		args := []string{"run", "--seed", strconv.Itoa(seed), "--out", t.TempDir()}
		want := call(t, 0, plain, args...)
		hashes[want] = true
		for name, program := range others {
			for _, cores := range []string{"1", "7"} {
				t.Setenv("GOMAXPROCS", cores)
				if got := call(t, 0, program, args...); got != want {
					t.Errorf("seed %d, %s, GOMAXPROCS=%s: %q, want %q", seed, name, cores, got, want)
				}
			}
		}
		if traced := call(t, 0, plain, append(args, "--trace")...); !strings.HasSuffix(traced, want) || strings.Count(traced, "\n") < 1000 {
			t.Errorf("seed %d: the trace is short, or has changed the hash", seed)
		}
	}
	if len(hashes) != 12 {
		t.Errorf("different seeds share a hash: %v", hashes)
	}
}

func TestSweepsReportAndShard(t *testing.T) {
	program := build(t)
	mentions(t, call(t, 0, program, "sweep", "--seeds", "1-6"), "6 run, 0 failed", "simulated", "power-cut", "never: ")
	sweep := func(args ...string) (r report) {
		if err := json.Unmarshal([]byte(call(t, 0, program, append([]string{"sweep", "--json"}, args...)...)), &r); err != nil {
			t.Fatal(err)
		}
		return r
	}
	whole, first, second := sweep("--seeds", "1-6"), sweep("--seeds", "1-2"), sweep("--seeds", "3-6")
	if whole.Tally.Simulated != first.Tally.Simulated+second.Tally.Simulated || whole.Run != 6 {
		t.Errorf("two shards do not add up to the whole: %+v, %+v, %+v", first, second, whole)
	}
	if r := sweep("--seeds", "1-1000000", "--time", "300ms"); r.Run == 0 || r.Seeds != (scenarios.Seeds{First: 1, Last: r.Run}) {
		t.Errorf("a budget should leave the first seeds run: %v, %d", r.Seeds, r.Run)
	}
	mentions(t, call(t, 1, program, "sweep", "--seeds", "1", "--all-probes"), "never reached")
	mentions(t, call(t, 2, program, "sweep", "--seeds", "9-3"), "rising range")
	mentions(t, call(t, 2, program, "run"), "seed case")
	mentions(t, call(t, 2, program, "run", "--case", ""), "--case is empty")
	mentions(t, call(t, 2, program, "sweep", "--time", "0"), "above 0")
	mentions(t, call(t, 1, program, "shrink", "--seed", "1"), "nothing to shrink")
	mentions(t, call(t, 1, program, "run", "--case", "main.go"), "main.go is no case", "line 1")
}

// smallestFailure returns, of the first seeds in which a replay has an event twice, the one that is quickest to shrink.
func smallestFailure(t *testing.T, mutant string) string {
	var r report
	err := json.NewDecoder(strings.NewReader(call(t, 1, mutant, "sweep", "--json", "--max-failures=8", "--seeds", "1-100", "--out", ""))).Decode(&r)
	twice := slices.DeleteFunc(r.Failures, func(f failure) bool { return !strings.Contains(f.Error, "comes twice in") })
	if len(twice) == 0 {
		t.Fatalf("no seed has an event twice: %v", err)
	}
	size := func(f failure) int {
		faults, steps, _ := scenarios.Generate(f.Seed).Size()
		return 10*faults + steps
	}
	return strconv.FormatUint(slices.MinFunc(twice, func(a, b failure) int { return size(a) - size(b) }).Seed, 10)
}

func TestAFailureIsShownAndShrunk(t *testing.T) {
	t.Chdir("../..")
	out := t.TempDir()
	mentions(t, call(t, 0, build(t), "mutants", "no-deduplication", "--out", out), "no-deduplication", "caught by")
	mutant := filepath.Join(out, "mutants", "tidemark-sim")
	t.Setenv(switched.Variable, "no-deduplication")
	text := call(t, 1, mutant, "sweep", "--seeds", smallestFailure(t, mutant), "--out", out)
	seed := regexp.MustCompile(`tidemark-sim run --seed (\d+)`).FindStringSubmatch(text)[1]
	page, err := os.ReadFile(filepath.Join(out, "seed-"+seed+".html"))
	if err != nil {
		t.Fatal(err)
	}
	mentions(t, string(page), "comes twice in", `"culprit":true`, "send to keeper", "Porcupine", "srcdoc=")

	mentions(t, call(t, 0, mutant, "shrink", "--seed", seed, "--out", out), "comes twice in")
	saved := filepath.Join(out, "seed-"+seed+"-small.json")
	small, err := scenarios.LoadCase(saved)
	if _, steps, _ := small.Size(); err != nil || steps > 30 {
		t.Errorf("the saved case has %d steps: %v", steps, err)
	}
	mentions(t, call(t, 1, mutant, "run", "--case", saved, "--out", out), "comes twice in")
	mentions(t, call(t, 0, build(t), "run", "--case", saved), "trace hash")
}
