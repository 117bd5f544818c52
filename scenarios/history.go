package scenarios

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// History is what the clients asked for and were told. It is all that the
// checks of consistency know.
type History struct {
	Operations []*Operation
	// Modelled counts the operations that porcupine has checked.
	Modelled int
	// SlowestSearch is the real time that porcupine took at most.
	SlowestSearch time.Duration

	counts    []count
	questions []*question
	cursored  []sighted
	repeats   int // Consumers have had so many events again, with the mark.

	// rollbacks has each time that the catalog went back, and births the tick at which it first had each life.
	rollbacks []*rollback
	absences  []*rollback // are the times when the visors had another
	births    map[lifeKey]int64
	// thin says that an event may have had no other copy than one that is unwitnessed, and
	// keeperLost that all that a keeper knew may have gone with it.
	thin, keeperLost bool

	world     *sim.World
	clock     int64
	inherited int64 // the last tick under an earlier release
}

// Operation is one call, as far as it concerns one story.
type Operation struct {
	Client int
	Op     Op
	Story  StoryName
	// Call and Return order all calls and returns. Return is never for a call
	// whose client died.
	Call, Return     int64
	Began, Ended     time.Duration
	Err              error
	Incarnation      uint64 // as the system named it; 0 if it did not
	Force            bool   // of a destroy
	Pipelined, Among bool   // it is one of a burst, or of a merged replay

	Event event.Record // of an append
	// Untimed marks an append of a load that has taken the time of its first run.
	// Asked is the tick before the load asked for that time.
	Untimed bool
	Asked   int64
	// Frail marks an append that went to a keeper which was lost before it was
	// acknowledged. Until it is, its event may vanish even after a replay has shown it.
	Frail bool
	// Unwitnessed marks an append that a WAL has lost, or may have, before anything knew that it had
	// got so far. Only a replay that has heard from every other keeper must have its event.
	Unwitnessed bool
	// Astray marks an append that may have gone to the cluster of another catalog.
	Astray bool
	// Forgotten marks an expiry that the catalog has lost since.
	Forgotten bool
	// Dark marks an operation that was answered from a catalog of which nobody could know that it had gone back.
	Dark bool

	// Floor is the one that an expiry sets, or that a read says it has started at.
	Floor uint64

	// The rest is of reads. One by a cursor may be of several lives, and has a model of its own.
	Cursored bool
	Span     event.Span
	Newest   int     // 0 for all
	Grep     *search `json:"-"` // nil unless it is a search
	State    wire.State
	Reasons  []string
	Events   []event.Record
	// SeenAt and SeenWhen say at which tick and time each reached the client.
	SeenAt   []int64
	SeenWhen []time.Duration
}

const never = math.MaxInt64

func newHistory(world *sim.World) *History {
	return &History{world: world, births: map[lifeKey]int64{}}
}

func (h *History) tick() int64 {
	h.clock++
	return h.clock
}

var errDied = errs.Doubt(errors.New("the client died"))

func (h *History) begin(o Operation) *Operation {
	o.Call, o.Return, o.Began, o.Ended, o.Err = h.tick(), never, h.world.Now(), h.world.Now(), errDied
	h.Operations = append(h.Operations, &o)
	if h.world.Tracing() {
		h.world.Tracef("%s calls %s", o.caller(), o.Request())
	}
	return &o
}

func (h *History) end(o *Operation, err error) {
	o.Return, o.Ended, o.Err = h.tick(), h.world.Now(), err
	if h.world.Tracing() {
		h.world.Tracef("%v", o)
	}
}

func (o *Operation) reads() bool { return o.Op == Replay || o.Op == Playback || o.Op == Follow }

// doubtful reports whether a change may or may not have happened.
func (o *Operation) doubtful() bool { return errors.Is(o.Err, errs.OutcomeUnknown) }

// finished reports whether a replay ran to its end, in this state or a better one.
func (o *Operation) finished(state wire.State) bool {
	return o.reads() && o.Op != Follow && !o.Dark && o.Err == nil && o.State <= state
}

func (o *Operation) caller() string {
	if o.Client == curatorClient {
		return "the curator"
	}
	return fmt.Sprint("client", o.Client+1)
}

// Request describes what was asked.
func (o *Operation) Request() string {
	text := fmt.Sprintf("%s %v", o.Op, o.Story)
	if o.Event != nil {
		text += " " + describe(o.Event)
	}
	if o.Newest > 0 {
		text += fmt.Sprintf(" newest %d", o.Newest)
	}
	if o.Grep != nil {
		text += " " + o.Grep.text
	}
	if o.reads() && o.Span != event.Always {
		text += fmt.Sprintf(" [%s, %s)", describeTime(o.Span.Start), describeTime(o.Span.End))
	}
	return text
}

// Answer describes what the client was told.
func (o *Operation) Answer() string {
	text := "ok"
	if o.Err != nil {
		text = o.Err.Error()
	} else if o.reads() {
		text = strings.ToLower(o.State.String())
	}
	if o.Incarnation != 0 {
		text += fmt.Sprintf(", incarnation %d", o.Incarnation)
	}
	if o.Floor != 0 {
		text += ", floor " + describeTime(o.Floor)
	}
	if o.reads() {
		text += ", " + describeAll(o.Events)
	}
	return text
}

func (o *Operation) String() string {
	return fmt.Sprintf("%s's %s, from %v to %v: %s", o.caller(), o.Request(), o.Began.Round(time.Microsecond), o.Ended.Round(time.Microsecond), o.Answer())
}

func describe(r event.Record) string {
	key := r.Key()
	return fmt.Sprintf("%x.%d@%s", key.Client, key.Index, describeTime(key.Time))
}

func describeAll(events []event.Record) string {
	const most = 8
	var texts []string
	if len(events) > most {
		texts = append(texts, fmt.Sprintf("%d more", len(events)-most))
	}
	for _, r := range events[max(len(events)-most, 0):] {
		texts = append(texts, describe(r))
	}
	return "[" + strings.Join(texts, " ") + "]"
}

func describeTime(t uint64) string {
	if t == event.Always.End {
		return "∞"
	}
	return time.Duration(int64(t) - sim.Epoch).Round(time.Microsecond).String()
}
