package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/client"
)

// logName names the chronicle, stream or key in every system.
const logName = "bench"

type tidemark struct {
	trial   *trial
	options client.Options
	url     string // of its gateway
	client  *client.Client
	// stories are those that stream writes to, a lane in each.
	stories []*client.Story
}

func startTidemark(ctx context.Context, t *trial) (server, error) { return newTidemark(ctx, t, 1) }

func newTidemark(ctx context.Context, t *trial, stories int) (s *tidemark, err error) {
	token := rand.Text()
	cmd := exec.Command(t.programs.tidemark, "serve", "--data", t.dir, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	for _, set := range t.sets {
		cmd.Args = append(cmd.Args, "--set="+set)
	}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TIDEMARK_") })
	cmd.Env = append(cmd.Env, "TIDEMARK_TOKEN="+token)
	if t.profiles != "" {
		t.profiler, err = attachProfiler(cmd, t.profiles)
		if err != nil {
			return nil, err
		}
		t.closers = append(t.closers, t.profiler.close)
	}
	addresses, err := t.launch(ctx, cmd, `ready on (\S+).*HTTP on ([\d.:]+)`)
	if err != nil {
		return nil, err
	}
	s = &tidemark{trial: t, options: client.Options{Servers: addresses[:1], Token: token}, stories: make([]*client.Story, stories)}
	s.url = "http://" + addresses[1]
	s.client, err = s.newClient(ctx)
	if err != nil {
		return nil, err
	}
	var acquires errgroup.Group
	acquires.SetLimit(64)
	for i := range s.stories {
		acquires.Go(func() (err error) {
			s.stories[i], err = s.client.Acquire(ctx, logName, storyName(i))
			return err
		})
	}
	return s, acquires.Wait()
}

func storyName(i int) string { return fmt.Sprint("story-", i) }

func (s *tidemark) newClient(ctx context.Context) (*client.Client, error) {
	c, err := client.Connect(ctx, s.options)
	if err == nil {
		s.trial.closers = append(s.trial.closers, func() { _ = c.Close() }) // its data is thrown away
	}
	return c, err
}

// timedAck is the acknowledgement of a lane's first events.
type timedAck struct {
	client.Ack
	lane   *lane
	events uint64
}

func (s *tidemark) stream(ctx context.Context, l *load) error {
	acks, failure := make(chan timedAck, 4096), make(chan error)
	go func() {
		var first error
		for ack := range acks {
			if first == nil {
				first = ack.Wait(ctx)
				ack.lane.acknowledged(ack.events)
			}
		}
		failure <- first
	}()
	err := s.send(ctx, l.split(len(s.stories)), acks)
	close(acks)
	if err := errors.Join(err, <-failure); err != nil {
		return err
	}
	for _, story := range s.stories {
		if err := story.Sync(ctx); err != nil {
			return err
		}
	}
	return s.client.Flush(ctx)
}

// send gives each story one event in its turn.
func (s *tidemark) send(ctx context.Context, lanes []*lane, acks chan<- timedAck) error {
	var event []byte
	for lanes[0].take(1) > 0 { // no lane has a larger quota
		for i, lane := range lanes {
			if lane.take(1) == 0 {
				break
			}
			event = lane.next(event[:0])
			ack, err := s.stories[i].AppendAsync(ctx, event)
			if err != nil {
				return err
			}
			if lane.isTimed(lane.sent - 1) {
				acks <- timedAck{ack, lane, lane.sent}
			}
		}
	}
	return nil
}

func (s *tidemark) connect(ctx context.Context, _ bool) (appender, error) {
	c, err := s.newClient(ctx)
	if err != nil {
		return nil, err
	}
	story, err := c.Acquire(ctx, logName, storyName(0))
	return func(event []byte) error { return story.Append(ctx, event) }, err
}

// awaitFreed returns when the keeper holds nothing, so that replays read the archive.
func (s *tidemark) awaitFreed(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for ; ; time.Sleep(100 * time.Millisecond) {
		members, err := s.client.Status(ctx)
		if err != nil {
			return fmt.Errorf("waiting for the keeper to free its chunks: %w", err)
		}
		if !slices.ContainsFunc(members, func(m client.Member) bool { return m.HeldChunks > 0 || m.Err != nil }) {
			return nil
		}
	}
}

func storyQuery(i int) client.Query {
	return client.Query{Chronicle: logName, Stories: []string{storyName(i)}, ReuseData: true}
}

func (s *tidemark) replay(ctx context.Context, yield func([]byte) error) error {
	for i := range s.stories {
		if err := drain(s.client.Replay(ctx, storyQuery(i)), func(event []byte) error {
			if len(s.stories) > 1 && len(event) >= eventHeadBytes && int(laneOf(event)) != i {
				return fmt.Errorf("%s has an event of lane %d", storyName(i), laneOf(event))
			}
			return yield(event)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *tidemark) follow(ctx context.Context, yield func([]byte) error) error {
	return drain(s.client.Follow(ctx, storyQuery(0)), yield)
}

func drain(replay *client.Replay, yield func([]byte) error) error {
	defer replay.Close()
	for replay.Next() {
		if err := yield(replay.Event().Data); err != nil {
			return err
		}
	}
	return replay.Err()
}
