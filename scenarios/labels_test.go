package scenarios

import (
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
)

const readerHost = "client4"

// rackReader reads the story fans with its labels, and keeps the rack of each event.
type rackReader struct {
	racks []string
	last  session.Batch
	err   error
}

func (s *stage) readRacks(after arrival.Cursor, follow bool) *rackReader {
	c, r := s.clients[reader], &rackReader{}
	changes := c.session.Changes(query.Query{Chronicle: Stories[fans].Chronicle, Stories: []string{Stories[fans].Story}, Span: event.Always}, after, follow)
	changes.WithLabels = true
	c.process.Go("racks", func() {
		defer changes.Close()
		for {
			var batch session.Batch
			batch, r.err = changes.Next()
			if r.err != nil {
				return
			}
			for r.last = batch; len(batch.Block.Records) > 0; {
				_, story := batch.Block.Pop()
				rack, _ := batch.Described[story].Field("rack")
				r.racks = append(r.racks, rack)
			}
		}
	})
	return r
}

func (s *stage) putInRack(rack string) {
	s.check(s.as(bob, func(c *session.Session) error {
		return c.Label(Stories[fans].Chronicle, Stories[fans].Story, wire.LabelsOf(map[string]string{"rack": rack}))
	}))
}

func TestSimAFollowersLabelsAreNoOlderThanItsEvents(t *testing.T) {
	rarely(t, nil, func(s *stage) {
		s.do(alice, appendOne)
		r := s.readRacks(arrival.Cursor{}, true)
		s.until("the follower has caught up", func() bool { return r.last.Current })
		for i, rack := range []string{"r1", "r2", "r3"} {
			s.putInRack(rack)
			if rack == "r3" {
				s.cutOffFromVisors(readerHost, 30*sec)
			}
			s.do(alice, appendOne)
			if rack == "r3" {
				s.until("the follower says that it waits", func() bool { return r.last.Outcome.State == wire.State_PARTIAL })
			}
			s.until("the follower has the event", func() bool { return len(r.racks) == i+2 || r.err != nil })
		}
		s.expect(strings.Join(r.racks, ",") == ",r1,r2,r3" && r.err == nil, "the follower has %q, and %v", r.racks, r.err)
	})
}

func TestSimEventsWhoseLabelsAreDestroyedAreLostAndNotMisjudged(t *testing.T) {
	rarely(t, nil, func(s *stage) {
		s.do(alice, appendOne)
		s.putInRack("r1")
		first := s.readRacks(arrival.Cursor{}, false)
		s.until("the reader has a cursor", func() bool { return first.err != nil })
		s.do(alice, appendOne, release)
		r := s.readRacks(first.last.Cursor, false)
		s.untilRead("player", "a request for a page", request(wire.NextPage))
		s.hit(faults.Pause, readerHost, 2*sec)
		s.do(bob, destroy, appendOne)
		s.putInRack("r2")
		s.until("the reader has ended", func() bool { return r.err != nil })
		s.expect(len(r.racks) == 0 && r.last.Lost && strings.Contains(r.err.Error(), "has been destroyed"), "the reader has %q, and %v", r.racks, r.err)
	})
}
