package main

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	writers = 256
	// waitingTime is how long writers that wait are measured as a rule.
	waitingTime = time.Second
	// warmUps are the appends before the clock starts, among all writers.
	warmUps = 256
)

// endlessLoad ends by time. Its writers time every event themselves.
func endlessLoad() *load {
	return &load{size: smallBytes, events: math.MaxInt64, stride: math.MaxInt64}
}

// waitingWriters is the workload of n writers that each wait for every append, for a time at --scale 1.
func waitingWriters(row string, n int, shared bool, length time.Duration) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		s, err := t.system.start(ctx, t)
		if err != nil {
			return err
		}
		appenders := make([]appender, n)
		for i := range appenders {
			if shared && i > 0 {
				appenders[i] = appenders[0]
				continue
			}
			appenders[i], err = s.connect(ctx, shared)
			if err != nil {
				return err
			}
		}
		l := endlessLoad()
		if err := t.measureWaiting(row, l, appenders, length); err != nil {
			return err
		}
		return readBack(ctx, s, l)
	}
}

func (t *trial) measureWaiting(row string, l *load, appenders []appender, length time.Duration) error {
	l.split(len(appenders))
	if _, err := appendInTurns(l, appenders, warmUps/len(appenders)); err != nil {
		return err
	}
	return t.measure(row, func() (outcome, error) {
		defer l.limit(t.scaledTime(length))()
		latencies, err := appendInTurns(l, appenders, math.MaxInt)
		return outcome{events: uint64(len(latencies)), latencies: latencies}, err
	})
}

// appendInTurns has each lane append one event at a time: at least one, and up to most.
func appendInTurns(l *load, appenders []appender, most int) ([]time.Duration, error) {
	var group errgroup.Group
	latencies := make([][]time.Duration, len(appenders))
	for i, lane := range l.lanes {
		group.Go(func() error {
			var event []byte
			for n := 0; n == 0 || n < most && lane.take(1) > 0; n++ {
				event = lane.next(event[:0])
				began := time.Now()
				if err := appenders[i](event); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], time.Since(began))
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.Concat(latencies...), err
}

// followWriter times each event from the start of its append until a follower on
// another connection has it. The next append waits for that and for the acknowledgement.
func followWriter(ctx context.Context, t *trial) error {
	s, err := t.system.start(ctx, t)
	if err != nil {
		return err
	}
	appendOne, err := s.connect(ctx, false)
	if err != nil {
		return err
	}
	arrivals, ended := watchArrivals(ctx, s.(followable))
	l := endlessLoad()
	lane := l.split(1)[0]
	appendAndSee := func(most int) (o outcome, err error) {
		var event []byte
		for ; o.events == 0 || o.events < uint64(most) && lane.take(1) > 0; o.events++ {
			event = lane.next(event[:0])
			began := time.Now()
			if err := appendOne(event); err != nil {
				return o, err
			}
			select {
			case arrived := <-arrivals:
				o.latencies = append(o.latencies, arrived.Sub(began))
			case err := <-ended:
				return o, errors.Join(errors.New("the follower ended"), err)
			case <-time.After(time.Minute):
				return o, errors.New("the follower did not get an event in a minute")
			}
		}
		return o, nil
	}
	if _, err := appendAndSee(warmUps); err != nil {
		return err
	}
	if err := t.measure(rowFollow, func() (outcome, error) {
		defer l.limit(t.scaledTime(waitingTime))()
		return appendAndSee(math.MaxInt)
	}); err != nil {
		return err
	}
	return readBack(ctx, s, l)
}

// watchArrivals follows a log of one lane, and says when each event came if it is the right one.
func watchArrivals(ctx context.Context, s followable) (<-chan time.Time, <-chan error) {
	arrivals, ended, c := make(chan time.Time, 1), make(chan error, 1), newChecker(smallBytes, math.MaxUint64)
	go func() {
		ended <- s.follow(ctx, func(event []byte) error {
			arrived := time.Now()
			if err := c.see(event); err != nil {
				return err
			}
			select {
			case arrivals <- arrived:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	return arrivals, ended
}
