package scenarios

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// These steps are not part of the history. Each checks its own outcome.

// CheckRights fails when a token can do what it may not, or cannot do what it may.
const CheckRights Check = "no more than its rights"

// drawOperators adds, each to some cases, a client that tries a token, one that changes
// keeper_copies, and one that reloads the planner's settings.
func (c *Case) drawOperators(w workload) {
	w.dice = diceFor(c.Seed, "operators")
	if w.oneIn(10) {
		c.Clients = append(c.Clients, []Step{{At: w.drawInstant(), Op: Trespass, Story: w.IntN(w.stories)}})
	}
	if copies := c.Shape.Visor.KeeperCopies; copies < wire.MaxCopies && c.plain() && w.oneIn(6) {
		raised := w.drawInstant() / 2
		steps := []Step{{At: raised, Op: SetCopies, Copies: copies + 1}, {At: raised + w.drawInstant()/2, Op: SetCopies, Copies: copies}}
		c.Clients = append(c.Clients, steps[:1+w.IntN(2)])
	}
	if c.Shape.Stores > 0 && w.oneIn(3) {
		c.Clients = append(c.Clients, []Step{{At: w.drawInstant(), Op: Reload}})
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
	changed.Topology, changed.LoopMinTime = (changed.Topology+1)%3, changed.LoopMinTime/2
	for _, m := range c.machinesOf("visor") {
		if v := m.visor; v != nil {
			m.process.Go("reload", func() { v.ReloadPlanner(changed) })
		}
	}
}

// trespass gets a token to read the story's chronicle, tries it on other things, and tries it again once it is revoked.
func (c *client) trespass(step Step) error {
	own, other := Stories[step.Story], Stories[(step.Story+2)%len(Stories)]
	began := c.world.Now()
	grant, err := c.session.Issue(&wire.Grant{Rights: uint32(wire.Grant_READ), Chronicles: []string{own.Chronicle}})
	if err != nil {
		return nil
	}
	// The token is a process's, so its bearer is another on the same host.
	var bearer *session.Session
	p := c.process.Host().Start("client-bearer", func(p *sim.Process) { bearer = c.newSession(p) })
	p.Bearer = grant.Bearer
	c.process.OnExit(p.Crash)
	as := func(try func() error) (err error) {
		ended := false
		c.process.Sleep(ms)
		p.Go("try", func() { err, ended = try(), true })
		for !ended {
			c.process.Sleep(50 * ms)
		}
		return err
	}
	read := func(name StoryName) error {
		return as(func() error {
			r := bearer.Replay(Step{}.query([]StoryName{name}))
			defer r.Close()
			_, err := r.Next()
			return cmp.Or(err, r.Outcome.Err())
		})
	}
	if errors.Is(read(own), errs.NotAuthorized) && !c.troubled(began, c.world.Now(), "visor", "player") {
		return violation(CheckRights, "a token to read %q is refused that", own.Chronicle)
	}
	forbidden := []error{
		read(other),
		as(func() error { return bearer.Destroy(&wire.Scope{Chronicle: own.Chronicle}, true) }),
		as(func() error { _, err := bearer.Acquire(own.Chronicle, own.Story); return err }),
		as(func() error { _, err := bearer.Issue(grant); return err }),
	}
	if c.session.Revoke(grant.Bearer) == nil && !c.troubled(began, c.world.Now(), "visor", "player") {
		c.process.Sleep(aftermath)
		if err := read(own); !c.troubled(began, c.world.Now(), "visor", "player") {
			forbidden = append(forbidden, err)
		}
	}
	for i, err := range forbidden {
		if !errors.Is(err, errs.NotAuthorized) && !errs.Transient(err) && !errors.Is(err, errs.Partial) {
			return violation(CheckRights, "with a token to read %q, try %d of what it may not do ends with: %v", own.Chronicle, i+1, err)
		}
	}
	return nil
}

// readInPlace reads a directory without the cluster. Unless it reports a fault, it must have all that was archived before.
func (c *client) readInPlace(step Step) error {
	name := Stories[step.Story]
	life, q := lifeKey{name, c.incarnation(name)}, step.query([]StoryName{name})
	if c.shelves != nil || life.incarnation == 0 {
		return nil
	}
	before := slices.Sorted(maps.Keys(c.durable(life)))
	a, err := inplace.Open(c.process, c.process.Mount(c.archive()), inplace.Options{Warn: func(error) {}})
	if err != nil {
		return nil // there may be no manifest yet
	}
	o := step.operation(c.number, Replay, name)
	o.Began = c.world.Now()
	for r := a.Replay(q); ; {
		block, err := r.Next()
		if err != nil {
			return violation(CheckError, "a read in place fails: %v", err)
		}
		if len(block.Records) == 0 {
			break
		}
		o.Events = slices.AppendSeq(o.Events, block.Records.All())
	}
	o.Floor, o.Ended = c.floor(name), c.world.Now()
	if err := c.checkAppended(&o); err != nil || a.Faults() > 0 || c.archiveDamaged || len(c.history.rollbacks) > 0 || c.incarnation(name) != life.incarnation {
		return err
	}
	for _, r := range before {
		if o.covers(event.Record(r)) && !o.has(event.Record(r)) {
			return violation(CheckLost, "%s was in the archive, and is missing from this read in place: %v", describe(event.Record(r)), o.String())
		}
	}
	return nil
}

// checkAppended makes sure that a read has its events in order, and that each was appended to some life of its story.
func (cl *cluster) checkAppended(o *Operation) error {
	for i, r := range o.Events {
		appended := slices.ContainsFunc(cl.history.Operations, func(a *Operation) bool { return a.Story == o.Story && slices.Equal(a.Event, r) })
		switch {
		case !appended || !o.wants(r):
			return violation(CheckInvented, "%s was not appended or not asked for, and is in %v", describe(r), o.String())
		case i > 0 && event.Compare(o.Events[i-1], r) >= 0:
			return violation(CheckOrder, "%s is out of order in %v", describe(r), o.String())
		}
	}
	return nil
}
