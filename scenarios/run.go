package scenarios

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// Result is how a run went.
type Result struct {
	// Err is the first violation, or nil.
	Err     error
	Hash    uint64
	History *History
	Tally   Tally
}

// Tally counts what happened in some runs.
type Tally struct {
	Simulated time.Duration
	// Faults has the scheduled faults by kind, and the single mishaps that they caused.
	Faults map[string]int
	// Appends counts those acknowledged, and Modelled the operations that porcupine checked.
	Appends, Modelled int
	// Replays counts those of the workload that found their story. Overlapping are
	// the complete ones during which an append to it was under way.
	Replays, Complete, Degraded, Partial, Overlapping int
}

// Add adds another tally.
func (t *Tally) Add(o Tally) {
	if t.Faults == nil {
		t.Faults = map[string]int{}
	}
	for kind, n := range o.Faults {
		t.Faults[kind] += n
	}
	t.Simulated, t.Appends, t.Modelled = t.Simulated+o.Simulated, t.Appends+o.Appends, t.Modelled+o.Modelled
	t.Replays, t.Overlapping = t.Replays+o.Replays, t.Overlapping+o.Overlapping
	t.Complete, t.Degraded, t.Partial = t.Complete+o.Complete, t.Degraded+o.Degraded, t.Partial+o.Partial
}

// Run runs a case. With a trace, it writes a line there for each event.
func Run(c Case, trace io.Writer) Result {
	cl := newCluster(c, trace)
	defer cl.world.Close()
	err := cl.injector.Apply(c.Faults)
	if err == nil {
		err = cl.run()
	}
	return cl.result(err)
}

func (cl *cluster) result(err error) Result {
	if _, checked := errors.AsType[*Violation](err); err != nil && !checked {
		err = violation(CheckPanic, "%v", err)
	}
	// A wrong answer explains more than the failure to settle that it may lead to.
	if v, _ := errors.AsType[*Violation](err); v == nil || v.Check == CheckLive {
		err = cmp.Or(cl.history.check(), err)
	}
	tally := Tally{Simulated: cl.world.Now(), Faults: maps.Clone(cl.world.Stats().Faults), Modelled: cl.history.Modelled}
	for kind, n := range cl.injector.Injected {
		tally.Add(Tally{Faults: map[string]int{string(kind): n}})
	}
	tally.count(cl.history.Operations, len(cl.Clients))
	return Result{err, cl.world.Hash(), cl.history, tally}
}

func (t *Tally) count(operations []*Operation, clients int) {
	for _, o := range operations {
		if o.Op == Append && o.Err == nil {
			t.Appends++
		}
		if !o.reads() || o.Op == Follow || o.Client >= clients || errors.Is(o.Err, errs.NotExist) {
			continue
		}
		t.Replays++
		switch {
		case o.Err != nil:
		case o.State == wire.State_PARTIAL:
			t.Partial++
		case o.State == wire.State_DEGRADED:
			t.Degraded++
		default:
			t.Complete++
			if slices.ContainsFunc(operations, func(a *Operation) bool {
				return a.Op == Append && a.Err == nil && a.Story == o.Story && a.Call < o.Return && o.Call < a.Return
			}) {
				t.Overlapping++
			}
		}
	}
}

// settleTime bounds how long a healthy cluster may take to finish the workload's
// steps, and then again to come to rest.
const settleTime = 4 * time.Minute

func (cl *cluster) run() error {
	healed := cl.Faults.End()
	for _, steps := range cl.Clients {
		for _, step := range steps {
			healed = max(healed, step.At)
		}
	}
	// Each step may have to wait out a stale NFS cache, or a full WAL.
	for left := -1; ; {
		err := cl.world.Run(max(healed, cl.world.Now())+settleTime, func() bool {
			return cl.world.Now() >= healed && !slices.ContainsFunc(cl.clients, func(c *client) bool { return !c.done() })
		})
		before := left
		if left = 0; errors.Is(err, sim.ErrLimit) {
			for _, c := range cl.clients {
				left += len(c.steps)
			}
			if left != before {
				continue
			}
			return violation(CheckLive, "the clients are stuck with %d steps to go", left)
		}
		if err != nil {
			return err
		}
		return cl.settle()
	}
}

// settle waits, unaided, for the cluster to come to rest.
func (cl *cluster) settle() error {
	unrest := violation(CheckLive, "the cluster does not answer")
	cl.world.NewHost("auditor").Start("auditor", func(p *sim.Process) {
		auditor := &client{cluster: cl, number: len(cl.clients), process: p, session: cl.newSession(p)}
		for unrest = auditor.audit(); unrest != nil; unrest = auditor.audit() {
			p.Sleep(2 * sec)
		}
	})
	err := cl.world.Run(cl.world.Now()+settleTime, func() bool { return unrest == nil })
	if errors.Is(err, sim.ErrLimit) {
		return unrest
	}
	return err
}

// audit returns what keeps the cluster from being at rest, if anything does.
func (c *client) audit() error {
	members, err := c.session.Status()
	if want := c.Shape.Keepers + 1 + c.Shape.Players; err != nil || len(members) < want {
		return violation(CheckLive, "%d members of %d have joined: %v", len(members), want, err)
	}
	if i := slices.IndexFunc(members, func(m session.MemberStatus) bool { return m.Err != nil || m.Status.HeldBytes > 0 }); i >= 0 {
		return violation(CheckLive, "%s is not at rest: %v %v", members[i].Member.Label(), members[i].Status, members[i].Err)
	}
	if err := cmp.Or(c.checkArchived(CheckLive, Stories, never), c.checkNoDeadFiles(), c.checkFollowers()); err != nil {
		return err
	}
	for _, name := range Stories {
		if c.incarnation(name) == 0 {
			continue
		}
		if o := c.replay(Step{Op: Replay}, []StoryName{name})[0]; !o.finished(wire.State_COMPLETE) {
			return violation(CheckLive, "this is not complete: %v", o)
		}
	}
	return nil
}

// checkFollowers makes sure that those that have not failed have caught up, or
// have been told that their story is gone.
func (cl *cluster) checkFollowers() error {
	for _, c := range cl.clients {
		for _, f := range c.followers {
			if f.Return != never {
				continue
			}
			incarnation := cl.incarnation(f.Story)
			if incarnation == 0 || f.Incarnation != 0 && f.Incarnation != incarnation {
				return violation(CheckLive, "the story is gone, and this goes on: %v", f)
			}
			has := map[string]bool{}
			for _, r := range f.Events {
				has[string(r)] = true
			}
			for _, o := range cl.history.Operations {
				if o.Op == Append && o.Err == nil && o.Incarnation == incarnation && f.Span.Contains(o.Event.Time()) && !has[string(o.Event)] {
					return violation(CheckLive, "%s has not reached %v", describe(o.Event), f)
				}
			}
		}
	}
	return nil
}
