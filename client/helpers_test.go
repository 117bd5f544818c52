package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

const token = "test"

// server is a whole node on a loopback port.
type server struct {
	dir, addr string
	config    config.Config
	tls       *tls.Config
	stop      func()
}

func serve(t testing.TB, sets ...string) *server {
	t.Helper()
	return serveTLS(t, nil, sets...)
}

func serveTLS(t testing.TB, secure *tls.Config, sets ...string) *server {
	t.Helper()
	cfg, _, err := config.Load("", nil, sets)
	check(t, err)
	s := &server{dir: t.TempDir(), addr: testtools.LastingAddr(t), config: cfg, tls: secure}
	s.start(t)
	t.Cleanup(func() { s.stop() })
	return s
}

func (s *server) start(t testing.TB) {
	t.Helper()
	network := host.NewNetwork(host.NetworkOptions{Token: token, ServerTLS: s.tls})
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	n, err := node.Start(t.Context(), node.Options{Dir: s.dir, Config: s.config, Network: network, Log: log})
	check(t, err)
	port, err := net.Listen("tcp", s.addr)
	check(t, err)
	network.Serve(port)
	s.stop = func() {
		s.stop = func() {}
		network.Close()
		check(t, n.Close())
	}
}

// exampleServer is serve for examples, which have no test to fail.
func exampleServer() (_ client.Options, stop func()) {
	dir, err := os.MkdirTemp("", "tidemark-example")
	if err != nil {
		panic(err)
	}
	network := host.NewNetwork(host.NetworkOptions{Token: token})
	n, err := node.Start(context.Background(), node.Options{Dir: dir, Config: config.Default(), Network: network, Log: slog.Default()})
	if err != nil {
		panic(err)
	}
	return client.Options{Servers: []string{"local:0"}, Token: token, Dial: network.DialLocal}, func() {
		network.Close()
		if err := errors.Join(n.Close(), os.RemoveAll(dir)); err != nil {
			panic(err)
		}
	}
}

func (s *server) connect(t testing.TB) *client.Client { return s.connectWith(t, 0) }

func (s *server) connectWith(t testing.TB, retryFor time.Duration) *client.Client {
	t.Helper()
	c, err := client.Connect(t.Context(), client.Options{Servers: []string{s.addr}, Token: token, RetryFor: retryFor})
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func acquire(t testing.TB, c *client.Client, chronicle, story string) *client.Story {
	t.Helper()
	s, err := c.Acquire(t.Context(), chronicle, story)
	check(t, err)
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got %v, want %v", err, kind)
	}
}

// payloads reads a replay that must be complete.
func payloads(t testing.TB, r *client.Replay) (all []string) {
	t.Helper()
	for e := range r.All() {
		all = append(all, string(e.Data))
	}
	check(t, r.Err())
	if r.State() != client.Complete {
		t.Errorf("the replay is %v: %q", r.State(), r.Reasons())
	}
	return all
}

func wantStrings(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %.80q, want %.80q", got, want)
	}
}
