package sim

import (
	"math/bits"
	"math/rand/v2"
	"time"
)

// Range is the durations from Min to Max, both included. Wherever one is a
// setting, the zero Range stands for a default.
type Range struct{ Min, Max time.Duration }

func (r Range) or(fallback Range) Range {
	if r == (Range{}) {
		return fallback
	}
	return r
}

// dice is a stream of random choices. Each part of the world has its own, so
// that taking a fault out of a schedule disturbs the other parts less.
type dice struct{ rand.PCG }

func newDice(seed uint64) dice {
	var d dice
	d.Seed(scramble(seed), scramble(^seed))
	return d
}

// scramble is SplitMix64's output function. Seeds are mostly small and adjacent.
func scramble(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (d *dice) fork() dice { return newDice(d.Uint64()) }

// below returns a number from 0 to n-1.
func (d *dice) below(n int) int { return int(d.scale(uint64(n))) }

func (d *dice) scale(n uint64) uint64 {
	high, _ := bits.Mul64(d.Uint64(), n)
	return high
}

func (d *dice) oneIn(n int) bool { return d.below(n) == 0 }

// chance draws nothing for a fault that is off, which keeps calm runs fast.
func (d *dice) chance(p float64) bool {
	return p > 0 && float64(d.Uint64()>>11) < p*(1<<53)
}

func (d *dice) within(r Range) time.Duration { return r.Min + d.upTo(r.Max-r.Min) }

func (d *dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.scale(uint64(max(limit, 0)) + 1))
}

// garble changes a stretch of b, which must not be empty.
func (d *dice) garble(b []byte) {
	b = b[d.below(len(b)):]
	for i := range 1 + d.below(min(len(b), 64)) {
		b[i] ^= byte(1 + d.below(255))
	}
}
