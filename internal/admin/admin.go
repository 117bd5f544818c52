// Package admin has the operators' calls, which the public library does not offer: the
// cluster's status, its stores and their classes, and compaction. It prints nothing.
package admin

import (
	"context"
	"errors"
	"strings"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/connection"
)

// Run runs a task with a client's session, until ctx ends. The task must not call the client.
func Run(ctx context.Context, c *client.Client, task func(env.Env, *session.Session) error) error {
	conn := (*connection.Conn)(c)
	return conn.Do(ctx, func() error { return task(conn.Process(), conn.Session()) })
}

// Get is Run for a call that has a result.
func Get[T any](ctx context.Context, c *client.Client, call func(*session.Session) (T, error)) (result T, err error) {
	err = Run(ctx, c, func(_ env.Env, s *session.Session) (err error) {
		result, err = call(s)
		return err
	})
	return result, err
}

// Compact merges and expires the files in a scope, and reports its progress in bytes. It
// returns a report if it has run to its end, even if it also returns troubles as an error.
func Compact(ctx context.Context, c *client.Client, scope *wire.Scope, progress func(done, total int64)) (*wire.CompactReply, error) {
	report, err := Get(ctx, c, func(s *session.Session) (report *wire.CompactReply, err error) {
		for compaction := s.Compact(scope); err == nil && !report.GetDone(); {
			report, err = compaction.Next()
			progress(int64(report.GetBytes()), int64(report.GetBytes()+report.GetBytesLeft()))
		}
		return report, err
	})
	switch {
	case err != nil:
		return nil, err
	case len(report.Troubles) > 0:
		return report, errors.New(strings.Join(report.Troubles, "\n"))
	default:
		return report, nil
	}
}
