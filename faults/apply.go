package faults

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/sim"
)

// Machine is a host, with the one process and the one disk that it may have.
type Machine interface {
	Host() *sim.Host
	// Disk and Process return nil if there is none.
	Disk() *sim.Disk
	Process() *sim.Process
	// PowerCut cuts the power to the host, and to all that cannot run without it.
	PowerCut()
	// Terminate asks the process to stop in good order.
	Terminate()
	// Replace starts the standby of the process, if it has one.
	Replace()
	// Damage does one of the kinds of damage, to the victim that choice picks.
	Damage(kind Kind, choice int64)
	// Befall begins a fault of one of the StoreKinds, and sees to its end.
	Befall(Fault)
	// StallNFS sets the chance that a call to the host's NFS mount hangs.
	StallNFS(chance float64)
	// KeepDown has the process, if it dies, started again no sooner than this.
	KeepDown(until time.Duration)
}

// Injector applies faults to a world.
type Injector struct {
	World    *sim.World
	Machines []Machine
	Catalog  *sim.Catalog
	// Net is how the network behaves when it is healthy.
	Net sim.NetFaults
	// Relapse begins a fault of one of the WALKinds, CatalogKinds or ArchiveKinds, and sees to its end.
	Relapse func(Fault)
	// OnBegin, if set, is told of each fault as it begins.
	OnBegin func(Fault)
	// Injected counts the faults that have begun.
	Injected map[Kind]int

	active []*Fault
}

const diskBytes = 64 << 30

// Apply has each fault begin and end at its time, counted from now. The
// schedule must pass Check.
func (in *Injector) Apply(schedule Schedule) {
	if in.Injected == nil {
		in.Injected = map[Kind]int{}
	}
	for _, f := range schedule {
		in.World.After(f.At, func() {
			in.World.Tracef("fault begins: %v", f)
			in.Injected[f.Kind]++
			if in.OnBegin != nil {
				in.OnBegin(f)
			}
			in.active = append(in.active, &f)
			in.begin(f)
			in.refresh()
			in.World.After(f.For, func() {
				in.World.Tracef("fault ends: %v", f)
				in.active = slices.DeleteFunc(in.active, func(other *Fault) bool { return other == &f })
				in.end(f)
				in.refresh()
			})
		})
	}
	in.refresh()
}

func (in *Injector) machine(name string) Machine {
	for _, m := range in.Machines {
		if m.Host().Name() == name {
			return m
		}
	}
	return nil
}

func (in *Injector) begin(f Fault) {
	m, until := in.machine(f.Host), in.World.Now()+f.For
	switch f.Kind {
	case Crash, CrashAfter, Terminate, Pause:
		if p := m.Process(); p != nil {
			in.signal(f, m, p)
		}
	case Replace:
		if p := m.Process(); p != nil {
			p.Pause(f.For)
		}
		m.Replace()
	case FlipBit, LoseFile, LoseDisk:
		m.Damage(f.Kind, f.Count)
	case StoreUnmounted, StoreSwapped, StoreHang, StoreRollback, StoreEmptied, StoreReplaced, StoreCutShort:
		m.Befall(f)
	case CatalogExpiry:
		in.Catalog.ExpireLeases(f.For)
	case PowerCut:
		m.KeepDown(until)
		m.PowerCut()
	case Blackout:
		for _, m := range in.Machines {
			m.KeepDown(until)
			m.Host().PowerCut()
		}
	case Clog:
		for _, other := range in.Machines {
			in.World.Clog(m.Host(), other.Host(), f.For)
			in.World.Clog(other.Host(), m.Host(), f.For)
		}
	case DiskFull:
		m.Disk().SetCapacity(m.Disk().Used() + f.Count)
	case DiskStall:
		m.Disk().Stall(f.For)
	case ClockStep:
		m.Host().StepClock(time.Duration(f.Count) * time.Millisecond)
	case ClockLeap:
		in.stepClocks(f.Leap())
	case ClockDrift:
		m.Host().SetDrift(int(f.Count))
	default:
		if f.Kind.IsRelapse() {
			in.Relapse(f)
		} // and the rest have no effect but through refresh
	}
}

func (in *Injector) signal(f Fault, m Machine, p *sim.Process) {
	if f.Kind == Pause {
		p.Pause(f.For)
		return
	}
	m.KeepDown(in.World.Now() + f.For)
	switch f.Kind {
	case CrashAfter:
		p.CrashAfter(int(f.Count))
	case Terminate:
		m.Terminate()
	default:
		p.Crash()
	}
}

func (in *Injector) end(f Fault) {
	switch m := in.machine(f.Host); f.Kind {
	case CrashAfter:
		if p := m.Process(); p != nil {
			p.CrashAfter(0)
		}
	case DiskFull:
		m.Disk().SetCapacity(diskBytes)
	case ClockStep:
		m.Host().StepClock(-time.Duration(f.Count) * time.Millisecond)
	case ClockLeap:
		in.stepClocks(-f.Leap())
	case ClockDrift:
		m.Host().SetDrift(0)
	default:
	}
}

func (in *Injector) stepClocks(d time.Duration) {
	for _, m := range in.Machines {
		m.Host().StepClock(d)
	}
}

// rate returns the highest rate among the faults of a kind that are under way.
func (in *Injector) rate(kind Kind, host string) (rate float64) {
	for _, f := range in.active {
		if f.Kind == kind && f.Host == host {
			rate = max(rate, f.Rate)
		}
	}
	return rate
}

// refresh makes the world's rates and blocks those of the faults under way, so
// that faults which overlap do not end one another.
func (in *Injector) refresh() {
	net := in.Net
	net.Loss, net.Repeat, net.Reset = in.rate(Loss, ""), in.rate(Repeat, ""), in.rate(Reset, "")
	net.Reorder, net.PullFail, net.PullGarbage = max(net.Reorder, in.rate(Reorder, "")), in.rate(BadPull, ""), 0.5
	in.World.SetNetFaults(net)
	in.Catalog.SetFaults(sim.CatalogFaults{
		Down:        slices.ContainsFunc(in.active, func(f *Fault) bool { return f.Kind == CatalogDown }),
		LostRequest: in.rate(CatalogLostRequest, ""), LostReply: in.rate(CatalogLostReply, ""), LateCommit: in.rate(CatalogLateCommit, ""),
	})
	in.World.UnblockAll()
	for _, m := range in.Machines {
		in.block(m)
		m.StallNFS(in.rate(NFSStall, ""))
		if name := m.Host().Name(); m.Disk() != nil {
			m.Disk().SetFaults(sim.DiskFaults{
				EIO: in.rate(DiskEIO, name), EACCES: in.rate(DiskEACCES, name), ENOSPC: in.rate(DiskENOSPC, name),
				LostSync: in.rate(DiskLostSync, name), AfterEffect: in.rate(DiskAfterEffect, name),
				Misread: in.rate(DiskMisread, name), Slow: in.rate(DiskSlow, name),
			})
		}
	}
}

func (in *Injector) block(to Machine) {
	name := to.Host().Name()
	for _, f := range in.active {
		switch {
		case f.Kind == Block && f.Peer == name:
			in.World.Block(in.machine(f.Host).Host(), to.Host())
		case f.Kind == Partition && f.Host != name:
			in.World.Block(in.machine(f.Host).Host(), to.Host())
			in.World.Block(to.Host(), in.machine(f.Host).Host())
		}
	}
}
