package main

import (
	"context"
	"time"
)

// The sizes at --scale 1.
const (
	// capsInARun is how many times Tidemark's memory cap a run's payloads are.
	capsInARun = 5
	// peerTime ends a peer's run, since the whole volume would take the slowest an hour.
	peerTime = 2 * time.Second
)

// sustainedLoad is several times Tidemark's memory cap.
func (t *trial) sustainedLoad(size int) *load {
	return t.newLoad(size, t.scaled((capsInARun*t.memoryCapBytes+uint64(size)-1)/uint64(size)))
}

// newLoad times some thousands of events. The stride is odd so as not to fall in step with batches.
func (t *trial) newLoad(size int, events uint64) *load {
	l := &load{pipelining: t.pipelining.or(t.system.small), size: size, events: events, stride: events/4096 | 1}
	if size == largeBytes {
		l.pipelining = t.pipelining.or(t.system.large)
	}
	if t.system.kind == peer {
		l.stride = 31 // since time will end it
	}
	return l
}

func (t *trial) measureStream(ctx context.Context, row string, s server, l *load, timeLimit time.Duration) error {
	return t.measure(row, func() (outcome, error) {
		defer l.limit(timeLimit)()
		err := s.stream(ctx, l)
		return outcome{l.sent(), l.latencies, l.sent() < l.events}, err
	})
}

// readBack fails unless the server has exactly what the load has sent.
func readBack(ctx context.Context, s server, l *load) error {
	c := l.checker()
	if err := s.replay(ctx, c.see); err != nil {
		return err
	}
	return c.end()
}

func (t *trial) streamSustained(ctx context.Context, row string, size int) (server, *load, error) {
	s, err := t.system.start(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	l, timeLimit := t.sustainedLoad(size), time.Duration(0)
	if t.system.kind == peer {
		timeLimit = t.scaledTime(peerTime)
	}
	return s, l, t.measureStream(ctx, row, s, l, timeLimit)
}

func appendAndReplay(ctx context.Context, t *trial) error {
	s, l, err := t.streamSustained(ctx, rowAppend, smallBytes)
	if err != nil {
		return err
	}
	if !t.wants(rowReplay) && !t.wants(rowReplayAgain) {
		return readBack(ctx, s, l)
	}
	if s, ok := s.(*tidemark); ok {
		if err := s.awaitFreed(ctx); err != nil {
			return err
		}
	}
	// By now the kernel may have dropped some of a long run from its cache.
	replay := func() (outcome, error) { return outcome{events: l.sent()}, readBack(ctx, s, l) }
	if err := t.measure(rowReplay, replay); err != nil {
		return err
	}
	return t.measure(rowReplayAgain, replay)
}

func appendLarge(ctx context.Context, t *trial) error {
	s, l, err := t.streamSustained(ctx, rowAppendLarge, largeBytes)
	if err != nil {
		return err
	}
	return readBack(ctx, s, l)
}
