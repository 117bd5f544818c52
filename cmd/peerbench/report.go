package main

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
)

// report is all that a run found. The tables and the chart are made from it alone.
type report struct {
	Began          time.Time  `json:"began"`
	Seconds        float64    `json:"seconds"`
	Machine        string     `json:"machine"`
	Versions       []string   `json:"versions"`
	Scale          float64    `json:"scale"`
	Settings       []string   `json:"tidemark_settings,omitempty"`
	Pipelining     pipelining `json:"pipelining,omitzero"`
	Profiled       bool       `json:"profiled,omitempty"`
	MemoryCapBytes uint64     `json:"memory_cap_bytes"`
	Samples        []sample   `json:"samples"`
	Verdicts       []verdict  `json:"verdicts"`
	Failures       []string   `json:"failures,omitempty"`
}

func (b *bench) newReport() *report {
	return &report{
		Began: time.Now().UTC(), Machine: describeMachine(), Versions: b.programs.versions,
		Scale: b.scale, Settings: b.sets, Pipelining: b.pipelining, Profiled: b.profiles != "", MemoryCapBytes: b.memoryCapBytes,
	}
}

// describeMachine leaves out what it cannot learn.
func describeMachine() string {
	facts := []string{fmt.Sprintf("%d cores", runtime.NumCPU())}
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 {
			facts = append(facts, cpus[0].ModelName)
		}
		if memory, err := proc.Meminfo(); err == nil && memory.MemTotalBytes != nil {
			facts = append(facts, humanize.IBytes(*memory.MemTotalBytes))
		}
	}
	return strings.Join(append(facts, runtime.Version()), ", ")
}

func (r *report) rounds(row, system string) []sample {
	return slices.DeleteFunc(slices.Clone(r.Samples), func(s sample) bool { return s.Row != row || s.System != system })
}

// caveats say how the run differs from the one that the targets are set for.
func (r *report) caveats() (all []string) {
	if r.Scale != 1 {
		all = append(all, fmt.Sprintf("Volumes, stories and time limits were %g times what the titles and the method say.", r.Scale))
	}
	if len(r.Settings) > 0 {
		all = append(all, "Tidemark did not have its defaults: "+strings.Join(r.Settings, ", ")+".")
	}
	if r.Pipelining != (pipelining{}) {
		all = append(all, fmt.Sprintf("The others were not streamed to as usual, but with %+v.", r.Pipelining))
	}
	if r.Profiled {
		all = append(all, "Tidemark was being profiled.")
	}
	if len(r.Failures) > 0 {
		all = append(all, "The run is incomplete, so no target is judged.")
	}
	return all
}

func (r *report) writeJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
