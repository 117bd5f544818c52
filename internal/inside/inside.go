// Package inside lets our own commands use a client's session, for calls that the
// public library should not have.
package inside

import (
	"context"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
)

// Run runs a task beside the session of a *client.Client, until ctx ends. Package
// client sets it, since it cannot be imported here.
var Run func(ctx context.Context, client any, task func(env.Env, *session.Session) error) error
