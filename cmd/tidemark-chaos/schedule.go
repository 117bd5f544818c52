package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

type faultKind string

const (
	kill      faultKind = "kill"
	pause     faultKind = "pause"
	partition faultKind = "partition"
	wipe      faultKind = "wipe" // of a keeper, which is then forgotten
)

type fault struct {
	kind   faultKind
	victim string
	from   []string // the hosts that a partition cuts it off from
}

func (f fault) String() string {
	if f.kind == partition {
		return fmt.Sprintf("partition %s from %s", f.victim, strings.Join(f.from, ","))
	}
	return fmt.Sprintf("%s %s", f.kind, f.victim)
}

// round is faults that begin and end together, and the calm after them. Only
// complete replays are checked for linearizability, and they need the calm.
type round struct {
	faults      []fault
	lasts, calm time.Duration
}

const (
	clientsHost = "clients"
	// shortestRun has room for a fault of every kind.
	shortestRun = 30 * time.Second
)

// deck deals all its cards before it deals any again, so that a short run is as varied as it can be.
type deck[T any] struct{ all, left []T }

func (d *deck[T]) deal(dice *rand.Rand) (card T) {
	if len(d.left) == 0 {
		d.left = shuffled(dice, d.all)
	}
	card, d.left = d.left[0], d.left[1:]
	return card
}

func shuffled[T any](dice *rand.Rand, all []T) []T {
	all = slices.Clone(all)
	dice.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

// drawSchedule fills the time with rounds of up to three faults. Some last less
// than the daemons' timeouts and some more. One keeper is wiped, a third of the way in.
func drawSchedule(seed uint64, length time.Duration, daemons []string) (rounds []round) {
	dice := rand.New(rand.NewPCG(seed, 0))
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(dice.Int64N(int64(most-least)))).Round(100 * time.Millisecond)
	}
	kinds, victims := deck[faultKind]{all: []faultKind{kill, pause, partition}}, deck[string]{all: daemons}
	keepers := slices.DeleteFunc(slices.Clone(daemons), func(name string) bool { return !strings.HasPrefix(name, "keeper") })
	wiped := false
	for at := time.Duration(0); at < length; {
		r := round{lasts: between(500*time.Millisecond, min(length/6, 12*time.Second)), calm: between(2*time.Second, 4*time.Second)}
		if !wiped && at >= length/3 {
			wiped, r.faults = true, []fault{{kind: wipe, victim: keepers[dice.IntN(len(keepers))]}}
		}
		for count := 1 + dice.IntN(3); len(r.faults) < count; {
			victim := victims.deal(dice)
			if slices.ContainsFunc(r.faults, func(f fault) bool { return f.victim == victim }) {
				continue
			}
			f := fault{kind: kinds.deal(dice), victim: victim}
			if f.kind == partition {
				f.from = drawFarSide(dice, victim, daemons)
			}
			r.faults = append(r.faults, f)
		}
		r.calm = min(r.calm, max(length-at-r.lasts, 0))
		rounds, at = append(rounds, r), at+r.lasts+r.calm
	}
	return rounds
}

// drawFarSide returns all other hosts, or half of them, so that they disagree on who is alive.
func drawFarSide(dice *rand.Rand, victim string, daemons []string) []string {
	others := append(slices.DeleteFunc(slices.Clone(daemons), func(name string) bool { return name == victim }), clientsHost)
	if dice.IntN(2) == 0 {
		others = shuffled(dice, others)[:len(others)/2]
	}
	slices.Sort(others)
	return others
}
