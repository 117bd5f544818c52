package scenarios

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// Scenarios in which one client writes many stories.

// oneKeeper has every story go the same way, without delays or losses of the seed's choosing.
func oneKeeper(s *Shape) {
	s.Keepers, s.Visor.KeeperCopies, s.LastKeeperAt, s.Net, s.Clocks, s.BatchBytes = 1, 1, 0, sim.NetFaults{}, nil, 0
	s.Keeper, s.Grapher = settings.DefaultKeeper(), settings.DefaultGrapher()
}

// acquireMany returns the writers of stories that are no part of the history.
func (s *stage) acquireMany(client, stories int) (writers []*session.Writer) {
	s.check(s.as(client, func(c *session.Session) error {
		for i := range stories {
			w, err := c.Acquire("many", strconv.Itoa(i))
			if err != nil {
				return err
			}
			writers = append(writers, w)
		}
		return nil
	}))
	return writers
}

// appendToEach starts an append without a payload on every writer.
func (s *stage) appendToEach(client int, writers []*session.Writer) {
	s.check(s.as(client, func(*session.Session) (failure error) {
		for _, w := range writers {
			failure = errors.Join(failure, errOf(w.Append(session.Stamp, nil, true)))
		}
		return failure
	}))
}

func releaseAndFlush(c *session.Session) error {
	return errors.Join(c.ReleaseAll(), errOf(c.Flush(nil)))
}

func TestSimCrowdedKeeperGetsFewerBatches(t *testing.T) {
	const index = 4096
	playSeeds(t, Seeds{1, 5}, func(s *Shape, _ dice) {
		oneKeeper(s)
		s.Keeper.MemoryCap = 4 * 128 * index
	}, func(s *stage) {
		writers := s.acquireMany(alice, 200)
		for end := s.world.Now() + 600*ms; s.world.Now() < end; s.sleep(10 * ms) {
			s.appendToEach(alice, writers)
		}
		const eventBytes, batchBytes = 24, 32
		var batches uint64
		for _, m := range s.status() {
			batches += (m.Status.GetAppendedBytes() - eventBytes*m.Status.GetAppendedEvents()) / batchBytes
		}
		s.expect(batches > index/2 && batches < index, "the keeper took %d batches, and its index has room for %d", batches, index)
		s.check(s.as(alice, releaseAndFlush))
	})
}

func TestSimStorysWindowsShareAFileWhileTheArchiveIsBehind(t *testing.T) {
	const stories, windows, longAgo = 100, 4, 1
	playSeeds(t, Seeds{1, 10}, func(s *Shape, _ dice) {
		oneKeeper(s)
		s.Grapher.Window, s.Grapher.CompactBytes = sec, 0
	}, func(s *stage) {
		writers := s.acquireMany(alice, stories)
		for range windows {
			s.appendToEach(alice, writers)
			s.sleep(time.Second)
		}
		s.check(s.as(alice, func(c *session.Session) (failure error) {
			for _, w := range writers {
				failure = errors.Join(failure, errOf(w.Append(longAgo, nil, true)))
			}
			return errors.Join(failure, releaseAndFlush(c))
		}))
		files := s.files(filesHost, ".h5")
		s.expect(len(files) < stories*(windows+1), "there are %d files", len(files))
		s.expect(len(files) >= 2*stories, "in %d files, some late event is with those of today", len(files))
	})
}

func TestSimKeeperTakesFarMoreSmallBatchesThanItsIndexHolds(t *testing.T) {
	const index, stories, rounds = 256, 8, 200
	playSeeds(t, Seeds{1, 6}, func(s *Shape, d dice) {
		oneKeeper(s)
		s.SecondGrapher, s.RetryFor = false, sec
		s.Keeper.MemoryCap, s.Keeper.SegmentBytes, s.Keeper.Acceptance = 4*128*index, 32*settings.KiB, 0
		s.Keeper.Window = oneOf(d, 50*ms, time.Minute) // with the first, each batch has a chunk to itself
	}, func(s *stage) {
		s.hit(faults.Crash, grapherHost, 2*rounds*100*ms)
		writers := s.acquireMany(alice, stories)
		for round := range rounds {
			s.appendToEach(alice, writers)
			s.do(bob, appendOne)
			s.sleep(100 * ms)
			if round == rounds/2 {
				s.hit(faults.PowerCut, "keeper1", 0)
				s.sleep(sec)
			}
		}
		s.expectComplete(fans, rounds)
		s.expectProbe("keeper packs small batches")
		s.sleep(rounds * 100 * ms)
		s.check(s.as(alice, releaseAndFlush))
	})
}
