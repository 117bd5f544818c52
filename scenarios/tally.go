package scenarios

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/wire"
)

// Tally counts what happened in some runs.
type Tally struct {
	Simulated time.Duration `json:"simulated_ns"`
	// Faults has the scheduled faults by kind, and Mishaps what they caused, one by one.
	Faults  map[string]int `json:"faults"`
	Mishaps map[string]int `json:"mishaps"`
	Probes  map[string]int `json:"probes"`

	// Appends counts those acknowledged, and Modelled the operations that porcupine checked.
	Appends       int           `json:"appends"`
	Modelled      int           `json:"modelled"`
	SlowestSearch time.Duration `json:"slowest_search_ns"`

	// Replays counts all that the workload began, whatever came of them.
	Replays  int `json:"replays"`
	Complete int `json:"complete"`
	Degraded int `json:"degraded"`
	Partial  int `json:"partial"`
	// Overlapping are the complete ones during which an append to their story was
	// under way, and ModelledOverlapping those of them that porcupine checked.
	Overlapping         int `json:"overlapping"`
	ModelledOverlapping int `json:"modelled_overlapping"`
}

// Add adds another tally.
func (t *Tally) Add(o Tally) {
	addCounts(&t.Faults, o.Faults)
	addCounts(&t.Mishaps, o.Mishaps)
	addCounts(&t.Probes, o.Probes)
	t.Simulated, t.SlowestSearch = t.Simulated+o.Simulated, max(t.SlowestSearch, o.SlowestSearch)
	t.Appends, t.Modelled, t.Replays = t.Appends+o.Appends, t.Modelled+o.Modelled, t.Replays+o.Replays
	t.Complete, t.Degraded, t.Partial = t.Complete+o.Complete, t.Degraded+o.Degraded, t.Partial+o.Partial
	t.Overlapping, t.ModelledOverlapping = t.Overlapping+o.Overlapping, t.ModelledOverlapping+o.ModelledOverlapping
}

func addCounts[K ~string](total *map[string]int, counts map[K]int) {
	if *total == nil {
		*total = map[string]int{}
	}
	for key, n := range counts {
		(*total)[string(key)] += n
	}
}

// Unreached returns the probes, sites of bad luck and knobs that no run came to.
func (t *Tally) Unreached() []string {
	return slices.DeleteFunc(slices.Concat(probes, badLuckSites, knobs), func(name string) bool { return t.Probes[name] > 0 })
}

func (cl *cluster) tally() Tally {
	h, stats := cl.history, cl.world.Stats()
	t := Tally{Simulated: cl.world.Now(), Mishaps: stats.Faults, Probes: stats.Probes, Modelled: h.Modelled, SlowestSearch: h.SlowestSearch}
	addCounts(&t.Faults, cl.injector.Injected)
	for _, o := range h.Operations {
		if o.Op == Append && o.Err == nil {
			t.Appends++
		}
		if o.reads() && o.Op != Follow && o.Client < len(cl.Clients) {
			t.countReplay(h, o)
		}
	}
	return t
}

func (t *Tally) countReplay(h *History, o *Operation) {
	t.Replays++
	switch {
	case o.Err != nil:
	case o.State == wire.State_PARTIAL:
		t.Partial++
	case o.State == wire.State_DEGRADED:
		t.Degraded++
	default:
		t.Complete++
		overlaps := func(a *Operation) bool {
			return a.Op == Append && a.Err == nil && a.Story == o.Story && a.Call < o.Return && o.Call < a.Return
		}
		if !slices.ContainsFunc(h.Operations, overlaps) {
			return
		}
		t.Overlapping++
		if h.modelled(o.Story) {
			t.ModelledOverlapping++
		}
	}
}
