// Package faults has fault schedules as plain data: drawn from a seed, printed,
// cut down, and applied to a simulated world. Every fault ends by itself, so a
// schedule leaves the world healthy, but for any damage that it has done.
//
// This package is implementation and may change.
package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Kind is a kind of fault.
type Kind string

// Faults of the process on Host. One that dies stays down while the fault lasts.
const (
	Crash      Kind = "crash"       // kill -9
	CrashAfter Kind = "crash-after" // at its Count-th call from now
	Terminate  Kind = "terminate"   // SIGTERM
	Pause      Kind = "pause"       // SIGSTOP
	PowerCut   Kind = "power-cut"   // of the whole host
	Blackout   Kind = "blackout"    // a power cut of every host at once
	Replace    Kind = "replace"     // it is paused, another takes its place, and it wakes as a zombie
)

// Faults of the network. Those with a Rate befall every link.
const (
	Loss      Kind = "loss"
	Repeat    Kind = "repeat"
	Reorder   Kind = "reorder"
	Reset     Kind = "reset"
	BadPull   Kind = "bad-pull"
	Block     Kind = "block"     // from Host to Peer
	Partition Kind = "partition" // between Host and all others
	Clog      Kind = "clog"      // all to and from Host is held, and then delivered
)

// Faults of the disk on Host. All but DiskFull and DiskStall have a Rate.
const (
	DiskEIO         Kind = "disk-eio"
	DiskEACCES      Kind = "disk-eacces"
	DiskENOSPC      Kind = "disk-enospc"
	DiskLostSync    Kind = "disk-lost-sync"
	DiskAfterEffect Kind = "disk-after-effect"
	DiskMisread     Kind = "disk-misread"
	DiskSlow        Kind = "disk-slow"
	DiskFull        Kind = "disk-full" // Count bytes are left
	DiskStall       Kind = "disk-stall"
)

// Damage to the disk on Host, which no single copy survives. Count picks the victim.
const (
	FlipBit  Kind = "flip-bit"
	LoseFile Kind = "lose-file"
	LoseDisk Kind = "lose-disk"
)

// NFSStall makes calls to every NFS mount hang, at a Rate.
const NFSStall Kind = "nfs-stall"

// Faults of the clock on Host.
const (
	ClockStep  Kind = "clock-step"  // by Count milliseconds, and at the end back
	ClockDrift Kind = "clock-drift" // by Count parts in a million
)

// ClockLeap steps the clocks of all hosts ahead by Count days, and at the end back.
const ClockLeap Kind = "clock-leap"

// Faults of the catalog.
const (
	CatalogDown        Kind = "catalog-down"
	CatalogLostRequest Kind = "catalog-lost-request"
	CatalogLostReply   Kind = "catalog-lost-reply"
	CatalogLateCommit  Kind = "catalog-late-commit"
	CatalogExpiry      Kind = "catalog-expiry" // at once, of the leases that would not outlast it
)

// Fault is one thing going wrong, from At for For.
type Fault struct {
	At    time.Duration `json:"at"`
	For   time.Duration `json:"for"`
	Kind  Kind          `json:"kind"`
	Host  string        `json:"host,omitempty"`
	Peer  string        `json:"peer,omitempty"`
	Rate  float64       `json:"rate,omitempty"`
	Count int64         `json:"count,omitempty"`
}

func (f Fault) String() string {
	words := []string{string(f.Kind)}
	for _, word := range []string{f.Host, f.Peer} {
		if word != "" {
			words = append(words, word)
		}
	}
	if f.Rate != 0 {
		words = append(words, fmt.Sprintf("rate=%g", f.Rate))
	}
	if f.Count != 0 {
		words = append(words, fmt.Sprintf("count=%d", f.Count))
	}
	return fmt.Sprintf("%s at %v for %v", strings.Join(words, " "), f.At, f.For)
}

// Leap returns how far the fault puts all clocks ahead.
func (f Fault) Leap() time.Duration {
	if f.Kind != ClockLeap {
		return 0
	}
	return time.Duration(f.Count) * 24 * time.Hour
}

// Schedule is faults in any order.
type Schedule []Fault

// Check refuses a schedule that does not fit the hosts, as one from a file may not.
func (s Schedule) Check(hosts Hosts) error {
	for _, f := range s {
		// A drawn fault of the kind shows which hosts it needs.
		example := draw(rand.New(rand.NewPCG(0, 0)), Hosts{[]string{"any"}, []string{"disk"}, []string{"any"}}, f.Kind)
		switch {
		case !slices.Contains(Kinds(), f.Kind):
			return fmt.Errorf("%v: there is no such kind of fault", f)
		case f.At < 0 || f.For < 0 || f.Rate < 0 || f.Rate > 1 || f.Count < 0 && f.Kind != ClockStep && f.Kind != ClockDrift:
			return fmt.Errorf("%v: a time, the rate or the count is out of range", f)
		case example.Host != "" && !slices.Contains(hosts.All, f.Host), example.Peer != "" && !slices.Contains(hosts.All, f.Peer):
			return fmt.Errorf("%v: there is no such host", f)
		case example.Host == "" && f.Host != "", example.Peer == "" && f.Peer != "":
			return fmt.Errorf("%v: this kind of fault names fewer hosts", f)
		case example.Rate != 0 && f.Rate == 0:
			return fmt.Errorf("%v: this kind of fault needs a rate", f)
		case f.Kind == ClockDrift && max(f.Count, -f.Count) > 500_000:
			return fmt.Errorf("%v: a clock drifts by at most 500000 parts in a million", f)
		case example.Host == "disk" && !slices.Contains(hosts.Disks, f.Host):
			return fmt.Errorf("%v: the host has no disk", f)
		}
	}
	return nil
}

// End returns when the last fault has ended.
func (s Schedule) End() (end time.Duration) {
	for _, f := range s {
		end = max(end, f.At+f.For)
	}
	return end
}
