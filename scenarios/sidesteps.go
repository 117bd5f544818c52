package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// These steps are not part of the history. Each checks its own outcome.

// drawOperators adds, each to some cases, clients that take a step or two of their own.
func (c *Case) drawOperators(w workload) {
	w.dice = diceFor(c.Seed, "operators")
	if w.oneIn(10) {
		c.Clients = append(c.Clients, []Step{{At: w.drawInstant(), Op: Trespass, Story: w.IntN(w.stories), Force: w.oneIn(2), Span: oneOf(w.dice, 0, 0, 3*sec)}})
	}
	if copies := c.Shape.Visor.KeeperCopies; copies < wire.MaxCopies && c.plain() && w.oneIn(6) {
		raised := w.drawInstant() / 2
		steps := []Step{{At: raised, Op: SetCopies, Copies: copies + 1}, {At: raised + w.drawInstant()/2, Op: SetCopies, Copies: copies}}
		c.Clients = append(c.Clients, steps[:1+w.IntN(2)])
	}
	if c.Shape.Stores > 0 && w.oneIn(3) {
		c.Clients = append(c.Clients, []Step{{At: w.drawInstant(), Op: Reload}})
	}
	if w.oneIn(5) {
		c.Clients = append(c.Clients, []Step{{At: w.drawInstant(), Op: oneOf(w.dice, Blunder, FollowInPlace, FollowInPlace, Verify), Story: w.IntN(w.stories)}})
	}
}

// setCopies restarts the visors one after another, with the new setting.
func (c *client) setCopies(step Step) {
	c.copies = step.Copies
	for _, host := range numbered("visor", c.Shape.Visors) {
		c.injector.Apply(faults.Schedule{{Kind: faults.Crash, Host: host}})
		c.process.Sleep(sec / 2)
	}
}

// reload changes those of the planner's settings that no check goes by.
func (c *client) reload() {
	changed := c.Shape.Visor.Planner
	changed.Topology, changed.LoopMinTime, changed.HardDeletes = (changed.Topology+1)%3, changed.LoopMinTime/2, 2
	for _, m := range c.machinesOf("visor") {
		if v := m.visor; v != nil {
			m.process.Go("reload", func() { v.ReloadPlanner(changed) })
		}
	}
}

// CheckTruthful fails when a listing or a status says what is not so.
const CheckTruthful Check = "status is true"

// inspect asks what an operator would.
func (c *client) inspect(name StoryName) error {
	began, lived := c.world.Now(), c.incarnation(name)
	stories, listErr := c.session.List(&name.Chronicle)
	steady := lived != 0 && lived == c.incarnation(name)
	report, examineErr := health.Examine(c.session)
	horizon, horizonErr := c.session.Horizon()
	listing, _ := c.session.Files(name.Chronicle, name.Story, nil)
	for _, f := range listing.GetFiles() {
		if f.Events == 0 || f.Start >= f.End {
			return violation(CheckInvented, "the listing of %v has the empty file %s", name, f.Path)
		}
	}
	if errors.Is(listErr, errs.NotExist) {
		listErr = nil
	}
	err := errors.Join(listErr, examineErr, horizonErr, c.session.Ping())
	// A problem may outlast its cause, so only a cluster that has never had trouble is judged.
	if c.troubled(sec+ms, c.world.Now(), clientHost(c.number), "visor", "keeper", "grapher", "player", inArchive, inClocks) || began < 2*sec {
		return nil
	}
	earliest := time.Duration(int64(horizon)-sim.Epoch) - c.Shape.Keeper.MaxFuture
	switch {
	case err != nil:
		return violation(CheckError, "nothing explains the error of a look at %v: %v", name, err)
	case steady && !slices.Contains(stories, name.Story):
		return violation(CheckTruthful, "%v lives, and is not among %q", name, stories)
	case len(report.Problems) > 0 && c.Shape.Stores == 0 && !c.pushesBack():
		return violation(CheckTruthful, "nothing has gone wrong, and status says: %s", fmt.Sprint(report.Problems))
	case earliest < began && !c.everSuffers(faults.ClockDrift):
		return violation(CheckTruthful, "at %v, the keepers' horizon is %s", began, describeTime(horizon))
	}
	return nil
}

// pushesBack reports whether a role may rightly be full.
func (c Case) pushesBack() bool {
	k := c.Shape.Keeper
	return k.WALCap > 0 || min(k.MemoryCap, c.Shape.Grapher.MemoryCap) < weighUpTo || k.RetentionCap < weighUpTo
}
