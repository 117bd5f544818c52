package batchjob

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

const firstPause, maxPause = 50 * time.Millisecond, 2 * time.Second

// sender empties a spool for as long as it runs. Each line has a number in a load of the sender's own,
// so a line that is sent again is stored once, and lines of one time keep their order.
type sender struct {
	spool     *spool
	chronicle string
	connect   func(context.Context) (*client.Client, error)
	// trouble is told of the first failure of each outage, and of each refusal.
	trouble func(error)

	client  *client.Client
	name    string // of the load
	handles map[string]handle
	sent    uint64 // It counts the lines before the spool's first.
}

type handle struct {
	story *client.Story
	load  *client.Load
}

func (s *sender) run(ctx context.Context) {
	s.name, s.handles = rand.Text(), map[string]handle{}
	defer s.disconnect()
	for pause := time.Duration(0); ctx.Err() == nil; {
		batch := s.spool.batch()
		if len(batch) == 0 {
			select {
			case <-s.spool.added:
			case <-ctx.Done():
			}
			continue
		}
		err := s.send(ctx, batch)
		if err == nil || ctx.Err() != nil {
			pause = 0
			continue
		}
		if pause == 0 {
			s.trouble(err)
		}
		s.disconnect()
		pause = min(max(2*pause, firstPause), maxPause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// send takes the batch out of the spool, unless it fails.
func (s *sender) send(ctx context.Context, batch []piece) error {
	const linesInPart = math.MaxUint32 + 1
	for _, p := range batch {
		if err := s.open(ctx, p.story); err != nil {
			return err
		}
	}
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	for _, h := range s.handles {
		go s.watch(watching, h.story)
	}
	var acks []client.Ack
	for _, p := range batch {
		load := s.handles[p.story].load
		for line := range bytes.Lines(p.text) {
			number := s.sent + uint64(len(acks))
			ack, err := load.Append(ctx, int(number/linesInPart), int64(number%linesInPart), p.time, withoutEnd(line))
			if err != nil {
				return err
			}
			acks = append(acks, ack)
		}
	}
	refused, err := s.await(ctx, acks)
	if err != nil {
		return err
	}
	s.sent += uint64(len(acks))
	s.spool.remove(batch, refused)
	return nil
}

// watch tells the spool of progress within a batch, so that a slow server or a rate limit is not taken for an outage.
func (s *sender) watch(ctx context.Context, story *client.Story) {
	const interval = maxStall / 10
	seen, _ := story.Progress() // The sender learns of a failure by itself.
	for {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return
		}
		if durable, _ := story.Progress(); durable > seen {
			seen = durable
			s.spool.progress()
		}
	}
}

// isRefusal reports whether a line itself is at fault, as when this host's clock is far off.
func isRefusal(err error) bool {
	return errors.Is(err, client.ErrInvalidArgument) || errors.Is(err, client.ErrExpired)
}

// await returns when each append is durable or has been refused for good.
func (s *sender) await(ctx context.Context, acks []client.Ack) (refused uint64, failure error) {
	for _, h := range s.handles {
		failure = cmp.Or(failure, h.story.Sync(ctx))
	}
	if !isRefusal(failure) {
		return 0, failure
	}
	s.trouble(failure)
	for _, ack := range acks {
		if err := ack.Wait(ctx); isRefusal(err) {
			refused++
		} else if err != nil {
			return 0, err
		}
	}
	return refused, nil
}

func withoutEnd(line []byte) []byte {
	if line, ended := bytes.CutSuffix(line, []byte("\n")); ended {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return line
}

// open makes sure that there is a handle for the story.
func (s *sender) open(ctx context.Context, story string) (err error) {
	h, open := s.handles[story]
	if open {
		return nil
	}
	if s.client == nil {
		if s.client, err = s.connect(ctx); err != nil {
			return err
		}
	}
	if h.story, err = s.client.Acquire(ctx, s.chronicle, story); err != nil {
		return err
	}
	if h.load, err = h.story.Load(ctx, s.name); err != nil {
		return err
	}
	s.handles[story] = h
	return nil
}

func (s *sender) disconnect() {
	if s.client != nil {
		_ = s.client.Close() // The spool has whatever that could not finish.
	}
	s.client = nil
	clear(s.handles)
}
