package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
)

// Scenarios of a cluster that has two of everything.

// redundant is the cluster that the manual recommends, with production's times.
func redundant(s *Shape, _ dice) {
	s.useDefaultTimes()
	s.Visors, s.Players, s.SecondGrapher, s.Visor.KeeperCopies = 3, 2, true, 2
}

func TestSimAppendsAndReplaysGoOnWithoutAnyOneHost(t *testing.T) {
	const bound, outage = 10 * sec, 25 * sec
	for _, kind := range []faults.Kind{faults.Crash, faults.PowerCut} { // with resets, and in silence
		for _, role := range []string{"visor", "keeper", "grapher", "player"} {
			t.Run(fmt.Sprint(kind, " of a ", role), func(t *testing.T) {
				play(t, redundant, func(s *stage) {
					s.do(alice, appendOne, appendOne, appendOne)
					s.give(bob, replay)
					s.give(carol, appendOne)
					s.give(reader, replay)
					// The victim is one that is in use, at some point of what it does.
					victim := s.untilRead(role, "a frame", func(*rpc.Envelope) bool { return role == "grapher" || s.oneIn(2) })
					s.hit(kind, victim, outage)
					began := s.world.Now()
					for _, c := range []int{alice, bob, carol, reader} {
						s.give(c, appendOne, replay, release)
					}
					for _, c := range []int{alice, bob, carol, reader} {
						s.await(c)
					}
					for _, o := range s.history.Operations {
						s.expect(o.Err == nil && o.State != wire.State_PARTIAL, "without %s: %v", victim, o)
						s.expect(o.Ended-max(o.Began, began) <= bound, "without %s, this took %v: %v", victim, o.Ended-o.Began, o)
					}
					s.do(alice, flush)
					s.expect(s.world.Now() < began+outage, "the flush has waited for %s to return", victim)
				})
			})
		}
	}
}

func TestSimAnotherGroupsGrapherTakesOver(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.SecondGrapher, s.TwoGroups = true, true }, func(s *stage) {
		s.writeOnAllKeepers()
		s.untilRead(oneOf(s.dice, "keeper", "grapher"), "a chunk or its receipt", func(e *rpc.Envelope) bool {
			return request(wire.Deliver)(e) || reply(wire.Deliver)(e)
		})
		s.hit(oneOf(s.dice, faults.PowerCut, faults.Pause, faults.Partition), oneOf(s.dice, grapherHost, standbyHost), time.Minute)
		s.writeOnAllKeepers()
		s.sleep(50 * sec)
		s.expectProbe("keeper turns to another grapher")
		s.check(s.clients[reader].checkArchived(checkScript, Stories, never))
		s.expectComplete(fans, 6)
	})
}

func TestSimLongGoneGraphersAndPlayersAreStruckOff(t *testing.T) {
	play(t, redundant, func(s *stage) {
		has := func(host string) bool {
			return slices.ContainsFunc(s.status(), func(m memberStatus) bool { return strings.HasPrefix(string(m.Addr), host+"/") })
		}
		for _, host := range []string{standbyHost, "player2", "keeper1"} {
			s.hit(faults.Crash, host, 7*time.Minute)
		}
		s.sleep(6*time.Minute + 30*sec)
		s.expect(!has(standbyHost) && !has("player2") && has("keeper1"), "only a keeper should stay a member: %v", s.status())
		s.sleep(time.Minute)
		s.expect(has(standbyHost) && has("player2"), "they should be back: %v", s.status())
	})
}

func TestSimPingTellsOfTheVisorThatCanBeReached(t *testing.T) {
	play(t, redundant, func(s *stage) {
		s.hit(faults.Crash, "visor3", 20*sec)
		s.fault(faults.Fault{Kind: faults.CatalogDown, For: 20 * sec})
		err := s.as(alice, (*session.Session).Ping)
		s.expect(err != nil && !errors.Is(err, errs.NoConnection), "it gave %v", err)
	})
}

// One keeper's disk hangs, and the client's player cannot reach another. So that player can spare neither.
func TestSimAClientLeavesAPlayerThatKeepsLosingAPin(t *testing.T) {
	playSeeds(t, Seeds{1, 4}, func(s *Shape, _ dice) {
		s.useDefaultTimes()
		s.Keepers, s.Players, s.Visor.KeeperCopies = 2, 2, 2
	}, func(s *stage) {
		s.hit(faults.Crash, grapherHost, 2*time.Minute)
		s.do(alice, appendOne)
		s.hit(faults.Crash, "keeper2", 0) // It then has the event only on its disk.
		s.sleep(3 * sec)
		s.give(reader, replay)
		player := s.untilRead("player", "a replay", request(wire.Replay))
		s.await(reader)
		s.fault(faults.Fault{Kind: faults.Block, Host: player, Peer: "keeper1", For: 2 * time.Minute})
		s.hit(faults.DiskStall, "keeper2", 2*time.Minute)
		o := s.do(reader, replay)
		s.expect(len(o.Events) == 1, "the other player can read the event: %v", o)
		s.expectProbe("player loses a pin")
	})
}
