package scenarios

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
)

const day = 24 * time.Hour

func aged(age time.Duration) Step { return appendOne.dated(-age) }

func (s *stage) expectTooOld(client int, step Step) {
	o := s.try(client, step)
	s.expect(errors.Is(o.Err, session.ErrExpired) && !o.doubtful(), "want a refusal as too old: %v", o)
}

// clockProblem reports whether the status tells of a leap.
func (s *stage) clockProblem() bool {
	return slices.ContainsFunc(s.status(), func(m memberStatus) bool { return strings.Contains(m.Status.GetProblem(), "--trust-clock") })
}

func (s *stage) restartVisors() {
	for _, host := range numbered("visor", s.Shape.Visors) {
		s.hit(faults.Crash, host, 0)
	}
	s.sleep(3 * sec)
}

func TestSimAnEventOlderThanTheRetentionIsRefused(t *testing.T) {
	play(t, onRequest, func(s *stage) {
		s.hit(faults.Crash, grapherHost, time.Minute) // so that no floor has a part in the refusals
		s.do(alice, aged(3*day))
		s.try(bob, Step{Op: Retain, Span: 2 * day, Force: true})
		s.expectTooOld(alice, aged(3*day))         // she has held the story since before
		s.expectTooOld(bob, aged(3*day).on(other)) // a story that is new
		s.do(alice, aged(day))

		s.try(bob, Step{Op: Retain, Span: time.Hour})
		s.expectTooOld(alice, aged(day))
		s.do(bob, aged(day).on(other))
		s.try(bob, Step{Op: Retain, Bytes: 1 << 30}) // its own retention has no age
		s.do(alice, aged(3*day))

		s.do(bob, Step{Op: DestroyChronicle, Force: true}, release.on(other))
		s.do(bob, aged(3*day).on(other))
		s.check(s.as(bob, func(c *session.Session) error {
			return c.Create(&wire.Scope{Chronicle: Stories[2].Chronicle, Story: &Stories[2].Story}, &wire.Retention{AgeNs: int64(day)})
		}))
		s.expectTooOld(carol, aged(3*day).on(2))
	})
}

func TestSimALeapOfAllClocksExpiresNothing(t *testing.T) {
	play(t, eager, func(s *stage) {
		s.do(alice, aged(20*day), appendOne, flush)
		s.try(bob, Step{Op: Retain, Span: 30 * day})
		if s.oneIn(2) {
			s.fault(faults.Fault{Kind: faults.Blackout, For: sec}) // no visor sees the leap happen
		}
		s.fault(faults.Fault{Kind: faults.ClockLeap, Count: 365, For: time.Minute})
		s.sleep(15 * sec)
		s.restartVisors()
		s.try(bob, compact)
		s.do(alice, aged(10*day), appendOne)
		s.expect(s.clockProblem(), "the status does not tell of the leap")
		s.expectComplete(fans, 4)

		s.sleep(time.Minute)
		s.expect(!s.clockProblem(), "the clocks are back, and the status still tells of a leap")
		s.do(alice, appendOne, aged(29*day), flush)
		s.try(bob, compact)
		s.expectComplete(fans, 6)
	})
}

func TestSimFilesFromALeapDoNotPushOutTodays(t *testing.T) {
	play(t, onRequest, func(s *stage) {
		s.do(alice, Step{Op: Create})
		s.try(bob, Step{Op: Retain, Bytes: 1})
		s.fault(faults.Fault{Kind: faults.ClockLeap, Count: 365, For: 10 * sec})
		s.do(alice, appendOne, flush)
		s.sleep(11 * sec)
		s.do(alice, appendOne, flush)
		s.try(bob, compact)
		s.expectComplete(fans, 2)
	})
}

// stopFor has all hosts go without power for some days. The days pass only on their clocks, which is all that anybody could tell them by.
func (s *stage) stopFor(days int64) {
	s.fault(faults.Fault{Kind: faults.Blackout, For: sec})
	leap := faults.Fault{Kind: faults.ClockLeap, Count: days, At: s.world.Now()}
	for _, m := range s.machines {
		m.host.StepClock(leap.Leap())
	}
	s.Faults, s.calendar.trusted = append(s.Faults, leap), leap.Leap()
	s.sleep(15 * sec)
}

func TestSimExpiryGoesOnAfterADowntime(t *testing.T) {
	play(t, eager, func(s *stage) {
		s.do(alice, appendOne, flush)
		s.try(bob, Step{Op: Retain, Span: 2 * day})
		s.stopFor(3)
		s.expect(!s.clockProblem(), "a weekend counts as a leap")
		s.expectComplete(fans, 1) // the clock is on probation
		s.try(bob, compact)
		s.expectComplete(fans, 0)
	})
}

func TestSimExpiryWaitsForTheOperatorAfterALongDowntime(t *testing.T) {
	play(t, eager, func(s *stage) {
		s.do(alice, appendOne, flush)
		s.try(bob, Step{Op: Retain, Span: 2 * day})
		s.stopFor(60)
		s.try(bob, compact)
		s.expect(s.clockProblem(), "the status does not name the step")
		s.do(alice, appendOne)
		s.expectComplete(fans, 2)

		s.check(s.as(bob, (*session.Session).TrustClock))
		s.sleep(5 * sec)
		s.expect(!s.clockProblem(), "the step has not helped")
		s.expectComplete(fans, 1)
	})
}

func TestSimTrustingTheClockEndsOnlyTheTokensFromBeforeTheDowntime(t *testing.T) {
	play(t, eager, func(s *stage) {
		issue := func() (grant *wire.Grant) {
			s.check(s.as(bob, func(c *session.Session) (err error) {
				grant, err = c.Issue(&wire.Grant{Rights: uint32(wire.Grant_READ), LifetimeNs: int64(7 * day)})
				return err
			}))
			return grant
		}
		s.do(alice, appendOne, flush)
		issue()
		s.stopFor(60)
		fresh := issue()
		s.check(s.as(bob, (*session.Session).TrustClock))
		s.check(s.as(bob, func(c *session.Session) error {
			grants, err := c.Grants()
			s.expect(len(grants) == 1 && grants[0].Bearer == fresh.Bearer, "the tokens are %v", grants)
			return err
		}))
	})
}
