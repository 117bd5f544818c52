package scenarios

import (
	"slices"

	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// Faults whose hosts and instants are drawn one by one seldom line up. A chain has one follow another
// on the same host, and an ambush strikes a process just as it takes a rare path.

// Ambush is a fault that waits for a probe, and befalls the host that reaches it.
type Ambush struct {
	Probes []string
	// Fault has no host and no time of its own.
	Fault faults.Fault
}

// drawLinedUp leaves a single fault alone, since the checks then excuse less.
func (c *Case) drawLinedUp(w workload) {
	w.dice = diceFor(c.Seed, "lined up")
	if len(c.Faults) == 1 {
		return
	}
	for range oneOf(w.dice, 0, 0, 0, 1, 2) {
		c.drawChain(w)
	}
	for range oneOf(w.dice, 0, 0, 0, 1, 3) {
		a := Ambush{Fault: faults.Fault{For: oneOf(w.dice, 0, 30*ms, sec, 5*sec)}}
		a.Fault.Kind = oneOf(w.dice, faults.Crash, faults.PowerCut, faults.PowerCut, faults.CrashAfter, faults.Pause, faults.Partition)
		if a.Fault.Kind == faults.CrashAfter {
			a.Fault.Count, a.Fault.For = 1+w.Int64N(20), a.Fault.For+30*ms
		}
		for _, i := range w.Perm(len(probes))[:len(probes)/12] {
			a.Probes = append(a.Probes, probes[i])
		}
		c.Ambushes = append(c.Ambushes, a)
	}
}

// drawChain has a disk fail, its process die, and then the power fail, or some of that. Each link begins as the one before ends.
func (c *Case) drawChain(w workload) {
	s := c.Shape
	host := oneOf(w.dice, oneOf(w.dice, numbered("keeper", s.Keepers), numbered("keeper", s.Keepers), []string{grapherHost}, s.archiveHosts(), c.Hosts().All)...)
	disk, process := host, host
	if s.Stores == 0 && (host == grapherHost || host == filesHost) {
		disk, process = filesHost, grapherHost
	}
	at := w.drawInstant()
	link := func(f faults.Fault) {
		f.At = at
		c.Faults, at = append(c.Faults, f), at+f.For+oneOf(w.dice, 0, restartDelay, restartDelay+5*ms, 200*ms)
	}
	if slices.Contains(c.Hosts().Disks, disk) {
		kind := oneOf(w.dice, faults.DiskLostSync, faults.DiskLostSync, faults.DiskEIO, faults.DiskENOSPC, faults.DiskAfterEffect)
		link(faults.Fault{Kind: kind, Host: disk, Rate: oneOf(w.dice, 0.3, 1), For: oneOf(w.dice, 15*ms, w.beat)})
	} else {
		link(faults.Fault{Kind: oneOf(w.dice, faults.Pause, faults.Partition, faults.Clog), Host: process, For: oneOf(w.dice, w.beat, 5*sec)})
	}
	link(faults.Fault{Kind: oneOf(w.dice, faults.Crash, faults.Crash, faults.Terminate), Host: process, For: oneOf(w.dice, 0, 30*ms)})
	at += oneOf(w.dice, 0, 0, w.beat)
	link(faults.Fault{Kind: faults.PowerCut, Host: disk})
}

// springAmbush is told of each probe. An ambush strikes once, and only if it will end with the other faults.
func (cl *cluster) springAmbush(p *sim.Process, probe string) {
	i := slices.IndexFunc(cl.ambushes, func(a Ambush) bool {
		return slices.Contains(a.Probes, probe) && cl.world.Now()+a.Fault.For < cl.Faults.End()
	})
	if i < 0 || !slices.Contains(cl.Hosts().All, p.Host().Name()) {
		return
	}
	f := cl.ambushes[i].Fault
	f.Host = p.Host().Name()
	cl.ambushes = without(cl.ambushes, i, i+1)
	cl.injector.Apply(faults.Schedule{f})
}
