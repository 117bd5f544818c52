package scenarios

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

var (
	//go:embed page.html
	pageText     string
	pageTemplate = template.Must(template.New("page").Parse(pageText))
)

// WritePage runs something that fails once more, with a trace, and writes one
// HTML page about it. The command is what a reader types to see it again.
func WritePage(path, command string, run func(trace io.Writer) Result) error {
	var trace traceLines
	r := run(&trace)
	v, failed := errors.AsType[*Violation](r.Err)
	if !failed {
		return errors.New("the run did not fail again, so there is nothing to show")
	}
	settings, _ := json.MarshalIndent(r.Case.Shape, "", "  ")
	p := page{Violation: v, Command: command, Case: r.Case, Settings: string(settings), Timeline: newTimeline(r, v, trace)}
	p.Story, p.Verdict, p.Porcupine = r.History.visualize(v)
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(pageTemplate.Execute(f, p), f.Close())
}

type page struct {
	*Violation
	Command  string
	Case     Case
	Settings string
	Timeline timeline

	Story              StoryName
	Verdict, Porcupine string
}

// timeline is what the page's script draws. Times are in seconds.
type timeline struct {
	Hosts      []string    `json:"hosts"`
	End        float64     `json:"end"`
	Cause      [2]float64  `json:"cause"`
	Faults     []bar       `json:"faults"`
	Operations []bar       `json:"operations"`
	Lines      []traceLine `json:"lines"`
}

type bar struct {
	Host    string  `json:"host"` // none for all
	From    float64 `json:"from"`
	To      float64 `json:"to"`
	Label   string  `json:"label"`
	Text    string  `json:"text"`
	Culprit bool    `json:"culprit"`
}

func newTimeline(r Result, v *Violation, trace traceLines) timeline {
	end := r.Tally.Simulated
	t := timeline{Hosts: append(r.Case.Hosts().All, auditorHost), End: end.Seconds(), Faults: []bar{}, Operations: []bar{}}
	for _, f := range r.Case.Faults {
		t.Faults = append(t.Faults, bar{Host: f.Host, From: f.At.Seconds(), To: (f.At + f.For).Seconds(), Label: string(f.Kind), Text: f.String()})
	}
	clients := slices.Concat([]string{grapherHost}, numbered("client", len(r.Case.Clients)), []string{auditorHost})
	for _, o := range r.History.Operations {
		b := bar{clients[o.Client-curatorClient], o.Began.Seconds(), o.Ended.Seconds(), string(o.Op), o.String(), false}
		if i := slices.Index(v.Culprits, o); i >= 0 {
			b.Label, b.Culprit = fmt.Sprintf("%d. %s", i+1, o.Op), true
		}
		t.Operations = append(t.Operations, b)
	}
	from, to := v.span(end)
	t.Cause = [2]float64{from.Seconds(), to.Seconds()}
	t.Lines = trace.around(to.Seconds())
	return t
}

// span returns the time that shows a violation: from the first culprit's call to
// the return of the last that was called. Without any, it failed as it happened.
func (v *Violation) span(end time.Duration) (from, to time.Duration) {
	if len(v.Culprits) == 0 {
		return max(end-sec/4, 0), end
	}
	byCall := func(a, b *Operation) int { return cmp.Compare(a.Call, b.Call) }
	return slices.MinFunc(v.Culprits, byCall).Began, slices.MaxFunc(v.Culprits, byCall).Ended
}

// traceLine is a line of the trace, in its three columns.
type traceLine struct {
	At   float64 `json:"at"`
	Who  string  `json:"who"`
	Text string  `json:"text"`
}

// traceLines takes a trace, which comes a line at a time. It leaves out the
// heartbeats, which are most of it.
type traceLines []traceLine

func (t *traceLines) Write(line []byte) (int, error) {
	at, rest, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	who, text, _ := strings.Cut(rest, " ")
	seconds, err := strconv.ParseFloat(at, 64)
	if !strings.Contains(rest, "Heartbeat") {
		*t = append(*t, traceLine{seconds, who, strings.TrimSpace(text)})
	}
	return len(line), err
}

// around returns as many lines as a browser takes with ease, mostly before the given time.
func (t traceLines) around(at float64) []traceLine {
	const before, after = 25_000, 5_000
	i, _ := slices.BinarySearchFunc(t, at, func(l traceLine, at float64) int { return cmp.Compare(l.At, at) })
	return t[max(i-before, 0):min(i+after, len(t))]
}

// visualize returns porcupine's own page for the story that a violation is about,
// or else for the one with the most operations.
func (h *History) visualize(v *Violation) (story StoryName, verdict, html string) {
	lives := h.lives()
	for _, l := range lives {
		for _, o := range l.reads {
			_ = l.checkRead(o) // for what it notes; the violation is known
		}
	}
	story = slices.MaxFunc(Stories, func(a, b StoryName) int { return len(h.modelHistory(a, lives)) - len(h.modelHistory(b, lives)) })
	if len(v.Culprits) > 0 {
		story = v.Culprits[0].Story
	}
	result, info := porcupine.CheckOperationsVerbose(model, h.modelHistory(story, lives), 2*time.Second)
	var out strings.Builder
	if err := porcupine.Visualize(model, info, &out); err != nil {
		return story, err.Error(), ""
	}
	verdicts := map[porcupine.CheckResult]string{
		porcupine.Ok: "It is linearizable.", porcupine.Illegal: "It is not linearizable.", porcupine.Unknown: "Its bursts have too many operations open at once for the search to end.",
	}
	return story, verdicts[result], out.String()
}
