package scalesim

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/sim"
)

// flood has one client acquire many stories on one keeper, and returns what its writing took.
func flood(t *testing.T, keeperMemory settings.Bytes, stories int, write func(*site, *sim.Process, []*session.Writer) error) Phase {
	t.Helper()
	s := newSite(Config{Keepers: 1, Graphers: 1, Copies: 1, Seed: 1, keeperMemory: keeperMemory})
	defer s.world.Close()
	done := false
	s.start("node", 1, func(p *sim.Process, _ int) (err error) {
		client, writers := s.connect(p, 0), make([]*session.Writer, stories)
		for i := range writers {
			if writers[i], err = client.Acquire(chronicle, storyOf(i)); err != nil {
				return err
			}
		}
		s.meter.end("")
		err = write(s, p, writers)
		done = err == nil
		return err
	})
	if err := s.world.Run(time.Hour, func() bool { return done }); err != nil {
		t.Fatal(err)
	}
	return s.meter.end("")
}

func TestAppendsToManyStoriesShareBatchesAndNeedNoWaiter(t *testing.T) {
	const stories, rounds = 200, 500 // in a second
	took := flood(t, 0, stories, func(_ *site, p *sim.Process, writers []*session.Writer) error {
		for range rounds {
			for _, w := range writers {
				if _, err := w.Append(session.Stamp, nil, true); err != nil {
					return err
				}
			}
			p.Sleep(time.Second / rounds)
		}
		p.Sleep(time.Second / 10)
		for i, w := range writers {
			if durable, err := w.Progress(); durable != rounds || err != nil {
				t.Errorf("story %d has %d durable events, and %v", i, durable, err)
			}
		}
		return nil
	})
	if batches := took.Counts[KeeperFrames]; batches > stories*rounds/10 {
		t.Errorf("%d events took %d messages", stories*rounds, batches)
	}
}

func TestAFullKeeperDoesNotShredItsStories(t *testing.T) {
	const stories, rounds = 100, 200
	took := flood(t, settings.MiB, stories, func(s *site, p *sim.Process, writers []*session.Writer) error {
		s.files.SetFaults(sim.DiskFaults{Latency: sim.Range{Min: time.Millisecond, Max: time.Millisecond}})
		left, changed := stories, p.NewCond()
		for _, w := range writers {
			p.Go("writer", func() {
				for range rounds {
					ack, err := w.Append(session.Stamp, nil, false)
					if err == nil {
						err = w.Wait(ack)
					}
					s.world.Fail(err)
				}
				left--
				changed.Broadcast()
			})
		}
		for left > 0 {
			changed.Wait()
		}
		return nil
	})
	if files := took.Counts[ArchiveFiles]; files > stories*rounds/7 {
		t.Errorf("%d events made %d files", stories*rounds, files)
	}
}
