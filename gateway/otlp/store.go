package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"

	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/ingest/pool"
)

const (
	// uidKey is the attribute by which OpenTelemetry says that two records are one.
	uidKey = "log.record.uid"
	// uidLoad names the load of the records that have one. With another name, a retry would be new.
	uidLoad = "otlp " + uidKey
	// storiesAtOnce bounds those of a request that are waited for together.
	storiesAtOnce = 64
)

// A result counts the records that are durable, and those that no retry would store.
type result struct {
	stored, rejected int64
	reason           error // of one that was rejected
}

// count returns the outcome of n records if it calls for the whole request to be sent again.
func (r *result) count(at place, n int64, outcome error) error {
	switch {
	case outcome == nil:
		r.stored += n
	case errors.Is(outcome, client.ErrInvalidArgument), errors.Is(outcome, client.ErrNotAuthorized):
		if r.rejected += n; r.reason == nil {
			r.reason = fmt.Errorf("%.80q/%.80q: %w", at.chronicle, at.story, outcome)
		}
	default:
		return outcome
	}
	return nil
}

// store returns when every record is durable or rejected. It takes all the stories
// before it appends to any, since a retry after a failure there then repeats nothing.
func store(ctx context.Context, from *pool.Pool, stories []*story) (total result, err error) {
	holds, results := make([]*pool.Hold, len(stories)), make([]result, len(stories))
	defer func() {
		// In an outage each waits for its appends, and the request's shares and the gateway's stop wait for all.
		_ = each(stories, func(i int, _ *story) error {
			if holds[i] != nil {
				holds[i].Return()
			}
			return nil
		})
	}()
	err = each(stories, func(i int, s *story) (err error) {
		if holds[i], err = from.Take(ctx, s.chronicle, s.story); err != nil {
			return results[i].count(s.place, s.records, err)
		}
		return nil
	})
	if err == nil {
		err = each(stories, func(i int, s *story) error {
			if holds[i] == nil {
				return nil
			}
			return s.appendTo(ctx, holds[i], &results[i])
		})
	}
	for _, r := range results {
		total = result{total.stored + r.stored, total.rejected + r.rejected, cmp.Or(total.reason, r.reason)}
	}
	switch {
	case errors.Is(err, client.ErrRateLimited):
		return total, err
	case err != nil:
		// Even a story that was destroyed meanwhile is made again by the next try.
		return total, gateway.Errorf(http.StatusServiceUnavailable, "%w", err)
	case total.stored == 0 && errors.Is(total.reason, client.ErrNotAuthorized):
		return total, total.reason
	default:
		return total, nil
	}
}

func each(stories []*story, do func(i int, s *story) error) error {
	var group errgroup.Group
	group.SetLimit(storiesAtOnce)
	for i, s := range stories {
		group.Go(func() error { return do(i, s) })
	}
	return group.Wait()
}

func (s *story) appendTo(ctx context.Context, hold *pool.Hold, r *result) error {
	acks := make([]client.Ack, 0, s.records)
	var payload []byte
	for _, run := range s.runs {
		for _, record := range run.records {
			payload = appendPayload(payload[:0], record, run.scope, run.resource)
			if ack, err := start(ctx, hold, record, payload); err == nil {
				acks = append(acks, ack)
			} else if err := r.count(s.place, 1, err); err != nil {
				return err
			}
		}
	}
	for _, ack := range acks {
		if err := r.count(s.place, 1, ack.Wait(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// start gives a record with a uid and a time the same key whenever it comes. Events
// collapse only if their payloads are equal too, so uids whose hashes collide lose nothing.
func start(ctx context.Context, hold *pool.Hold, record *logspb.LogRecord, payload []byte) (client.Ack, error) {
	if timeOf(record) == 0 {
		return hold.AppendAsync(ctx, payload)
	}
	at, uid := nanosToTime(timeOf(record)), find(record.Attributes, uidKey)
	if uid == nil {
		return hold.AppendAtAsync(ctx, at, payload)
	}
	load, err := hold.Load(ctx, uidLoad)
	if err != nil {
		return client.Ack{}, err
	}
	return load.Append(ctx, 0, int64(crc32.ChecksumIEEE([]byte(uid.Value.GetStringValue()))), at, payload)
}
