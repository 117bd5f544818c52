package scenarios

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// Result is how a run went.
type Result struct {
	// Err is the first violation, or nil.
	Err     error
	Case    Case
	Hash    uint64
	History *History
	Tally   Tally
}

// Run runs a case. With a trace, it writes a line there for each event.
func Run(c Case, trace io.Writer) Result {
	cl := newCluster(c, trace)
	defer cl.world.Close()
	cl.injector.Apply(c.Faults)
	if c.everTakes(Insist) {
		return cl.result(cl.runSiege(), cl.checkCauses, cl.checkHolds)
	}
	if c.Calm {
		return cl.result(cl.runCalm(), cl.checkCauses, cl.checkHolds)
	}
	backups := cl.startBackups()
	err := cl.run()
	if err == nil {
		err = backups.finish()
	}
	if err == nil {
		err = cmp.Or(cl.playSequel(), cl.mendArchive())
	}
	return cl.result(err, cl.checkCauses, cl.checkHolds)
}

// result runs the checks of the history, and any more. Those that need to know of every fault cannot judge a script.
func (cl *cluster) result(err error, more ...func() error) Result {
	if _, checked := errors.AsType[*Violation](err); err != nil && !checked {
		err = violation(CheckPanic, "%v", err)
	}
	// A wrong answer explains more than the failure to come to rest that it may lead to.
	if v, _ := errors.AsType[*Violation](err); v == nil || v.Check == CheckLive {
		cl.markFrail()
		cl.markUnwitnessed()
		failures := []error{cl.history.check(), cl.history.checkCounts(), cl.history.checkQuestions(), cl.checkConsumers(), cl.checkLoads()}
		for _, check := range more {
			failures = append(failures, check())
		}
		err = cmp.Or(append(failures, err)...)
	}
	return Result{err, cl.Case, cl.world.Hash(), cl.history, cl.tally()}
}

// restTime bounds how long a healthy cluster may take to finish the workload's
// steps, and then again to come to rest.
const restTime = 4 * time.Minute

// healedAt returns when the last fault has ended, and the last step is due.
func (c Case) healedAt() time.Duration {
	healed := max(c.Faults.End(), c.Shape.DoomedAt)
	if c.Earlier != nil {
		healed = max(healed, c.Earlier.At+sec)
	}
	for _, step := range slices.Concat(c.Clients...) {
		healed = max(healed, step.At)
	}
	return healed
}

// heal has the bad luck end with the faults, and returns when that is.
func (cl *cluster) heal() time.Duration {
	healed := cl.healedAt()
	cl.world.After(healed-cl.world.Now(), func() { cl.world.SetBadLuck(nil) })
	cl.weighUntil(healed)
	return healed
}

func (cl *cluster) run() error {
	healed := cl.heal()
	// Each step may have to wait out a stale NFS cache, or a full WAL.
	for left := -1; ; {
		err := cl.world.Run(max(healed, cl.world.Now())+restTime, func() bool {
			return cl.world.Now() >= healed && !slices.ContainsFunc(cl.clients, func(c *client) bool { return !c.done() })
		})
		before := left
		left = 0
		if errors.Is(err, sim.ErrLimit) {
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
		return cl.comeToRest()
	}
}

// comeToRest waits, unaided, for the cluster to come to rest.
func (cl *cluster) comeToRest() error {
	unrest := violation(CheckLive, "the cluster does not answer")
	began := cl.world.Now()
	cl.world.NewHost(auditorHost).Start(auditorHost, func(p *sim.Process) {
		auditor := &client{cluster: cl, number: len(cl.clients), process: p, session: cl.newSession(p)}
		if cl.beyondRepair() {
			auditor.replayAll(Stories) // what they say is checked, and they need not be complete
			cl.tendDamagedKeepers()
			p.Sleep(sec)
			began = cl.world.Now()
			auditor.replayAll(Stories)
			began = cl.world.Now()
		}
		for unrest = auditor.audit(); unrest != nil; unrest = auditor.audit() {
			p.Sleep(2 * sec)
		}
	})
	patience := restTime + cl.mergesHiddenFor()
	var err error
	for deadline := time.Duration(0); deadline != began+patience && (err == nil || errors.Is(err, sim.ErrLimit)) && unrest != nil; {
		deadline = began + patience // each round of replays has that long to itself
		err = cl.world.Run(deadline, func() bool { return unrest == nil })
	}
	if errors.Is(err, sim.ErrLimit) {
		return unrest
	}
	return err
}

// mergesHiddenFor is how long an NFS cache that cannot be made to look again may hide the curator's last merges, or one new log after another.
func (cl *cluster) mergesHiddenFor() time.Duration {
	if nfs := cl.Shape.NFS; nfs != nil && nfs.IgnoreRevalidate {
		return 2 * nfs.AcDirMax
	}
	return 0
}

// audit returns what keeps the cluster from being at rest, if anything does.
func (c *client) audit() error {
	if c.archiveDamaged {
		return cmp.Or(c.checkSpared(), c.checkDamageShown()) // and the rest once it is mended
	}
	if err := c.checkAtRest(); err != nil {
		return err
	}
	return c.checkWhole()
}

// checkAtRest takes the steps that the cluster's status asks for, and makes sure that it asks for no more.
func (c *client) checkAtRest() error {
	c.wipeStrangers()
	members, err := c.session.Status()
	want := c.Shape.Visors + c.Shape.Keepers + 1 + c.Shape.Players
	if c.Shape.Doomed != "" {
		members = slices.DeleteFunc(members, func(m session.MemberStatus) bool { return strings.HasPrefix(string(m.Addr), c.Shape.Doomed+"/") })
		if role, _ := roleOf(c.Shape.Doomed); role != "grapher" && role != "store" {
			want--
		}
	}
	if err != nil || len(members) < want {
		return violation(CheckLive, "%d members of %d have joined: %v", len(members), want, err)
	}
	c.repair(members)
	for _, m := range members {
		problem := m.Status.GetProblem()
		troubled := m.Member.Role == wire.Role_GRAPHER && problem != "" || m.Member.Role == wire.Role_VISOR && strings.Contains(problem, "catalog")
		if m.Err != nil || troubled || m.Status.GetHeldBytes() > 0 || m.Member.Stage() == wire.Membership_DRAINING {
			return violation(CheckLive, "%s is not at rest: %v %v %v", m.Member.Label(), m.Member.Membership, m.Status, m.Err)
		}
	}
	return cmp.Or(c.checkHealthy(), c.checkWALsWitnessed())
}

// checkWhole makes sure that a cluster at rest has all that it should, and nothing else.
func (c *client) checkWhole() error {
	if err := c.checkNoLifeLost(); err != nil {
		return err
	}
	if c.beyondRepair() {
		return c.checkWhatIsLeft()
	}
	if err := cmp.Or(c.checkFollowers(), c.checkTrails(), c.checkNoDeadFiles()); err != nil {
		return err
	}
	if err := c.checkArchived(CheckLive, Stories, never); err != nil {
		return err
	}
	if err := c.checkCurated(); err != nil {
		if v, _ := errors.AsType[*Violation](err); v.Check != CheckLive {
			c.world.Fail(err) // waiting does not mend that
		}
		return err
	}
	return cmp.Or(c.checkConverted(), checkComplete(c.replayAll(Stories)))
}

// checkSpared makes sure that damage to some stories' files leaves the other stories alone.
func (c *client) checkSpared() error {
	if err := c.checkArchived(CheckLive, c.spared(), never); err != nil {
		return err
	}
	return checkComplete(c.replayAll(c.spared()))
}

// checkDamageShown makes sure that status names a damaged file for which a replay is partial.
func (c *client) checkDamageShown() error {
	if c.spared() == nil {
		return nil
	}
	var reasons []string
	for _, o := range c.replayAll(Stories) {
		reasons = append(reasons, o.Reasons...)
	}
	c.process.Sleep(2 * sec)
	shown, err := c.session.DamagedFiles()
	for _, file := range c.damagedFiles {
		met := strings.Contains(strings.Join(reasons, " "), file)
		if met && !slices.ContainsFunc(shown, func(f *wire.DamagedFile) bool { return f.Path == file }) {
			return violation(CheckLive, "a replay cannot read %s, and status names %v: %v", file, shown, err)
		}
	}
	return nil
}

func checkComplete(replays []*Operation) error {
	for _, o := range replays {
		if !o.finished(wire.State_COMPLETE) {
			return violation(CheckLive, "this is not complete: %v %q", o, o.Reasons)
		}
	}
	return nil
}

// replayAll reads those of the stories that there are.
func (c *client) replayAll(stories []StoryName) (replays []*Operation) {
	for _, name := range stories {
		if c.incarnation(name) == 0 {
			continue
		}
		replays = append(replays, c.replay(Step{Op: Replay}, []StoryName{name})...)
		// One other kind of read, which the seed picks.
		step, names := Step{Op: Playback, Count: 1 + c.world.Rand().IntN(8)}, []StoryName{name}
		if c.world.Rand().IntN(2) == 0 {
			step = Step{Op: Replay, Time: new(time.Duration(c.world.Rand().Int64N(int64(10 * sec)))), Span: sec}
			names = slices.DeleteFunc(storiesOf(name.Chronicle), func(n StoryName) bool { return n != name && (c.incarnation(n) == 0 || !slices.Contains(stories, n)) })
		}
		if step.Op == Replay && c.world.Rand().IntN(2) == 0 {
			replays = append(replays, c.count(drawCount(c.world.Rand()), names)...)
		} else {
			replays = append(replays, c.replay(step, names)...)
		}
	}
	return replays
}
