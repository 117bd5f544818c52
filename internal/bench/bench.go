// Package bench measures durable appends and replays, of Tidemark and of a peer.
// docs/figures.md has the method.
//
// This package is implementation and may change.
package bench

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

const cleanupTimeout, pollInterval = 30 * time.Second, 100 * time.Millisecond

// MinSize is the smallest event: each begins with its number, which replays check.
const MinSize = 8

// Load is what one round appends.
type Load struct{ Events, Size int }

func (l Load) rateSince(began time.Time) float64 {
	return float64(l.Events) / time.Since(began).Seconds()
}

// Result is one round. Rates are in events a second, and 0 if they were not measured.
type Result struct {
	// Append runs until all is durable, and for Tidemark in the archive too.
	Append float64 `json:"append"`
	// Replay follows at once, when keepers and archive both have the events.
	Replay float64 `json:"replay"`
	// ReplayArchive waits until the keepers have freed them.
	ReplayArchive float64 `json:"replay_archive,omitempty"`
	// PeakBytes is the most that the server had resident.
	PeakBytes int64 `json:"peak_resident_bytes,omitempty"`
}

const story = "events"

// Measure runs one round in a chronicle of its own, which it then destroys.
func Measure(ctx context.Context, c *client.Client, load Load) (r Result, err error) {
	chronicle := "bench-" + rand.Text()
	s, err := c.Acquire(ctx, chronicle, story)
	if err != nil {
		return r, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		if failure := c.DestroyChronicle(ctx, chronicle, client.DestroyOptions{Force: true}); failure != nil {
			err = errors.Join(err, fmt.Errorf("chronicle %s is left behind: %w", chronicle, failure))
		}
	}()
	began := time.Now()
	if err := appendAll(ctx, s, load); err != nil {
		return r, err
	}
	if err := c.FlushStory(ctx, chronicle, story); err != nil {
		return r, err
	}
	r.Append = load.rateSince(began)
	r.Replay, err = replayAll(ctx, c, chronicle, load)
	if err != nil {
		return r, err
	}
	if freed, err := awaitFreed(ctx, c); !freed {
		return r, err
	}
	r.ReplayArchive, err = replayAll(ctx, c, chronicle, load)
	return r, err
}

func appendAll(ctx context.Context, s *client.Story, load Load) error {
	data := make([]byte, load.Size)
	_, _ = rand.Read(data) // It never fails.
	for i := range load.Events {
		binary.LittleEndian.PutUint64(data, uint64(i))
		if _, err := s.AppendAsync(ctx, data); err != nil {
			return err
		}
	}
	return s.Release(ctx)
}

func replayAll(ctx context.Context, c *client.Client, chronicle string, load Load) (float64, error) {
	began, n := time.Now(), 0
	replay := c.Replay(ctx, client.Query{Chronicle: chronicle, ReuseData: true})
	for e := range replay.All() {
		if len(e.Data) != load.Size || binary.LittleEndian.Uint64(e.Data) != uint64(n) {
			return 0, fmt.Errorf("event %d of the replay is not the one that was appended", n)
		}
		n++
	}
	rate := load.rateSince(began)
	if replay.Err() == nil && n != load.Events {
		return 0, fmt.Errorf("the replay has %d events of %d", n, load.Events)
	}
	return rate, replay.Err()
}

// awaitFreed reports whether the keepers have freed every chunk within a minute. On
// a server that others write to, they may never.
func awaitFreed(ctx context.Context, c *client.Client) (bool, error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(pollInterval) {
		members, err := c.Status(ctx)
		if err != nil {
			return false, err
		}
		if !slices.ContainsFunc(members, func(m client.Member) bool { return m.HeldChunks > 0 }) {
			return true, nil
		}
	}
	return false, nil
}
