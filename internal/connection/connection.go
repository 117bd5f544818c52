// Package connection runs a client's session on the real network. The public library and
// the operators' calls in package admin both build on it.
package connection

import (
	"context"
	"errors"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// ErrClosed is returned by calls on a Conn that has been stopped.
var ErrClosed = errors.New("the client is closed")

// Conn is a session with the process and the network that it runs on.
//
// The public client.Client is defined as this type, so our own packages can convert one to the
// other. The fields must stay unexported, or they would become part of the public library.
type Conn struct {
	token   string
	network *host.Network
	process *host.Process
	session *session.Session
	visors  *rpc.Visors
}

// Open returns a connection once a visor has accepted it. It tries each visor once.
func Open(ctx context.Context, network host.NetworkOptions, o session.Options) (*Conn, error) {
	c := &Conn{token: network.Token, network: host.NewNetwork(network)}
	c.process = host.NewProcess(host.Options{Network: c.network})
	err := c.Do(ctx, func() error {
		c.session = session.New(c.process, o)
		c.visors = rpc.NewVisors(rpc.NewCaller(c.process), o.Visors)
		return c.session.Ping()
	})
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Session returns the session, which only a task of the Process may call.
func (c *Conn) Session() *session.Session { return c.session }

// Visors lets a task ask the questions that the session does not ask.
func (c *Conn) Visors() *rpc.Visors { return c.visors }

// Process returns the process that runs the session's tasks.
func (c *Conn) Process() *host.Process { return c.process }

// Network returns the network of the Process.
func (c *Conn) Network() *host.Network { return c.network }

// Mint returns a bearer's token, which is genuine only if the connection has the cluster's own token.
func (c *Conn) Mint(bearer uint64) string { return host.MintToken(c.token, bearer) }

// Stop ends every task, and releases no story. It may be repeated.
func (c *Conn) Stop() {
	c.process.Stop()
	c.network.Close()
}

// Do runs a call as a task of the Process, until ctx ends.
func (c *Conn) Do(ctx context.Context, call func() error) (err error) {
	if ended := c.process.Run(ctx, func() { err = call() }); ended != nil {
		return Interruption(ended)
	}
	return err
}

// Interruption returns the error for a task that its context, or Stop, has ended.
func Interruption(cause error) error {
	switch {
	case errors.Is(cause, host.ErrStopped):
		return ErrClosed
	case errors.Is(cause, context.DeadlineExceeded):
		return errs.New(errs.TimedOut, "%w", cause)
	default:
		return cause
	}
}
