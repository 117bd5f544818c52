package scenarios

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
)

// The first replay to time out closes the connection that they share. The second
// must not take that for a passing fault, and wait as long again.
func TestSimTwoReplaysOfOneClientLeaveASilentPlayerInTime(t *testing.T) {
	play(t, func(s *Shape, d dice) { redundant(s, d); s.Player.PageEvents = 1 }, func(s *stage) {
		s.do(alice, Step{Op: Burst, Count: 20, Bytes: 20})
		s.do(reader, replay) // so that both go to one player
		c := s.clients[reader]
		var replays []*Operation
		for range 2 {
			c.process.Go("replay", func() { replays = append(replays, c.replay(replay, Stories[:1])...) })
		}
		pages := 0
		victim := s.untilRead("player", "the requests for some pages", func(e *rpc.Envelope) bool {
			if request(wire.NextPage)(e) {
				pages++
			}
			return pages == 10
		})
		began := s.world.Now()
		s.hit(faults.PowerCut, victim, 25*sec)
		s.until("both have ended", func() bool { return len(replays) == 2 })
		for _, o := range replays {
			s.expect(o.finished(wire.State_DEGRADED) && o.Ended-began < 8*sec, "without %s from %v on: %v", victim, began, o)
		}
	})
}
