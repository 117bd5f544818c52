package faults

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Hosts names what can be given faults.
type Hosts struct {
	All   []string
	Disks []string // those that have one
	// Replaceable are those whose process has a standby.
	Replaceable []string
}

// families are the kinds that are switched on together. A run with few kinds
// gets deeper into each than one with all of them would.
var families = [][]Kind{
	{Crash, CrashAfter, CrashAfter},
	{PowerCut, PowerCut, PowerCut, Blackout},
	{Terminate},
	{Pause, Pause, Replace},
	{Loss, Repeat, Reorder, Reset, BadPull},
	{Block, Partition},
	{Clog},
	{DiskEIO, DiskEACCES, DiskENOSPC, DiskLostSync, DiskAfterEffect},
	{DiskMisread, DiskSlow, DiskStall, DiskFull, NFSStall},
	{ClockStep, ClockDrift, ClockLeap},
	{CatalogDown, CatalogLostRequest, CatalogLostReply, CatalogLateCommit, CatalogExpiry},
}

// damage is drawn seldom, since the rest of a run after it shows little.
var damage = []Kind{FlipBit, FlipBit, FlipBit, LoseFile, LoseDisk}

// IsDamage reports whether the kind takes something from a disk for good.
func (k Kind) IsDamage() bool { return slices.Contains(damage, k) }

// Kinds returns every kind of fault.
func Kinds() []Kind {
	kinds := slices.Concat(append(slices.Clone(families), damage, StoreKinds, WALKinds, CatalogKinds, ArchiveKinds)...)
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// Draw returns a schedule whose faults begin at instants that when gives. The
// source picks the kinds and how many faults there are, as well as each one.
func Draw(r *rand.Rand, hosts Hosts, when func() time.Duration) Schedule {
	var schedule Schedule
	add := func(family []Kind) {
		f := draw(r, hosts, family[r.IntN(len(family))])
		f.At = when().Truncate(time.Microsecond)
		schedule = append(schedule, f)
		if f.Kind == Clog {
			schedule = append(schedule, swizzle(r, hosts, f)...)
		}
	}
	for _, family := range families {
		if r.IntN(3) == 0 {
			for range 1 + r.IntN(1+r.IntN(6)) {
				add(family)
			}
		}
	}
	if r.IntN(12) == 0 {
		add(damage)
	}
	slices.SortStableFunc(schedule, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return schedule
}

// spread returns a number whose logarithm is uniform, so that short and long,
// or rare and common, are equally well tried.
func spread(r *rand.Rand, least, most float64) float64 {
	// Halving is exact on every machine, which math.Pow is not.
	_, octaves := math.Frexp(most / least)
	return max(math.Ldexp(most*float64(51+r.IntN(50))/100, -r.IntN(octaves)), least)
}

func draw(r *rand.Rand, hosts Hosts, kind Kind) Fault {
	pick := func(names []string) string { return names[r.IntN(len(names))] }
	f := Fault{Kind: kind, For: time.Duration(spread(r, 20, 12_000)) * time.Millisecond}
	rate := func(most float64) float64 { return math.Round(spread(r, most/30, most)*1e4) / 1e4 }
	switch kind {
	case Crash, Terminate, Pause, PowerCut, Partition, Clog:
		f.Host = pick(hosts.All)
	case Replace:
		f.Host = pick(hosts.Replaceable)
	case FlipBit, LoseFile, LoseDisk, StoreUnmounted, StoreSwapped, StoreHang, StoreRollback, StoreEmptied, StoreReplaced, StoreCutShort,
		WALRollback, WALCutShort, WALUnmounted:
		f.Host, f.Count = pick(hosts.Disks), r.Int64N(1<<40)
	case WALSwapped:
		f.Host, f.Peer = pick(hosts.Disks), pick(hosts.Disks)
	case CatalogRecovered, CatalogRollback, CatalogEmptied, CatalogDamaged, ArchiveUnmounted, ArchiveSwapped, ArchiveRollback, ArchiveEmptied, ArchiveCutShort:
		f.Count = r.Int64N(1 << 40)
	case NFSStall:
		f.Rate = rate(0.05)
	case CrashAfter:
		f.Host, f.Count = pick(hosts.All), int64(spread(r, 1, 2000))
	case Block:
		f.Host, f.Peer = pick(hosts.All), pick(hosts.All)
	case Loss, Reset:
		f.Rate, f.For = rate(0.1), 2*f.For
	case Repeat, Reorder, BadPull:
		f.Rate, f.For = rate(0.5), 4*f.For
	case DiskEIO, DiskEACCES, DiskENOSPC, DiskLostSync, DiskAfterEffect, DiskMisread, DiskSlow:
		f.Host, f.Rate, f.For = pick(hosts.Disks), rate(0.3), 2*f.For
	case DiskFull:
		f.Host, f.Count = pick(hosts.Disks), int64(spread(r, 1, 8192))
	case DiskStall:
		f.Host = pick(hosts.Disks)
	case ClockStep:
		f.Host, f.Count = pick(hosts.All), int64(spread(r, 100, 7_200_000))*int64(1-2*r.IntN(2))
	case ClockLeap:
		f.Count = int64(spread(r, 10, 1000))
	case ClockDrift:
		f.Host, f.Count, f.For = pick(hosts.All), r.Int64N(400_001)-200_000, 4*f.For
	case CatalogLostRequest, CatalogLostReply, CatalogLateCommit:
		f.Rate, f.For = rate(0.2), 2*f.For
	case Blackout, CatalogDown, CatalogExpiry:
	}
	return f
}

// swizzle clogs more hosts, one after another, while the first is clogged. They
// are released in an order that has nothing to do with that.
func swizzle(r *rand.Rand, hosts Hosts, first Fault) (more []Fault) {
	for _, i := range r.Perm(len(hosts.All))[:r.IntN(min(len(hosts.All), 4))] {
		delay := time.Duration(r.Int64N(int64(first.For)/2 + 1)).Truncate(time.Microsecond)
		length := time.Duration(r.Int64N(int64(first.For))).Truncate(time.Microsecond) + first.For/2
		more = append(more, Fault{At: first.At + delay, For: length, Kind: Clog, Host: hosts.All[i]})
	}
	return more
}
