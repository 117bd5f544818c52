package sim

import (
	"fmt"
	"strings"
	"time"
)

const million = 1_000_000

// Host is a machine: a clock, a network address, disks and an NFS cache.
type Host struct {
	world   *World
	name    string
	powered bool

	processes []*Process
	listeners map[string]*listener
	links     []*link // to other hosts
	disks     []*Disk
	nfs       map[*Disk]*nfsCache

	// The oscillator read base at the true time since, and has run ppm fast from then on.
	base, since time.Duration
	ppm         time.Duration
	stepped     time.Duration // all steps of the wall clock together
}

// NewHost adds a host whose clock is right. Its name is its address.
func (w *World) NewHost(name string) *Host {
	if name == "" || strings.Contains(name, "/") || w.host(name) != nil {
		panic(fmt.Sprintf("sim: the host name %q is taken, is empty or has a slash", name))
	}
	h := &Host{world: w, name: name, powered: true, listeners: map[string]*listener{}, nfs: map[*Disk]*nfsCache{}}
	w.hosts = append(w.hosts, h)
	return h
}

func (w *World) host(name string) *Host {
	for _, h := range w.hosts {
		if h.name == name {
			return h
		}
	}
	return nil
}

// Name returns the host's name.
func (h *Host) Name() string { return h.name }

// PowerCut kills the host's processes without a word to their peers, and cuts
// the power to its disks. The host is silent until a process is started on it,
// but a disk that it serves over NFS is back at once. Called by one of the
// host's own tasks, PowerCut does not return.
func (h *Host) PowerCut() {
	h.world.fault(h.name, "host.power-cut")
	h.powered = false
	for _, cache := range h.nfs {
		cache.drop() // each on its own, so the order cannot matter
	}
	for len(h.processes) > 0 {
		h.processes[0].die()
	}
	for _, d := range h.disks {
		d.PowerCut()
	}
	h.world.current.unwindIfDead()
}

// Wall returns the host's wall clock, in Unix nanoseconds.
func (h *Host) Wall() int64 { return Epoch + int64(h.Elapsed()+h.stepped) }

// StepClock moves the wall clock by d, and leaves the monotonic clock alone.
func (h *Host) StepClock(d time.Duration) {
	h.world.fault(h.name, "clock.step")
	h.stepped += d
}

// SetDrift makes both clocks run fast by ppm parts in a million, or slow if it
// is negative, up to half of the true rate. A wait under way may then end late.
func (h *Host) SetDrift(ppm int) {
	if ppm < -million/2 || ppm > million/2 {
		panic(fmt.Sprintf("sim: a drift of %d ppm is out of range", ppm))
	}
	if ppm != 0 {
		h.world.fault(h.name, "clock.drift")
	}
	h.base, h.since, h.ppm = h.Elapsed(), h.world.now, time.Duration(ppm)
}

// Elapsed reads the oscillator that drives both clocks. It keeps to integers, since floating point
// rounds differently where the compiler fuses operations.
func (h *Host) Elapsed() time.Duration {
	d := h.world.now - h.since
	return h.base + d + d/million*h.ppm + d%million*h.ppm/million
}

// after returns the true time by which d will have passed on the host's clock.
func (h *Host) after(d time.Duration) time.Duration {
	if h.ppm != 0 && d > 0 && d < horizon {
		d++ // for what Elapsed rounds away
		rate := million + h.ppm
		d = d/rate*million + (d%rate*million+rate-1)/rate
	}
	return h.world.in(d)
}
