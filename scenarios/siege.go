package scenarios

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// A siege tests liveness as TigerBeetle does. Some hosts fail for good, often only by halves, while enough
// stay sound for service. Once all other faults and the bad luck have ended, the cluster must serve under load.

const (
	// siegeOneIn is how many plain cases there are for one with a siege.
	siegeOneIn = 5
	// siegeTime stands for good.
	siegeTime = 24 * time.Hour
	// servedRounds is how many appends, replays and flushes must succeed in a row.
	servedRounds = 3
)

// plain reports whether a case leaves the cluster with all its members and data, so that no operator is needed.
func (c Case) plain() bool {
	lasts := func(f faults.Fault) bool {
		return f.Kind.IsRelapse() || f.Kind.IsDamage() || slices.Contains(faults.StoreKinds, f.Kind)
	}
	return c.Shape.Doomed == "" && c.Shape.LastKeeperAt == 0 && !slices.ContainsFunc(c.Faults, lasts) &&
		!slices.ContainsFunc([]Op{Drain, Forget, Mark, Maintain, ForgetStore, SetCopies}, c.everTakes)
}

func (c *Case) drawSiege(w workload) {
	w.dice = diceFor(c.Seed, "siege")
	if !c.plain() || len(c.Backups.Runs) > 0 || !w.oneIn(siegeOneIn) {
		return
	}
	story := w.IntN(w.stories) // It gets its keepers while all are sound.
	c.Clients, c.Sequel = append(c.Clients, []Step{{At: sec / 2, Op: Acquire, Story: story}, {At: c.healedAt(), Op: Insist, Story: story}}), ""
	s := c.Shape
	if s.NFS != nil {
		s.NFS.IgnoreRevalidate = false // or each round's new file could be hidden from the player
	}
	keepers, visors, graphers := numbered("keeper", s.Keepers), numbered("visor", s.Visors), []string{grapherHost, standbyHost}
	players, clients, stores := numbered("player", s.Players), numbered("client", len(c.Clients)), numbered("store", s.Stores)
	for _, role := range []struct {
		spare bool
		hosts []string
		peers [][]string // from which one of its hosts may be cut off
	}{
		{s.Keepers > s.Visor.KeeperCopies, keepers, [][]string{visors, graphers, players, clients}},
		{s.SecondGrapher, graphers, [][]string{visors, keepers, keepers[:1], stores}},
		{s.Players > 1, players, [][]string{visors, keepers, keepers[:1], clients, stores}},
		{s.Visors > 1, visors, [][]string{keepers, graphers, players, clients}},
		{s.Stores > 0, stores, [][]string{visors, graphers, players}},
	} {
		if role.spare && !w.oneIn(3) {
			c.Lasting = append(c.Lasting, w.drawAilment(oneOf(w.dice, role.hosts...), c.Hosts(), oneOf(w.dice, role.peers...))...)
		}
	}
	if w.dice = diceFor(c.Seed, "shunned"); s.Keepers > s.Visor.KeeperCopies && w.oneIn(4) {
		c.shun(oneOf(w.dice, keepers...), clients, w.span()/2)
	}
}

// shun replaces the keepers' ailment. Only the clients lose a keeper, so no visor moves them, and one timeout uses up their patience.
func (c *Case) shun(keeper string, clients []string, at time.Duration) {
	c.Shape.RetryFor, c.Lasting = 3*sec, slices.DeleteFunc(c.Lasting, atKeeper)
	for _, client := range clients {
		c.Lasting = append(c.Lasting, faults.Fault{Kind: faults.Block, Host: client, Peer: keeper, At: at, For: siegeTime})
	}
}

func atKeeper(f faults.Fault) bool { return partOf(f.Host) == "keeper" || partOf(f.Peer) == "keeper" }

// drawAilment returns what a host suffers from for good.
func (w workload) drawAilment(host string, hosts faults.Hosts, peers []string) (ailment faults.Schedule) {
	kinds := []faults.Kind{faults.Crash, faults.Pause, faults.Partition, faults.Block, faults.Block, faults.Block}
	if slices.Contains(hosts.Disks, host) {
		kinds = append(kinds, faults.DiskEIO, faults.DiskLostSync, faults.DiskSlow, faults.DiskStall, faults.DiskFull)
	}
	f := faults.Fault{Kind: oneOf(w.dice, kinds...), Host: host, At: w.span()/2 + w.drawInstant()/2, For: siegeTime}
	switch f.Kind {
	case faults.Block:
		inward := w.oneIn(2)
		for _, f.Peer = range peers {
			if inward {
				f.Host, f.Peer = f.Peer, host
			}
			ailment = append(ailment, f)
		}
		return ailment
	case faults.DiskEIO, faults.DiskLostSync, faults.DiskSlow:
		f.Rate = oneOf(w.dice, 0.3, 1)
	default:
	}
	return faults.Schedule{f}
}

// runSiege takes the place of run. The cluster never comes to rest.
func (cl *cluster) runSiege() error {
	cl.injector.Apply(cl.Lasting)
	healed := cl.heal()
	cl.unserved = violation(CheckLive, "no round of an append, a replay and a flush has ended")
	cl.world.After(healed-cl.world.Now(), func() {
		for _, c := range cl.clients {
			c.steps = slices.DeleteFunc(slices.Clone(c.steps), func(s Step) bool { return s.Op != Insist })
		}
	})
	err := cl.world.Run(healed+restTime, func() bool { return cl.unserved == nil })
	if errors.Is(err, sim.ErrLimit) {
		return cl.unserved
	}
	return err
}

// insist goes on with appends, replays and flushes until they succeed, beside a steady load.
func (c *client) insist(step Step) {
	load := &client{cluster: c.cluster, number: c.number, process: c.process, session: c.session, writers: map[int]*handle{}, payloads: 1 << 20}
	c.process.Go("load", func() {
		for ; ; c.process.Sleep(2 * sec) {
			load.take(Step{Op: Append, Story: (step.Story + 1) % len(Stories), Bytes: 16})
		}
	})
	if w := c.writers[step.Story]; w != nil && w.Incarnation() != c.incarnation(Stories[step.Story]) {
		c.release(step.Story) // It was destroyed. A round may take a quarter of the time, so none is spent on finding that out.
	}
	for served := 0; served < servedRounds; c.process.Sleep(sec / 2) {
		first := len(c.history.Operations)
		c.take(Step{Op: Append, Story: step.Story, Bytes: 16})
		c.take(Step{Op: Replay, Story: step.Story})
		if !c.soleCopiesAway() {
			c.take(Step{Op: Flush, Story: step.Story})
		}
		served++
		for _, o := range c.history.Operations[first:] {
			// One wait for a keeper that hangs can use up a client's patience, and then an expiry gets no second try.
			overtaken := errors.Is(o.Err, errs.Interrupted) && strings.Contains(o.Err.Error(), "expired") && c.expiresDuring(o) && c.Shape.RetryFor < rpc.CallTimeout
			if o.Client == c.number && o.Return != never && !c.served(o) && !overtaken {
				served, c.unserved = 0, violation(CheckLive, "enough hosts are sound, and yet: %v %q", o, o.Reasons)
			}
		}
	}
	c.unserved = nil
}

// soleCopiesAway reports whether a siege may keep the only copy of an event out of reach.
func (c Case) soleCopiesAway() bool {
	return c.Shape.Visor.KeeperCopies == 1 && slices.ContainsFunc(c.Lasting, atKeeper)
}

// served reports whether an operation has done as well as it can under siege.
func (c Case) served(o *Operation) bool {
	badTime := errors.Is(o.Err, session.ErrExpired) || errors.Is(o.Err, errs.InvalidArgument) && c.everSuffers(faults.ClockDrift)
	return o.Err == nil && o.State != wire.State_PARTIAL || badTime || o.reads() && c.soleCopiesAway()
}
