package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
)

// drawUpheaval has a keeper leave the cluster in the middle of a case, in good
// order or not, and adds the operator who sees to it.
func (c *Case) drawUpheaval(w workload) {
	keeper, at := 1+w.IntN(3), w.drawInstant()/2
	fault := faults.Fault{At: at, Host: fmt.Sprint("keeper", keeper), For: oneOf(w.dice, 5*sec, 8*sec, 15*sec)}
	step := Step{At: at + 4*sec, Op: Forget, Keeper: keeper}
	switch w.IntN(4) {
	case 0:
		step = Step{At: at, Op: Drain, Keeper: keeper, Force: w.oneIn(2)}
	case 1:
		fault.Kind, fault.For = faults.LoseDisk, 0
		c.Faults = append(c.Faults, fault)
	case 2:
		fault.Kind = oneOf(w.dice, faults.Crash, faults.Pause, faults.Partition)
		c.Faults = append(c.Faults, fault)
	default: // it goes on serving clients, and does not know that it is forgotten
		for _, fault.Peer = range numbered("visor", c.Shape.Visors) {
			fault.Kind = faults.Block
			c.Faults = append(c.Faults, fault)
		}
	}
	c.Clients = append(c.Clients, []Step{step})
}

// keepersAt returns the keepers that a host has had, and that have not gone.
func (cl *cluster) keepersAt(host string) (keepers []*wire.Member) {
	items, _ := cl.catalog.Direct().List("member/KEEPER/", "", maxHosts)
	for _, item := range items {
		if m, _ := wire.Unmarshal[wire.Member](item.Value); strings.HasPrefix(m.Address, host+"/") && !m.Gone() {
			keepers = append(keepers, m)
		}
	}
	return keepers
}

// drain retires a keeper. With Force, its disk then goes to a new one.
func (c *client) drain(step Step) {
	m := c.machine(fmt.Sprint("keeper", step.Keeper))
	c.noteTrouble(m.host.Name(), c.world.Now(), forGood)
	for _, keeper := range c.keepersAt(m.host.Name()) {
		if c.session.Drain(keeper.Id) != nil || !step.Force || c.keeperDamage > 0 {
			continue
		}
		// A swap may meanwhile have brought another keeper's disk to the host.
		if owner := markOn(m.disk).Keeper; owner == keeper.Id || owner == 0 {
			m.wipe()
		}
	}
}

// forget gives up on a host's keeper, as soon as the visor finds it silent.
func (c *client) forget(step Step) {
	c.noteTrouble(fmt.Sprint("keeper", step.Keeper), c.world.Now(), forGood)
	for range 4 {
		for _, keeper := range c.keepersAt(fmt.Sprint("keeper", step.Keeper)) {
			if c.forgetKeeper(keeper.Id) == nil {
				return
			}
		}
		c.process.Sleep(time.Second / 2)
	}
}

func (c *client) forgetKeeper(id uint64) error {
	began := c.history.tick()
	_, earlier := c.forgotten[id]
	if !earlier {
		c.forgotten[id] = began
	}
	return c.session.Retire(id, wire.RetireRequest_FORGET)
}

// repair does what the manual asks of an operator after damage to a keeper or a store, and when a
// store that was stopped cleanly, and so is waited for, will not come back.
func (c *client) repair(members []session.MemberStatus) {
	if c.shelves != nil {
		_ = replaceDisks(c.session) // the audit goes on until it has worked
	}
	c.tendDamagedKeepers()
	for _, m := range c.machinesOf("store") {
		if m.doomed && m.stopped {
			_ = c.session.Tend(&wire.TendRequest{Store: c.storeID(m.index + 1), Step: wire.TendRequest_END_MAINTENANCE})
		}
	}
	for _, m := range members {
		c.trustClock(m.Status)
		c.confirmRetentions(m.Status)
		if errors.Is(m.Err, errs.NoKeepers) || m.Member.Role == wire.Role_KEEPER && m.Member.Address == "" && !c.runs(m.Member.Id) {
			_ = c.forgetKeeper(m.Member.Id) // the audit goes on until it has worked
		}
		if m.Member.Stage() == wire.Membership_FORGOTTEN && c.mayHaveLost() {
			_ = c.session.Retire(m.Member.Id, wire.RetireRequest_ACCEPT_LOSS)
		}
	}
}

// runs reports whether any host has a keeper's directory.
func (cl *cluster) runs(keeper uint64) bool {
	return slices.ContainsFunc(cl.machinesOf("keeper"), func(m *machine) bool { return markOn(m.disk).Keeper == keeper })
}

// checkWhatIsLeft makes sure that, with losses accepted and the keepers empty, reads
// are complete and have all that is in the archive. They stay out of the history,
// which knows of no losses.
func (c *client) checkWhatIsLeft() error {
	for _, name := range Stories {
		life := lifeKey{name, c.incarnation(name)}
		if life.incarnation == 0 {
			continue
		}
		want := c.unexpired(life)
		for _, step := range []Step{{Op: Replay}, {Op: Playback, Count: len(c.history.Operations)}} {
			o, r := step.operation(c.number, step.Op, name), c.session.Replay(step.query([]StoryName{name}))
			o.Err = c.read(r, r.Next, []*Operation{&o}, 0)
			r.Close()
			lacks := func(r string) bool { return !o.has(event.Record(r)) }
			if o.Err != nil || o.State != wire.State_COMPLETE || slices.ContainsFunc(want, lacks) {
				return violation(CheckLive, "the loss is accepted and the archive has %d events: %v", len(want), o.String())
			}
			// It may have more: a player can have read a record that a power cut then took, or the catalog has forgotten a floor.
			if err := c.checkAppended(&o); err != nil {
				return err
			}
		}
	}
	return nil
}

// lostKeeper is one that was forgotten at a tick, or whose WAL suffered.
type lostKeeper struct {
	id      uint64
	began   int64
	forGood bool
}

// markFrail finds the appends that went to a keeper which was lost before they were acknowledged.
func (cl *cluster) markFrail() {
	lost := slices.Clone(cl.hurt)
	for id, began := range cl.forgotten {
		if stored[wire.Member](cl.catalog.Direct(), fmt.Sprintf("member/KEEPER/%016x", id)).GetMembership().GetLoss() != 0 {
			lost = append(lost, lostKeeper{id, began, true})
		}
	}
	for _, keeper := range lost {
		sent := map[eventKey]bool{}
		for _, log := range cl.watcher.keepers {
			for key, b := range log.batches {
				for r := range b.data.Records().All() {
					sent[eventKey{key.incarnation, string(r)}] = sent[eventKey{key.incarnation, string(r)}] || slices.Contains(b.keepers, keeper.id)
				}
			}
		}
		for _, o := range cl.history.Operations {
			exposed := keeper.forGood || o.Call < keeper.began
			if o.Op == Append && exposed && (o.Err != nil || o.Return > keeper.began) && sent[eventKey{o.Incarnation, string(o.Event)}] {
				o.Frail = true
			}
		}
	}
}

// retain sets a retention. Only the expiries that follow from it are part of the history.
func (c *client) retain(step Step, scope *wire.Scope) {
	retention := &wire.Retention{AgeNs: int64(step.Span), Bytes: uint64(step.Bytes)}
	if step.Force {
		scope.Story = nil
	} else if !retention.Limits() {
		retention = nil
	}
	c.changePolicy(func() error { return c.session.Retain(scope, retention) })
}

// compact asks for a thorough compaction, and waits a while.
func (c *client) compact(step Step, scope *wire.Scope) {
	if step.Force {
		scope = nil
	}
	compaction := c.session.Compact(scope)
	for range 5 {
		if progress, err := compaction.Next(); err != nil || progress.Done {
			return
		}
	}
}
