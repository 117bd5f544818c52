package sim

import (
	"errors"
	"io/fs"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// Errors of a disk, beside those that package env names. All come wrapped.
var (
	ErrIO    = errors.New("input/output error")
	ErrStale = errors.New("stale file handle")
	errIsDir = errors.New("is a directory")
)

// Op is a kind of call to an FS or a File.
type Op string

// The kinds of call.
const (
	OpCreate     Op = "create"
	OpOpen       Op = "open"
	OpEdit       Op = "edit"
	OpMkdir      Op = "mkdir"
	OpRename     Op = "rename"
	OpRemove     Op = "remove"
	OpList       Op = "list"
	OpSyncDir    Op = "syncdir"
	OpRevalidate Op = "revalidate"
	OpFree       Op = "free"
	OpRead       Op = "read"
	OpWrite      Op = "write"
	OpSize       Op = "size"
	OpAllocate   Op = "allocate"
	OpSync       Op = "sync"
	OpClose      Op = "close"
)

func (op Op) takesPath() bool {
	switch op {
	case OpCreate, OpOpen, OpEdit, OpMkdir, OpRename, OpRemove, OpList, OpRevalidate:
		return true
	default:
		return false
	}
}

// DiskFaults says how a disk behaves. Chances are for each call that the fault
// could befall. The zero value is a healthy disk.
type DiskFaults struct {
	// EIO fails any call with ErrIO. A write may have been done in part.
	EIO float64
	// EACCES fails a call that takes a path with fs.ErrPermission.
	EACCES float64
	// ENOSPC fails a call that needs more space with env.ErrNoSpace.
	ENOSPC float64
	// LostSync fails a Sync and drops its data, which can be read until the power goes.
	LostSync float64
	// AfterEffect fails a call with ErrIO once it has taken effect.
	AfterEffect float64
	// Misread makes one read return wrong bytes and no error.
	Misread float64
	// Slow adds SlowTime, by default 10 ms to 2 s, to a call.
	Slow     float64
	SlowTime Range
	// Latency is the time of a call, by default 5 to 100 µs. A sync takes 20 times that.
	Latency Range
}

var (
	defaultDiskLatency = Range{5 * time.Microsecond, 100 * time.Microsecond}
	defaultSlowTime    = Range{10 * time.Millisecond, 2 * time.Second}
)

const syncCost = 20

// SetFaults replaces the disk's behaviour.
func (d *Disk) SetFaults(f DiskFaults) { d.faults = f }

// FailIf has decide asked about each call, before any chance is. If it returns
// an error the call fails with that, after taking effect if it says so. A Sync
// that fails without effect drops its data, and a Close always closes.
//
// The name is the old one for a rename, and the one it was opened by for a
// file. A nil decide ends it.
func (d *Disk) FailIf(decide func(op Op, name string) (err error, takeEffect bool)) {
	d.failIf = decide
}

// Stall makes the calls that begin in the next span of true time wait for its end.
func (d *Disk) Stall(span time.Duration) {
	d.count("disk.stall")
	d.stalledUntil = max(d.stalledUntil, d.now()+min(span, horizon))
}

// effect is how much of a call is carried out.
type effect uint8

const (
	whole   effect = iota
	nothing        // but a Close closes
	botched        // a write stops short, a sync drops its data; for other calls, nothing
)

// verdict decides whether a call fails, and what it does all the same.
func (d *Disk) verdict(c call) (effect, error) {
	if d.failIf != nil {
		if err, takeEffect := d.failIf(c.op, c.name); err != nil {
			d.count("disk.scripted")
			return scriptedEffect(c.op, takeEffect), err
		}
	}
	switch f := &d.faults; {
	case c.op == OpSync && d.suffers(f.LostSync, "disk.lost-sync"):
		return botched, ErrIO
	case c.op.takesPath() && d.suffers(f.EACCES, "disk.eacces"):
		return nothing, fs.ErrPermission
	case c.grows && d.suffers(f.ENOSPC, "disk.enospc"):
		return botched, env.ErrNoSpace
	case d.suffers(f.EIO, "disk.eio"):
		if c.op == OpWrite {
			return botched, ErrIO
		}
		return nothing, ErrIO
	case d.suffers(f.AfterEffect, "disk.after-effect"):
		return whole, ErrIO
	default:
		return whole, nil
	}
}

func scriptedEffect(op Op, takeEffect bool) effect {
	switch {
	case takeEffect:
		return whole
	case op == OpSync:
		return botched
	default:
		return nothing
	}
}

func (d *Disk) suffers(chance float64, kind string) bool {
	if !d.dice.chance(chance) {
		return false
	}
	d.count(kind)
	return true
}

func (d *Disk) latency(op Op) time.Duration {
	span := d.dice.within(d.faults.Latency.or(defaultDiskLatency))
	if op == OpSync || op == OpSyncDir {
		span *= syncCost
	}
	if d.suffers(d.faults.Slow, "disk.slow") {
		span += d.dice.within(d.faults.SlowTime.or(defaultSlowTime))
	}
	return span
}
