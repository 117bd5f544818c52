package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/scenarios"
)

// report is how a sweep went.
type report struct {
	Seeds     scenarios.Seeds `json:"seeds"` // those that were run
	Run       uint64          `json:"run"`
	Failures  []failure       `json:"failures"`
	Seconds   float64         `json:"seconds"`
	Cores     int             `json:"cores"`
	Tally     scenarios.Tally `json:"tally"`
	Unreached []string        `json:"unreached"`
}

type failure struct {
	Seed  uint64          `json:"seed"`
	Check scenarios.Check `json:"check"`
	Error string          `json:"error"`
	Page  string          `json:"page,omitempty"`
}

func (r *report) String() string {
	var b strings.Builder
	for _, f := range r.Failures {
		fmt.Fprintf(&b, "seed %d: %s\n\t%s\n", f.Seed, f.Error, subject{seed: f.Seed}.command())
		if f.Page != "" {
			fmt.Fprintf(&b, "\t%s\n", f.Page)
		}
		b.WriteString("\n")
	}
	t, coreSeconds := r.Tally, r.Seconds*float64(r.Cores)
	share := func(n int) string { return fmt.Sprintf("%.1f%%", 100*float64(n)/float64(max(t.Replays, 1))) }
	row := func(name, format string, args ...any) {
		fmt.Fprintf(&b, "%-10s %s\n", name, fmt.Sprintf(format, args...))
	}
	row("seeds", "%v: %d run, %d failed, in %.1f s on %d cores", r.Seeds, r.Run, len(r.Failures), r.Seconds, r.Cores)
	row("simulated", "%v", t.Simulated.Round(time.Second))
	row("speed", "%.1f seeds and %.0f simulated seconds in a second on each core", float64(r.Run)/coreSeconds, t.Simulated.Seconds()/coreSeconds)
	row("appends", "%d acknowledged", t.Appends)
	row("replays", "%d: %s complete, %s degraded, %s partial, %s ended with an error such as \"not exist\"",
		t.Replays, share(t.Complete), share(t.Degraded), share(t.Partial), share(t.Replays-t.Complete-t.Degraded-t.Partial))
	row("", "%s complete and overlapping an append; %s that, and in a history for porcupine", share(t.Overlapping), share(t.ModelledOverlapping))
	row("porcupine", "%d operations; the slowest search took %v", t.Modelled, t.SlowestSearch.Round(time.Millisecond))
	row("faults", "%s", columns(t.Faults))
	row("mishaps", "%s", columns(t.Mishaps))
	row("probes", "%d reached, %d never", len(t.Probes), len(r.Unreached))
	for _, name := range r.Unreached {
		row("", "never: %s", name)
	}
	return b.String()
}

func columns(counts map[string]int) string {
	var b strings.Builder
	for i, name := range slices.Sorted(maps.Keys(counts)) {
		if i > 0 && i%3 == 0 {
			b.WriteString("\n           ")
		} else if i > 0 {
			b.WriteString("   ")
		}
		fmt.Fprintf(&b, "%-21s %8d", name, counts[name])
	}
	return b.String()
}
