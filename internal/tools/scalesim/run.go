package scalesim

import (
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

const (
	chronicle = "job"
	// restTime lets the members join, and later the first windows reach the archive.
	joinTime, restTime = 20 * time.Second, 2 * time.Minute
	// phaseLimit is when a phase has failed.
	phaseLimit = 10 * time.Minute
)

// job is a program on every node, which appends an event a second.
type job struct {
	*site
	started      int
	acknowledged []uint32 // by node
}

// Run starts a job on all nodes at one instant, lets it write, and replays all its stories
// at once while it does. It fails unless that replay is complete and has every event.
func Run(c Config) ([]Phase, error) {
	if min(c.Nodes, c.Graphers, c.Copies) < 1 || c.Keepers < c.Copies*c.Graphers || c.Nodes > wire.MaxStoriesAtOnce || c.Steady <= 0 {
		return nil, fmt.Errorf("a site needs 1 to %d nodes, a grapher, a keeper for each copy and grapher, and some time", wire.MaxStoriesAtOnce)
	}
	j := &job{site: newSite(c), acknowledged: make([]uint32, c.Nodes)}
	defer j.world.Close()
	var phases []Phase
	for _, step := range []struct {
		name string // empty if it is not reported
		run  func() error
	}{
		{"", func() error { return j.world.RunFor(joinTime) }},
		{"job start", j.begin},
		{"", func() error { return j.world.RunFor(restTime) }},
		{"steady", func() error { return j.world.RunFor(c.Steady) }},
		{"replay of all", j.replay},
	} {
		if err := step.run(); err != nil {
			return phases, err
		}
		if phase := j.meter.end(step.name); step.name != "" {
			phases = append(phases, phase)
		}
	}
	return phases, nil
}

func (j *job) await(done func() bool) error { return j.world.Run(j.world.Now()+phaseLimit, done) }

func storyOf(node int) string { return fmt.Sprint("node", node) }

// begin returns when every node has had its first event acknowledged.
func (j *job) begin() error {
	j.start("node", j.Nodes, func(p *sim.Process, node int) error {
		w, err := j.connect(p, node).Acquire(chronicle, storyOf(node))
		for payload := make([]byte, 128); err == nil; p.Sleep(time.Second) {
			var ack session.Ack
			ack, err = w.Append(session.Stamp, payload, false)
			if err == nil {
				err = w.Wait(ack)
			}
			if err != nil {
				break
			}
			j.meter.counts[Events]++
			j.acknowledged[node]++
			if j.acknowledged[node] == 1 {
				j.started++
			}
		}
		return err
	})
	return j.await(func() bool { return j.started == j.Nodes })
}

func (j *job) replay() error {
	done := false
	j.start("reader", 1, func(p *sim.Process, _ int) error {
		err := j.readAll(j.connect(p, 0))
		done = err == nil
		return err
	})
	return j.await(func() bool { return done })
}

func (j *job) readAll(s *session.Session) error {
	q := query.Query{Chronicle: chronicle, Span: event.Always}
	due, seen := make([]uint32, j.Nodes), make([]uint32, j.Nodes)
	for node := range j.Nodes {
		q.Stories, due[node] = append(q.Stories, storyOf(node)), j.acknowledged[node]
	}
	replay := s.Replay(q)
	defer replay.Close()
	for {
		block, err := replay.Next()
		if err != nil {
			return err
		} else if len(block.Records) == 0 {
			break
		}
		for len(block.Records) > 0 {
			r, node := block.Pop()
			seen[node]++
			if r.Key().Index != seen[node] {
				return fmt.Errorf("%s has event %d in the place of %d", storyOf(int(node)), r.Key().Index, seen[node])
			}
		}
	}
	for node := range j.Nodes {
		if seen[node] < due[node] {
			return fmt.Errorf("%s has %d of the %d events that were acknowledged", storyOf(node), seen[node], due[node])
		}
	}
	if replay.Outcome.State != wire.State_COMPLETE {
		return fmt.Errorf("the replay is not complete: %v", replay.Outcome.Reasons)
	}
	return nil
}
