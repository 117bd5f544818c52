package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tidemark-log/tidemark/client"
)

// The sizes at --scale 1.
const (
	manyStories = 10_000
	// storiesTime is more than the volume takes at a rate that meets the target.
	storiesTime = 90 * time.Second
	longEvents  = 100_000_000
	ranges      = 200
	rangeEvents = 100
)

func appendToManyStories(ctx context.Context, t *trial) error {
	s, err := newTidemark(ctx, t, int(t.scaled(manyStories)))
	if err != nil {
		return err
	}
	l := t.sustainedLoad(smallBytes)
	if err := t.measureStream(ctx, rowStories, s, l, max(t.scaledTime(storiesTime), 10*time.Second)); err != nil {
		return err
	}
	return readBack(ctx, s, l)
}

func (t *trial) streamStory(ctx context.Context, row string, events uint64) (*tidemark, *load, error) {
	s, err := newTidemark(ctx, t, 1)
	if err != nil {
		return nil, nil, err
	}
	l := t.newLoad(smallBytes, events)
	return s, l, t.measureStream(ctx, row, s, l, 0)
}

func appendTenth(ctx context.Context, t *trial) error {
	s, l, err := t.streamStory(ctx, rowTenth, t.scaled(longEvents/10))
	if err != nil {
		return err
	}
	return readBack(ctx, s, l)
}

// appendLongStory then reads the same ranges twice: from the disk, and from the page cache.
func appendLongStory(ctx context.Context, t *trial) error {
	s, l, err := t.streamStory(ctx, rowLong, 10*t.scaled(longEvents/10))
	if err != nil {
		return err
	}
	spans, err := readBackSpans(ctx, s, l)
	if err != nil || !t.wants(rowRangeCold) && !t.wants(rowRange) {
		return err
	}
	if len(spans) == 0 {
		return errors.New("the story is too short for a range; raise --scale")
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
	if err := s.awaitFreed(ctx); err != nil {
		return err
	}
	if err := eachFile(t.dir, evict); err != nil {
		return err
	}
	for _, row := range []string{rowRangeCold, rowRange} {
		if err := t.measure(row, func() (outcome, error) { return replaySpans(ctx, s, spans) }); err != nil {
			return err
		}
	}
	return nil
}

// span is a range of time and the events in it, by their numbers.
type span struct {
	since, until time.Time
	first, end   uint64
}

// readBackSpans is readBack, and notes evenly spaced spans. One has a few more than
// rangeEvents if its last event shares its time with the next.
func readBackSpans(ctx context.Context, s *tidemark, l *load) ([]span, error) {
	var (
		spans    []span
		open     *span
		previous time.Time
		n, due   uint64
	)
	c, replay := l.checker(), s.client.Replay(ctx, storyQuery(0))
	for e := range replay.All() {
		if err := c.see(e.Data); err != nil {
			return nil, err
		}
		switch {
		case e.Time.Equal(previous):
		case open == nil && n >= due:
			open, due = &span{since: e.Time, first: n}, due+l.events/ranges
		case open != nil && n >= open.first+rangeEvents:
			spans, open = append(spans, span{open.since, e.Time, open.first, n}), nil
		}
		previous, n = e.Time, n+1
	}
	return spans, errors.Join(replay.Err(), c.end())
}

func replaySpans(ctx context.Context, s *tidemark, spans []span) (o outcome, err error) {
	for _, span := range spans {
		c := newChecker(smallBytes, span.end)
		c.seen[0] = span.first
		began := time.Now()
		replay := s.client.Replay(ctx, client.Query{Chronicle: logName, Stories: []string{storyName(0)}, Since: span.since, Until: span.until})
		if err := errors.Join(drain(replay, c.see), c.end()); err != nil {
			return o, fmt.Errorf("the range from event %d: %w", span.first, err)
		}
		o.latencies, o.events = append(o.latencies, time.Since(began)), o.events+span.end-span.first
	}
	return o, nil
}

// evict drops a synced file from the page cache.
func evict(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED), f.Close())
}
