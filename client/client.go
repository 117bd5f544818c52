// Package client is the Go library for Tidemark, a durable, time-ordered log store.
//
// A chronicle contains stories, and a story contains events. To write, [Client.Acquire]
// a story and append to it; an append that has returned nil is never lost. To
// read, use [Client.Replay], [Client.Playback] or [Client.Follow], which need no
// acquire and say how far their result can be trusted.
//
// Calls ride out restarts and back-pressure by themselves, until their context
// ends or [Options.RetryFor] has passed without progress. A Client and its
// stories are safe for concurrent use.
package client

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/connection"
)

// DefaultServer is where tidemark serve listens unless told otherwise.
const DefaultServer = "127.0.0.1:7600"

// Options configure a Client. The zero value reaches a server that the same
// user started on this machine.
type Options struct {
	// Servers are host:port addresses, tried in turn. The default is the list in
	// TIDEMARK_SERVER, separated by commas, or else DefaultServer.
	Servers []string
	// Token is the access token. The default is TIDEMARK_TOKEN, or else the file
	// tidemark/token in the user's config directory.
	Token string
	// CA is the path of the certificate that the servers' must come from, such as
	// a cluster's ca.pem. With a CA, every connection uses TLS. The default is TIDEMARK_CA.
	CA string
	// Insecure allows connections without TLS beyond loopback, as does
	// TIDEMARK_INSECURE=1. With a CA it changes nothing.
	Insecure bool
	// RetryFor is how long a call goes on trying while it makes no progress. The
	// default is a minute, and a negative value tries once.
	RetryFor time.Duration
	// Dial opens connections. The default is TCP.
	Dial func(ctx context.Context, hostPort string) (net.Conn, error)
}

// Client is a connection to a cluster.
type Client connection.Conn

func (c *Client) conn() *connection.Conn    { return (*connection.Conn)(c) }
func (c *Client) session() *session.Session { return c.conn().Session() }

// Connect returns a client once a server has accepted it. It tries each server once.
func Connect(ctx context.Context, o Options) (*Client, error) {
	visors, err := visorAddrs(o.Servers)
	if err != nil {
		return nil, err
	}
	network, err := connection.NetworkOptions(o.Token, o.CA, o.Insecure)
	if err != nil {
		return nil, err
	}
	network.Dial = o.Dial
	conn, err := connection.Open(ctx, network, session.Options{Visors: visors, RetryFor: cmp.Or(o.RetryFor, time.Minute)})
	return (*Client)(conn), err
}

func visorAddrs(servers []string) (addrs []env.Addr, err error) {
	if len(servers) == 0 {
		servers = strings.Split(cmp.Or(os.Getenv("TIDEMARK_SERVER"), DefaultServer), ",")
	}
	for _, server := range servers {
		server = strings.TrimSpace(server)
		if _, port, err := net.SplitHostPort(server); err != nil || port == "" || strings.Contains(server, "/") {
			return nil, errs.New(errs.InvalidArgument, "the server address %q is not host:port, such as %s", server, DefaultServer)
		}
		addrs = append(addrs, env.Addr(server+"/"+wire.VisorEndpoint))
	}
	return addrs, nil
}

// closeTimeout bounds Close's wait for stories that were not released.
const closeTimeout = 10 * time.Second

// Close releases the stories that are still acquired, waiting up to ten seconds
// for their appends, and then fails every call with [ErrClosed]. Holds that the
// server cannot be told of in two seconds lapse by themselves. It returns what
// the releases do. It may be repeated.
func (c *Client) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	defer c.conn().Stop()
	if err := c.change(ctx, c.session().ReleaseAll); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

// do runs a call as a task of the session.
func (c *Client) do(ctx context.Context, call func() error) error { return c.conn().Do(ctx, call) }

// change is do for a call that may take effect although it was interrupted.
func (c *Client) change(ctx context.Context, call func() error) error {
	underWay := false
	err := c.do(ctx, func() error {
		underWay = true
		err := call()
		underWay = false
		return err
	})
	if underWay {
		return errs.Doubt(err)
	}
	return err
}

func get[T any](ctx context.Context, c *Client, call func() (T, error)) (value T, err error) {
	err = c.do(ctx, func() (err error) {
		value, err = call()
		return err
	})
	return value, err
}
