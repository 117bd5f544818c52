package client

import (
	"context"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/internal/inside"
)

func init() {
	inside.Run = func(ctx context.Context, client any, task func(env.Env, *session.Session) error) error {
		c := client.(*Client)
		return c.do(ctx, func() error { return task(c.process, c.session) })
	}
}
