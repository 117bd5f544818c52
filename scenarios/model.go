package scenarios

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// The model is of one story name: either there is no such story, or there is one
// with a set of events and a floor. It knows nothing of keepers, chunks or files. It takes
// incarnations for labels, and asks only that a new life has a higher one.

type modelState struct {
	exists  bool
	label   uint64 // of this life, 0 until somebody is told
	highest uint64 // of all lives
	floor   uint64 // the events before this time have expired
	events  string // a set of ranks, as the bytes of a big.Int
	// doubts counts the doubtful operations so far that make the story, and that end it.
	doubts [2]int
}

// modelStep is an operation with its events resolved to ranks.
type modelStep struct {
	*Operation
	rank      int      // of an append's event; or of a doubtful operation, among those with its effect
	has, asks *big.Int // of a replay: what it returned, and would have if it were stored
}

var model = porcupine.Model{
	Init: func() any { return modelState{} },
	Step: func(state, input, _ any) (bool, any) { return state.(modelState).step(input.(modelStep)) },
	DescribeOperation: func(input, _ any) string {
		o := input.(modelStep)
		if o.Op == Append {
			return fmt.Sprintf("append #%d", o.rank)
		}
		if o.has != nil {
			return fmt.Sprintf("%s → %d events", o.Op, len(o.Events))
		}
		return fmt.Sprintf("%s → %s", o.Op, o.Answer())
	},
	DescribeOperationMetadata: func(o any) string { return o.(*Operation).String() },
	DescribeState:             func(state any) string { return state.(modelState).String() },
}

func (s modelState) set() *big.Int { return new(big.Int).SetBytes([]byte(s.events)) }

func (s modelState) String() string {
	if !s.exists {
		return "no story"
	}
	var ranks []int
	for set, i := s.set(), 0; i < set.BitLen(); i++ {
		if set.Bit(i) == 1 {
			ranks = append(ranks, i)
		}
	}
	return fmt.Sprintf("incarnation %d with the events of rank %v, and the floor %d", s.label, ranks, s.floor)
}

func (s modelState) step(o modelStep) (bool, modelState) {
	absent, present := modelState{highest: s.highest, doubts: s.doubts}, s
	present.exists = true
	switch {
	case o.Op == Append:
		return s.append(o)
	case o.doubtful():
		// These never return, so they can also come after everything. Those with one effect can change
		// places, so it is enough to try them in the order of their calls, and not in every subset.
		effect := effectOf(o.Operation)
		next := [2]modelState{present, absent}[effect]
		next.doubts[effect]++
		return o.rank == s.doubts[effect], next
	case errors.Is(o.Err, errs.NotExist):
		return !s.exists, s
	case errors.Is(o.Err, errs.Exists), errors.Is(o.Err, errs.Acquired):
		return s.exists, s
	case o.Op == Create:
		return !s.exists, present
	case o.Op == Destroy:
		return s.exists, absent
	case o.Op == DestroyChronicle:
		return true, absent
	case o.Op == Acquire:
		return present.named(o.Incarnation)
	case o.Op == Expire:
		present.floor = o.Floor
		ok, named := present.named(o.Incarnation)
		return ok && s.exists, named
	default:
		set := s.set()
		ok, named := s.named(o.Incarnation)
		return ok && s.exists && s.floor == o.Floor && set.And(set, o.asks).Cmp(o.has) == 0, named
	}
}

// effectOf returns a doubtful operation's place in doubts.
func effectOf(o *Operation) int {
	if o.destroys() {
		return 1
	}
	return 0
}

func (s modelState) named(label uint64) (bool, modelState) {
	ok := s.label == label || s.label == 0 && label > s.highest
	s.label, s.highest = label, label
	return ok, s
}

// append adds an event to the life that its handle was acquired on. If that has
// ended, it may succeed all the same, like a write to an unlinked file.
func (s modelState) append(o modelStep) (bool, modelState) {
	alive := s.exists && s.label == o.Incarnation
	if o.Err != nil && !o.doubtful() {
		return !alive, s
	}
	if alive {
		set := s.set()
		s.events = string(set.SetBit(set, o.rank, 1).Bytes())
	}
	return true, s
}

// modelHistory returns the operations on a story name that say something of it.
func (h *History) modelHistory(name StoryName, lives []*life) (operations []porcupine.Operation) {
	var doubts [2]int
	for _, o := range h.Operations {
		if o.Story != name || o.Op == Flush {
			continue
		}
		step, end := modelStep{Operation: o}, o.Return
		var l *life
		if i := slices.IndexFunc(lives, func(l *life) bool { return l.story == name && l.incarnation == o.Incarnation }); i >= 0 {
			l = lives[i]
		}
		switch {
		case o.Op == Append && (o.Err == nil || o.doubtful()):
			e := l.byRecord[string(o.Event)]
			step.rank = e.rank
			if o.Err != nil {
				end = e.stored
			}
			if end == never || end < o.Call || e.frail {
				continue // one that nobody saw, or that repeats a stored event, may as well not have happened
			}
		case o.finished(wire.State_COMPLETE):
			step.has, step.asks = l.sets(o)
		case o.reads() && (o.Among || !errors.Is(o.Err, errs.NotExist)):
			continue
		case o.doubtful():
			end, step.rank = never, doubts[effectOf(o)]
			doubts[effectOf(o)]++
		case o.Err != nil && !telling(o):
			continue
		}
		operations = append(operations, porcupine.Operation{ClientId: o.Client + 1, Input: step, Metadata: o, Call: o.Call, Return: min(end, h.clock+1)})
	}
	return operations
}

// telling reports whether an operation's error says something about its story.
func telling(o *Operation) bool {
	return errors.Is(o.Err, errs.NotExist) || errors.Is(o.Err, errs.Exists) || errors.Is(o.Err, errs.Acquired) && o.Op == Destroy
}

func (l *life) sets(o *Operation) (has, asks *big.Int) {
	has, asks = new(big.Int), new(big.Int)
	for _, record := range o.Events {
		rank := len(l.events) // which no append has, for an invented event
		if e := l.byRecord[string(record)]; e != nil {
			rank = e.rank
		}
		has.SetBit(has, rank, 1)
	}
	for _, e := range l.events {
		if e.frail {
			has.SetBit(has, e.rank, 0)
		} else if o.covers(e.record) {
			asks.SetBit(asks, e.rank, 1)
		}
	}
	return has, asks
}

// modelTimeout fails a search that has run away. A sweep reports its slowest.
const modelTimeout = 30 * time.Second

// checkModel has porcupine look for an order of a story's operations.
func (h *History) checkModel(name StoryName, lives []*life) error {
	operations := h.modelHistory(name, lives)
	if h.modelled(name) {
		h.Modelled += len(operations)
	} else {
		operations = withoutEvents(operations)
	}
	began := time.Now()
	verdict := porcupine.CheckOperationsTimeout(model, operations, modelTimeout)
	h.SlowestSearch = max(h.SlowestSearch, time.Since(began))
	switch verdict {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		v := &Violation{Check: CheckLinearizable, Detail: fmt.Sprintf("porcupine finds no order for the %d operations on %v", len(operations), name)}
		v.explain(name, lives)
		return v
	default:
		return violation(CheckLinearizable, "porcupine timed out on the %d operations on %v", len(operations), name)
	}
}

// withoutEvents leaves of a history what it says of the story's lives.
func withoutEvents(operations []porcupine.Operation) (left []porcupine.Operation) {
	for _, o := range operations {
		step := o.Input.(modelStep)
		if step.Op == Append && (step.Pipelined || step.Err == nil || step.doubtful()) {
			continue
		}
		if step.has != nil {
			step.has, step.asks = new(big.Int), new(big.Int)
		}
		o.Input = step
		left = append(left, o)
	}
	return left
}

// explain adds a cycle, which says more than porcupine's verdict, if there is one.
func (v *Violation) explain(name StoryName, lives []*life) {
	for _, l := range lives {
		if cycle, found := errors.AsType[*Violation](l.checkCycles()); found && l.story == name {
			v.Detail, v.Culprits = v.Detail+"; "+cycle.Detail, cycle.Culprits
			return
		}
	}
}

// modelled reports whether porcupine checks a story's events. The search is
// exponential in the operations that are open at once, so those of one that took
// bursts are left to the cycle check.
func (h *History) modelled(name StoryName) bool {
	return !slices.ContainsFunc(h.Operations, func(o *Operation) bool { return o.Story == name && o.Pipelined })
}
