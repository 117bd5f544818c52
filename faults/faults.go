// Package faults has fault schedules as plain data: drawn from a seed, printed,
// cut down, and applied to a simulated world. Every fault ends by itself, so a
// schedule leaves the world healthy.
//
// This package is implementation and may change.
package faults

import (
	"fmt"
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

// Faults of the clock on Host.
const (
	ClockStep  Kind = "clock-step"  // by Count milliseconds, and at the end back
	ClockDrift Kind = "clock-drift" // by Count parts in a million
)

// Faults of the catalog.
const (
	CatalogDown        Kind = "catalog-down"
	CatalogLostRequest Kind = "catalog-lost-request"
	CatalogLostReply   Kind = "catalog-lost-reply"
	CatalogLateCommit  Kind = "catalog-late-commit"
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

// Schedule is faults in any order.
type Schedule []Fault

// End returns when the last fault has ended.
func (s Schedule) End() (end time.Duration) {
	for _, f := range s {
		end = max(end, f.At+f.For)
	}
	return end
}
