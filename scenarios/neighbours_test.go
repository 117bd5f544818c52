package scenarios

import (
	"errors"
	"slices"
	"testing"

	"github.com/tidemark-log/tidemark/core/errs"
)

func TestSimAFloodExpiresNothingOfAQuietStory(t *testing.T) {
	playSeeds(t, Seeds{1, 8}, onRequest, func(s *stage) {
		s.compressNothing()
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

func TestSimKeepersShareAStorysRateAndAQuietStoryDoesNotWait(t *testing.T) {
	setUp := func(s *Shape, d dice) { s.Visors, s.Visor.KeeperCopies = oneOf(d, 1, 3), oneOf(d, 1, 1, 2) }
	playSeeds(t, Seeds{1, 6}, setUp, func(s *stage) {
		const rate, events = 4000, 40
		s.writeOnAllKeepers()
		s.do(reader, appendOne.on(other))
		s.try(reader, Step{Op: Limit, Bytes: rate})
		began := s.world.Now()
		for _, c := range []int{alice, bob, carol} {
			s.give(c, slices.Repeat([]Step{{Op: Append, Bytes: 1000}}, events)...)
		}
		for range 10 {
			s.sleep(sec)
			at := s.world.Now()
			s.do(reader, appendOne.on(other))
			s.expect(s.world.Now()-at < 200*ms, "a quiet append has taken %v", s.world.Now()-at)
		}
		for _, c := range []int{alice, bob, carol} {
			s.await(c)
		}
		// That is 32 s at the rate, and a third as long if each keeper took all of it.
		took := s.world.Now() - began
		s.expect(took > 22*sec && took < 45*sec, "the flood has taken %v", took)
		s.expectComplete(fans, 3+3*events)
		s.expectComplete(other, 11)
	})
}

func TestSimALimitRefusesWithoutDoubtAndEndsWithItsChronicle(t *testing.T) {
	playSeeds(t, Seeds{1, 4}, func(s *Shape, _ dice) { s.RetryFor = 5 * sec }, func(s *stage) {
		large := Step{Op: Append, Bytes: 5000}
		expectRefusal := func() {
			s.do(alice, large)
			o := s.try(alice, appendOne)
			s.expect(errors.Is(o.Err, errs.RateLimited) && !o.doubtful(), "want a refusal for the rate: %v", o)
		}
		s.do(alice, appendOne)
		s.try(bob, Step{Op: Limit, Count: 10})
		expectRefusal()
		s.try(bob, Step{Op: Limit})
		s.do(alice, large, large)
		s.try(bob, Step{Op: Limit, Bytes: 10})
		expectRefusal()
		s.try(alice, release)
		s.do(bob, Step{Op: DestroyChronicle, Force: true})
		s.do(alice, large, large)
	})
}
