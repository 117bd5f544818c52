package scenarios

import "testing"

func TestSimAFloodExpiresNothingOfAQuietStory(t *testing.T) {
	playSeeds(t, Seeds{1, 8}, onRequest, func(s *stage) {
		const bursts, events = 8, 10
		s.do(alice, appendOne.on(other), flush.on(other))
		s.try(bob, Step{Op: Retain, Bytes: 32 << 10, Force: true})
		for range bursts {
			s.do(carol, Step{Op: Burst, Count: events, Bytes: 1000}, flush)
		}
		s.try(bob, Step{Op: Compact, Force: true})
		s.expectComplete(other, 1)
		left := len(s.do(reader, replay).Events)
		s.expect(left > 0 && left < bursts*events, "the flood has %d events left", left)
	})
}
