package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// Scenarios of keepers that leave the cluster.

// twoCopies keeps events on the keepers until something flushes them.
func twoCopies(s *Shape, _ dice) {
	s.useDefaultTimes()
	s.Keepers, s.Visor.KeeperCopies, s.Keeper.ChunkBytes, s.Grapher.FileBytes = 4, 2, 1<<20, 1<<20
}

// idOf returns the keeper that a host has now.
func (s *stage) idOf(host string) uint64 { return s.keepersAt(host)[0].Id }

// lose wipes a keeper's disk, and returns who it was.
func (s *stage) lose(host string) uint64 {
	id := s.idOf(host)
	s.fault(faults.Fault{Kind: faults.LoseDisk, Host: host})
	return id
}

func (s *stage) forget(id uint64) {
	s.sleep(5 * sec) // for the visor to find it silent
	s.check(s.as(reader, func(*session.Session) error { return s.clients[reader].forgetKeeper(id) }))
}

func (s *stage) expectState(want wire.State, events int) {
	o := s.do(reader, replay)
	s.expect(o.State == want && (want == wire.State_PARTIAL || len(o.Events) == events), "want %d events, %v: %v", events, want, o)
}

func TestSimKeeperFreesDrainsAndLeavesWhileAPlayerLags(t *testing.T) {
	lagging := func(s *Shape, d dice) {
		hasty(s, d)
		s.NFS = &sim.NFSOptions{ForeignLookup: 1, V4: d.oneIn(2)}
	}
	play(t, lagging, func(s *stage) {
		s.world.SetBadLuck([]string{"player cuts with a stale manifest"})
		s.do(bob, appendOne)
		s.expectComplete(fans, 1)
		host := s.keeperOf(s.do(alice, appendOne))
		s.give(alice, appendOne, appendOne, appendOne)
		s.check(s.as(reader, func(c *session.Session) error { return c.Drain(s.idOf(host)) }))
		s.machine(host).wipe()
		s.expect(s.await(alice).Err == nil, "an append failed during the drain")
		s.expectComplete(fans, 5)
	})
}

func TestSimOneKeeperIsWipedAndThenTheOtherFallsSilent(t *testing.T) {
	for _, forgotten := range []bool{false, true} {
		t.Run(fmt.Sprint("forgotten ", forgotten), func(t *testing.T) {
			play(t, twoCopies, func(s *stage) {
				s.hit(faults.Crash, grapherHost, 40*sec)
				hosts := s.keepersOf(s.do(alice, appendOne))
				id := s.lose(hosts[0])
				if forgotten {
					s.forget(id)
				}
				s.expectState(wire.State_DEGRADED, 1)
				s.hit(faults.Partition, hosts[1], 15*sec)
				s.expectPartial(fans)
				s.sleep(15 * sec)
				s.expectState(wire.State_DEGRADED, 1)
			})
		})
	}
}

func TestSimTwoDisksAreLostOneAfterAnother(t *testing.T) {
	play(t, twoCopies, func(s *stage) {
		for _, host := range s.keepersOf(s.do(alice, appendOne)) {
			s.forget(s.lose(host))
			s.sleep(10 * sec)
			s.expectComplete(fans, 1)
			s.keeperDamage = 0 // it has been made good, and excuses nothing
		}
		s.do(alice, appendOne)
		s.expectComplete(fans, 2)
	})
}

func TestSimTwoDisksAreLostAtOnce(t *testing.T) {
	play(t, twoCopies, func(s *stage) {
		s.do(alice, appendOne, flush)
		lost := s.do(alice, appendOne)
		var ids []uint64
		for _, host := range s.keepersOf(lost) {
			ids = append(ids, s.lose(host))
		}
		for _, id := range ids {
			s.forget(id)
		}
		s.do(alice, appendOne)
		s.sleep(10 * sec)
		for _, id := range ids {
			s.expectPartial(fans)
			s.expect(errors.Is(s.try(bob, flush).Err, errs.Partial), "a flush should say that events are missing")
			s.expect(slices.ContainsFunc(s.status(), func(m memberStatus) bool { return m.Member.Id == id && m.Status.Problem != "" }),
				"the status does not mention keeper %x", id)
			s.check(s.as(reader, func(c *session.Session) error { return c.Retire(id, wire.RetireRequest_ACCEPT_LOSS) }))
		}
		s.history.Operations = slices.DeleteFunc(s.history.Operations, func(o *Operation) bool { return o == lost }) // as accepted
		s.expectComplete(fans, 2)
	})
}

// The writer's two keepers are all that it knows of, and one of them never hears that
// it is forgotten. The other has vouched that no event depends on that pair.
func TestSimWriterGoesOnToAForgottenKeeper(t *testing.T) {
	play(t, twoCopies, func(s *stage) {
		hosts := s.keepersOf(s.do(alice, appendOne))
		s.cutOffFromVisors(hosts[0], time.Minute)
		s.cutOffFromVisors("client1", 16*sec) // or its lease would bring it the news
		s.forget(s.idOf(hosts[0]))
		s.sleep(10 * sec)
		s.do(alice, appendOne)
		s.expectProbe("keeper refuses to share a batch with a forgotten one")
		s.hit(faults.Crash, hosts[1], 15*sec)
		s.expectState(wire.State_DEGRADED, 2)
	})
}

func TestSimOperatorIsKeptFromMistakes(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.Visor.KeeperCopies = 3 }, func(s *stage) {
		for step := range wire.RetireRequest_ACCEPT_LOSS + 1 {
			for id, want := range []errs.Code{errs.NotExist, errs.InvalidArgument} {
				err := s.as(reader, func(c *session.Session) error { return c.Retire(uint64(id)*s.idOf("keeper1"), step) })
				s.expect(errors.Is(err, want), "%v should fail with %v, and gave %v", step, want, err)
			}
		}
		s.do(alice, appendOne)
	})
}

func TestSimGrapherStopsReportingToAKeeperThatHasLeft(t *testing.T) {
	play(t, twoCopies, func(s *stage) {
		host := s.keepersOf(s.do(alice, appendOne))[0]
		s.untilRead(host, "a receipt", reply(wire.Deliver))
		s.hit(faults.Crash, host, 4*time.Minute)
		s.forget(s.idOf(host))
		s.untilProbe("grapher stops reporting to a keeper that has left")
		s.sleep(2 * time.Minute)
		i := slices.IndexFunc(s.status(), func(m memberStatus) bool { return m.Member.Role == wire.Role_GRAPHER })
		s.expect(s.status()[i].Status.Stories == 0, "the grapher still has the story")
	})
}

func TestSimAForgottenKeeperReturnsAfterTheGrapherHasGivenItUp(t *testing.T) {
	play(t, func(s *Shape, d dice) { twoCopies(s, d); s.Visor.KeeperCopies, s.Keeper.ResendTimeout = 1, time.Hour }, func(s *stage) {
		s.world.SetBadLuck([]string{"grapher asks after a keeper early"})
		host := s.keeperOf(s.do(alice, appendOne))
		s.untilRead(host, "a receipt", reply(wire.Deliver))
		s.hit(faults.Partition, host, 4*time.Minute)
		healed := s.world.Now() + 4*time.Minute
		s.forget(s.idOf(host))
		s.untilProbe("grapher stops reporting to a keeper that has left")
		s.expectPartial(fans)
		s.sleep(healed - s.world.Now() + time.Minute)
		s.expectComplete(fans, 1)
	})
}

func TestSimDrainDoesNotCountOnADeadKeeper(t *testing.T) {
	play(t, redundant, func(s *stage) {
		s.hit(faults.Crash, "keeper1", 20*sec)
		s.sleep(6 * sec)
		err := s.as(reader, func(c *session.Session) error { return c.Drain(s.idOf("keeper2")) })
		s.expect(errors.Is(err, errs.InvalidArgument), "the drain gave %v", err)
	})
}

func TestSimAnOpenWriterTakesUpMoreCopies(t *testing.T) {
	play(t, func(s *Shape, d dice) { twoCopies(s, d); s.Visor.KeeperCopies = 1 }, func(s *stage) {
		first := s.keeperOf(s.do(alice, appendOne))
		s.Shape.Visor.KeeperCopies, s.copies = 2, 2
		for _, host := range numbered("visor", s.Shape.Visors) {
			s.hit(faults.Crash, host, 0)
		}
		s.sleep(s.Shape.Visor.ClientLease)
		hosts := s.keepersOf(s.do(alice, appendOne))
		s.expect(len(hosts) == 2, "only %v acknowledged it", hosts)

		// The first keeper may have events with one copy, until it is drained.
		s.check(s.as(reader, func(c *session.Session) error { return c.Drain(s.idOf(first)) }))
		s.hit(faults.Crash, s.keepersOf(s.do(alice, appendOne))[0], 15*sec)
		s.expectState(wire.State_DEGRADED, 3)
	})
}

func TestSimWriterLeavesKeepersWhoseLossHasBeenAccepted(t *testing.T) {
	play(t, twoCopies, func(s *stage) {
		hosts := s.keepersOf(s.do(alice, appendOne))
		s.do(alice, flush)
		for _, host := range hosts {
			s.cutOffFromVisors(host, time.Minute)
		}
		for _, host := range hosts {
			id := s.idOf(host)
			s.forget(id)
			s.check(s.as(reader, func(c *session.Session) error { return c.Retire(id, wire.RetireRequest_ACCEPT_LOSS) }))
		}
		s.sleep(s.Shape.Visor.ClientLease)
		s.do(alice, appendOne)
		s.expectComplete(fans, 2)
	})
}

func TestSimAVisorThatAKeeperDoesNotKnowOfWillNotForgetIt(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.Visors = 2 }, func(s *stage) {
		s.Shape.Visors = 1
		s.machine("keeper1").main = s.mainOf(s.machine("keeper1"))
		s.Shape.Visors = 2
		s.hit(faults.Crash, "keeper1", 0)
		s.sleep(6 * sec)
		_, err := callAs(s, reader, wire.Retire, "visor2/visor", &wire.RetireRequest{Keeper: s.idOf("keeper1"), Step: wire.RetireRequest_FORGET}, nil)
		s.expect(errors.Is(err, errs.InvalidArgument), "the forget gave %v", err)
	})
}
