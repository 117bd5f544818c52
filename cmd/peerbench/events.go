package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// An event begins with its lane and its number in that lane. A lane is one
// writer's events, which must come back in order; lanes may mingle. The rest is a
// stretch of noise that those two choose, so every byte can be checked.
const (
	eventHeadBytes = 12
	noiseStarts    = 1 << 15
	smallBytes     = 128
	largeBytes     = 4 << 10
)

var noise = func() []byte {
	b := make([]byte, noiseStarts+largeBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}()

func eventBody(lane uint32, number uint64, size int) []byte {
	start := (uint64(lane)*7919 + number*131) % noiseStarts
	return noise[start:][:size-eventHeadBytes]
}

func appendEvent(dst []byte, lane uint32, number uint64, size int) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, lane)
	dst = binary.LittleEndian.AppendUint64(dst, number)
	return append(dst, eventBody(lane, number, size)...)
}

func laneOf(event []byte) uint32 { return binary.LittleEndian.Uint32(event) }

// checker compares what is read with what was written.
type checker struct {
	size          int
	written, seen []uint64 // by lane
}

func newChecker(size int, written ...uint64) *checker {
	return &checker{size: size, written: written, seen: make([]uint64, len(written))}
}

func (c *checker) see(event []byte) error {
	if len(event) != c.size {
		return fmt.Errorf("an event has %d bytes, not %d", len(event), c.size)
	}
	lane, number := laneOf(event), binary.LittleEndian.Uint64(event[4:])
	switch {
	case int(lane) >= len(c.written) || number >= c.written[lane]:
		return fmt.Errorf("event %d of lane %d was never written", number, lane)
	case number < c.seen[lane]:
		return fmt.Errorf("event %d of lane %d is doubled", number, lane)
	case number > c.seen[lane]:
		return c.missing(int(lane))
	case !bytes.Equal(event[eventHeadBytes:], eventBody(lane, number, c.size)):
		return fmt.Errorf("event %d of lane %d has the wrong bytes", number, lane)
	}
	c.seen[lane]++
	return nil
}

// end is called after the last event.
func (c *checker) end() error {
	for lane, seen := range c.seen {
		if seen < c.written[lane] {
			return c.missing(lane)
		}
	}
	return nil
}

func (c *checker) missing(lane int) error {
	return fmt.Errorf("event %d of lane %d is missing or out of order", c.seen[lane], lane)
}
