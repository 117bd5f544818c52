package scenarios

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Step is one thing that a client does, after it has finished the one before.
type Step struct {
	// At is the earliest that it begins.
	At    time.Duration `json:"at"`
	Op    Op            `json:"op"`
	Story int           `json:"story"`

	// Time is that of appended events, or the start of a range, counted from the
	// world's beginning. For an append, nil means the client's now.
	Time *time.Duration `json:"time,omitempty"`
	// Span is the length of a range, 0 being endless, or that over which the
	// events of a burst are spread.
	Span time.Duration `json:"span,omitempty"`
	// Count is the events of a burst, load or playback.
	Count int `json:"count,omitempty"`
	// Bytes is the size of a payload.
	Bytes int `json:"bytes,omitempty"`
	// Specimen, unless it is 0, is the number of a real line to append. Labelling is that of a story's labels, from 0.
	Specimen  int `json:"specimen,omitempty"`
	Labelling int `json:"labelling,omitempty"`
	// Match is one of choosers. Before and After are the neighbours that a question wants with each match.
	Match  string `json:"match,omitempty"`
	Before int    `json:"before,omitempty"`
	After  int    `json:"after,omitempty"`
	// Grep is the pattern of a search.
	Grep string `json:"grep,omitempty"`
	// Exclude is a pattern that a search leaves out, and Where one of conditions.
	Exclude string `json:"exclude,omitempty"`
	Where   string `json:"where,omitempty"`
	// By and Every group a count: by a field, or by "story", and by period.
	By    string        `json:"by,omitempty"`
	Every time.Duration `json:"every,omitempty"`
	// Slow is how long a reader dwells on each page.
	Slow time.Duration `json:"slow,omitempty"`
	// Force picks a variant, as each kind of step says. A reader then reserves room for each page, as a gateway's does.
	Force bool `json:"force,omitempty"`
	// Keeper or Store is the number of the host that an operator's step is about.
	Keeper int    `json:"keeper,omitempty"`
	Store  int    `json:"store,omitempty"`
	Class  string `json:"class,omitempty"`
	Copies int    `json:"copies,omitempty"`

	Layout wire.Layout `json:"layout,omitempty"`
}

// Op is a kind of step.
type Op string

// The kinds of step. One that appends acquires the story first, if need be.
const (
	Append           Op = "append"
	Burst            Op = "burst" // pipelined appends
	Load             Op = "load"  // a burst whose keys are the same each time
	Sync             Op = "sync"
	Release          Op = "release"
	ReleaseAll       Op = "release-all"
	Replay           Op = "replay"
	ReplayAll        Op = "replay-all" // of all the chronicle's stories, merged
	Playback         Op = "playback"
	Count            Op = "count"  // a histogram, and any groups; with Force, of all the chronicle's stories
	Follow           Op = "follow" // goes on beside the later steps
	FollowAll        Op = "follow-all"
	Consume          Op = "consume" // what is new to the client's cursor for the chronicle
	Label            Op = "label"
	Ask              Op = "ask"       // a question, for the newest Count matches or all; with Force, in place
	AskCount         Op = "ask-count" // likewise, for the top Count
	InPlace          Op = "in-place"  // a replay of a directory without the cluster; with Count, a playback
	Flush            Op = "flush"
	Create           Op = "create"
	Destroy          Op = "destroy"
	DestroyChronicle Op = "destroy-chronicle"
	Inspect          Op = "inspect" // lists stories and files, and asks for the status
	Acquire          Op = "acquire"
	Drain            Op = "drain"
	Forget           Op = "forget"
	Retain           Op = "retain"    // by the age Span and the size Bytes; with Force, of the chronicle
	Limit            Op = "limit"     // the chronicle to the rate Count, and each story to the rate Bytes
	Annotate         Op = "annotate"  // the chronicle with the number Count
	Compact          Op = "compact"   // with Force, of everything
	SetClass         Op = "set-class" // of the story's chronicle; with Force, the default
	SetLayout        Op = "set-layout"
	Mark             Op = "mark"     // a store's first disk; with Force, all
	Maintain         Op = "maintain" // for Span
	ForgetStore      Op = "forget-store"
	SetCopies        Op = "set-copies" // restarts the visors with another keeper_copies
	Reload           Op = "reload"     // the planner's settings
	Trespass         Op = "trespass"   // with a token that may only read the story's chronicle
	Blunder          Op = "blunder"    // requests that make no sense
	Verify           Op = "verify"     // a directory
	FollowInPlace    Op = "follow-in-place"
	Whole            Op = "whole"  // a burst in one batch, as a shipper sends it
	Insist           Op = "insist" // on being served, and so end a siege

	// Expire is no step, but what a curator does.
	Expire Op = "expire"
)

var ops = []Op{
	Append, Burst, Load, Release, ReleaseAll, Replay, ReplayAll, Playback, Follow, Flush, Create, Destroy, DestroyChronicle, Inspect, Acquire,
	Drain, Forget, Retain, Limit, Annotate, Compact, SetClass, Mark, Maintain, ForgetStore, Sync, FollowAll, InPlace, SetCopies, Reload, Trespass, Insist,
	Blunder, Verify, FollowInPlace, Whole, Count, SetLayout, Consume, Label, Ask, AskCount,
}

// StoryName is a story's name with its chronicle's.
type StoryName struct{ Chronicle, Story string }

func (n StoryName) String() string { return n.Chronicle + ":" + n.Story }

// Stories are the names that steps refer to. Some need escaping, and the last
// two run together to the same text.
var Stories = []StoryName{{"rack", "fans"}, {"rack", "a/%b"}, {"x.y", ""}, {"x", ".y"}}

// workload is the mix of one case. Its clients wake on a common beat, so that
// their operations overlap.
type workload struct {
	dice
	beat                         time.Duration
	beats, stories               int
	destroys, backdated, flushes int  // weights
	consumes                     int  // out of ten reads
	bulk                         bool // the last story takes bursts
}

func newWorkload(d dice) workload {
	return workload{
		dice: d, beat: oneOf(d, 100*ms, 700*ms, 2*sec), beats: 6 + d.IntN(10), stories: oneOf(d, 1, 1, 2, 4),
		destroys: oneOf(d, 0, 0, 1, 4), backdated: oneOf(d, 0, 1, 5), flushes: oneOf(d, 0, 1, 4), bulk: d.oneIn(3),
		consumes: oneOf(d, 0, 1, 4),
	}
}

// drawClients returns each client's steps.
func (w workload) drawClients() [][]Step {
	clients := make([][]Step, 3+w.IntN(4))
	for story := range w.stories {
		c := story % len(clients)
		clients[c] = append(clients[c], Step{Op: oneOf(w.dice, Create, Acquire), Story: story})
	}
	for i := range w.beats {
		at := time.Duration(i+1) * w.beat
		focus := w.IntN(w.stories)
		for c := range clients {
			reads := oneOf(w.dice, 1, 1, 8) // out of ten
			for range w.IntN(5) {
				step := w.drawStep(at, focus, reads)
				step.At = at + time.Duration(w.IntN(2000))*time.Microsecond
				clients[c] = append(clients[c], step)
			}
		}
	}
	for c := range clients {
		clients[c] = append(clients[c], Step{Op: ReleaseAll})
	}
	return clients
}

// drawInstant returns a time for a fault. Half fall just after a beat, in the
// few milliseconds in which most is under way.
func (w workload) drawInstant() time.Duration {
	if w.oneIn(2) {
		return time.Duration(1+w.IntN(w.beats))*w.beat + time.Duration(w.Int64N(int64(12*ms)))
	}
	return time.Duration(w.Int64N(int64(w.span())))
}

// span returns about how long the steps take.
func (w workload) span() time.Duration { return time.Duration(w.beats+1)*w.beat + 2*sec }

func (w workload) drawStep(now time.Duration, story, reads int) Step {
	if w.oneIn(4) {
		story = w.IntN(w.stories)
	}
	switch n := w.IntN(100); {
	case n < w.destroys:
		return Step{Op: oneOf(w.dice, Destroy, Destroy, Destroy, DestroyChronicle), Story: story, Force: !w.oneIn(4)}
	case n < 2*w.destroys:
		return Step{Op: Create, Story: story}
	case n < 2*w.destroys+w.flushes:
		return Step{Op: Flush, Story: story, Force: w.oneIn(2)}
	case n >= 95:
		return Step{Op: oneOf(w.dice, Release, Release, Release, Sync, Inspect), Story: story}
	case w.IntN(10) < reads:
		return w.drawRead(now, story)
	default:
		return w.drawWrite(now, story)
	}
}

func (w workload) drawRead(now time.Duration, story int) Step {
	step := Step{Op: oneOf(w.dice, Replay, Replay, Replay, Replay, Playback, Playback, ReplayAll), Story: story}
	if w.oneIn(25) {
		step.Op = oneOf(w.dice, Follow, Follow, FollowAll)
	}
	if step.Op == ReplayAll && w.stories == 1 {
		step.Op = Replay // its chronicle's other story would not exist
	}
	if w.oneIn(6) {
		step.Grep = oneOf(w.dice, searches...)
	}
	if w.oneIn(10) {
		step.Where = oneOf(w.dice, ordered.Keys(conditions)...)
	}
	if w.oneIn(20) {
		step.Exclude = oneOf(w.dice, exclusions...)
	}
	if w.oneIn(4) {
		step.Time, step.Span = new(now-w.before(now)), oneOf(w.dice, 0, sec, 5*sec, 4*farAhead)
	}
	if step.Op == Playback {
		step.Count = oneOf(w.dice, 1, 2, 5, 30, 1000)
	}
	if step.Op == Follow && w.oneIn(4) {
		step.Count = oneOf(w.dice, 1, 3)
	}
	if w.IntN(10) < w.consumes {
		step.Op, step.Count, step.Bytes = Consume, oneOf(w.dice, 0, 0, 1, 2, 3), oneOf(w.dice, 0, 0, 0, 2)
	} else if w.oneIn(30) {
		step.Op = InPlace
	}
	if w.oneIn(12) {
		step.Slow = oneOf(w.dice, 20*ms, sec)
	}
	step.Force = w.oneIn(8)
	if step.Op == Replay && w.oneIn(8) {
		step.Op, step.Force = Count, w.stories > 1 && w.oneIn(2)
		step.By, step.Every = oneOf(w.dice, groupings...), oneOf(w.dice, periods...)
	}
	return step
}

// searches are the patterns of readers. The index knows some by a trigram, some by a word, and some not at all.
var searches = []string{
	`^1-`, `^[23]-\d*[05] `, `-7 `, `(?i)LINE \d?1 `, `^$`, `(?:^2|(7 ))-`, costlyPattern,
	`\bRack3\b`, `(?i)\bRACK[12]\b`, `ack4|1-1`, `Rack3`, `(?i)rack0`, `Rack[0-9]+ x`,
}

// costlyPattern has so many steps that a search of a large event must be able to stop in the middle.
const costlyPattern = `^[12]-x{0,300}`

// farAhead is a time that every keeper refuses.
const farAhead = 72 * 365 * 24 * time.Hour

func (w workload) drawWrite(now time.Duration, story int) Step {
	step := Step{Op: Append, Story: story, Bytes: oneOf(w.dice, 0, 8, 8, 8, 40, 300)}
	if w.IntN(10) < w.backdated {
		// Whole seconds, so that many events share a time.
		step.Time = new(now.Truncate(sec) - oneOf(w.dice, 0, w.before(now).Truncate(sec), 400*24*time.Hour, -3*sec))
	}
	if w.oneIn(60) {
		step.Time = new(farAhead)
	}
	if w.bulk && story == w.stories-1 && w.oneIn(8) {
		step.Op, step.Count, step.Span = oneOf(w.dice, Burst, Burst, Burst, Load, Whole), oneOf(w.dice, 3, 10, 40), oneOf(w.dice, 0, 2*sec, time.Minute)
	}
	if step.Op == Whole {
		step.Count = min(step.Count, 10) // A WAL takes one batch beyond its cap, and these caps are tiny.
	}
	return step
}

// drawKeeping returns the steps of an operator who changes retentions, and compacts.
func (w workload) drawKeeping(retains bool) (steps []Step) {
	for range 1 + w.IntN(3) {
		step := Step{At: w.drawInstant(), Op: Compact, Story: w.IntN(w.stories), Force: w.oneIn(3)}
		if retains && !w.oneIn(4) {
			step.Op, step.Span = Retain, oneOf(w.dice, 0, 0, w.beat, 4*w.beat, 24*time.Hour)
			step.Bytes = oneOf(w.dice, 0, 0, 1, 20<<10)
		}
		steps = append(steps, step)
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	return steps
}

func (w workload) before(now time.Duration) time.Duration {
	return time.Duration(w.Int64N(int64(now))).Truncate(ms)
}
