package client_test

import (
	"log/slog"
	"net"
	"testing"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

const token = "test"

// server is a whole node on a loopback port.
type server struct {
	dir, addr string
	config    config.Config
	stop      func()
}

func serve(t testing.TB, sets ...string) *server {
	t.Helper()
	cfg, _, err := config.Load("", nil, sets)
	check(t, err)
	s := &server{dir: t.TempDir(), addr: "127.0.0.1:0", config: cfg}
	s.start(t)
	t.Cleanup(func() { s.stop() })
	return s
}

func (s *server) start(t testing.TB) {
	t.Helper()
	network := host.NewNetwork(host.NetworkOptions{Token: token})
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	n, err := node.Start(t.Context(), node.Options{Dir: s.dir, Config: s.config, Network: network, Log: log})
	check(t, err)
	port, err := net.Listen("tcp", s.addr)
	check(t, err)
	network.Serve(port)
	s.addr = port.Addr().String()
	s.stop = func() {
		s.stop = func() {}
		network.Close()
		check(t, n.Close())
	}
}

func (s *server) connect(t testing.TB) *client.Client {
	t.Helper()
	c, err := client.Connect(t.Context(), client.Options{Servers: []string{s.addr}, Token: token})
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
