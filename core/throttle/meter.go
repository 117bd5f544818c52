package throttle

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

const (
	// Burst is for how long an unused rate keeps.
	Burst = time.Second
	// refusalMemory is how long after a refusal a keeper would take all of a rate. It outlasts a client's pause.
	refusalMemory = 3 * time.Second
	// whole is all of a rate, in millionths.
	whole = 1_000_000
)

// bucket holds the bytes that have been taken, and that a rate has yet to make up for.
type bucket struct {
	bytes float64
	at    env.Instant
}

// bytesIn rounds its product, which a compiler could otherwise fuse with a sum. A seed then gives one run on every machine.
func bytesIn(d time.Duration, rate float64) float64 { return float64(d.Seconds() * rate) }

func capacity(rate float64) float64 { return bytesIn(Burst, rate) }

func (b *bucket) drain(rate float64, now env.Instant) {
	b.bytes, b.at = max(b.bytes-bytesIn(now.Sub(b.at), rate), 0), now
}

// meter is a keeper's use of one rate.
type meter struct {
	bucket
	limit        uint64  // In bytes a second, for all keepers together; 0 for none.
	share        uint32  // This keeper's millionths of it.
	taken        float64 // The bytes since it was last measured.
	refusedUntil env.Instant
}

func (m *meter) rate() float64 { return float64(m.limit) * float64(m.share) / whole }

// full does not ask how large the next batch is. One of any size is taken in the end, and those after it wait the longer.
func (m *meter) full(now env.Instant) bool {
	m.drain(m.rate(), now)
	return m.limit > 0 && m.bytes >= capacity(m.rate())
}

func (m *meter) count(bytes float64) {
	m.taken += bytes
	if m.limit > 0 {
		m.bytes += bytes
	}
}

func (m *meter) setShare(share uint32, now env.Instant) {
	m.drain(m.rate(), now)
	m.share = min(share, whole)
}

// measure ends a window. It returns how much of the rate the keeper would take, and whether a new meter would do as well as this one.
func (m *meter) measure(window time.Duration, now env.Instant) (millionths uint32, idle bool) {
	m.drain(m.rate(), now)
	taken := m.taken
	m.taken = 0
	switch {
	case now < m.refusedUntil:
		return whole, false
	case m.limit > 0:
		millionths = uint32(min(taken/bytesIn(window, float64(m.limit)), 1) * whole)
	}
	return millionths, taken == 0 && m.bytes == 0
}
