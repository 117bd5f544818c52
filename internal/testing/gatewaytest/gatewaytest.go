// Package gatewaytest runs a whole server, with a gateway, inside a test.
//
// This package is implementation and may change.
package gatewaytest

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/metrics"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// Token is the cluster's own.
const Token = "test"

// Options configure a Server.
type Options struct {
	// Sets are settings, as --set takes them.
	Sets []string
	// Insecure asks for no token.
	Insecure bool
	// Adjust may change the gateway's options.
	Adjust func(*gateway.Options)
	// Mount adds routes before the gateway serves.
	Mount func(*gateway.Gateway)
}

// Server is every role and a gateway on a loopback port, until its test ends.
type Server struct {
	// URL is such as http://127.0.0.1:1234.
	URL string
	// Dir is the data directory.
	Dir     string
	Gateway *gateway.Gateway
	// Client has the cluster's token.
	Client *client.Client

	t       testing.TB
	network *host.Network
}

// Start returns a server that is ready.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	s := &Server{Dir: t.TempDir(), t: t}
	cfg, _, err := config.Load("", nil, o.Sets)
	s.check(err)
	access := host.NetworkOptions{Token: Token}
	if o.Insecure {
		access = host.NetworkOptions{Insecure: true}
	}
	s.network = host.NewNetwork(access)
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	n, err := node.Start(t.Context(), node.Options{Dir: s.Dir, Config: cfg, Network: s.network, Log: log})
	s.check(err)
	t.Cleanup(func() {
		s.network.Close()
		s.check(n.Close())
	})
	s.Client, err = s.Connect(t.Context(), Token)
	s.check(err)
	t.Cleanup(func() { _ = s.Client.Close() })
	s.serve(o, log)
	return s
}

func (s *Server) serve(o Options, log *slog.Logger) {
	options := gateway.Options{
		Connect: s.Connect, Insecure: o.Insecure,
		Genuine: func(token string) bool {
			_, ok := host.CheckToken(Token, token)
			return ok
		},
		TokenOf: func(bearer uint64) string { return host.MintToken(Token, bearer) },
	}
	if o.Adjust != nil {
		o.Adjust(&options)
	}
	s.Gateway = gateway.New(options)
	if o.Mount != nil {
		o.Mount(s.Gateway)
	}
	port, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.URL = "http://" + port.Addr().String()
	monitor := metrics.Handler(metrics.Options{Collectors: []prometheus.Collector{s.Gateway.Metrics()}})
	s.t.Cleanup(gateway.Serve(port, gateway.PortOptions{Gateway: s.Gateway, Monitor: monitor, Log: log}))
	s.t.Cleanup(s.Gateway.Close)
}

// Connect returns a client, which the caller closes.
func (s *Server) Connect(ctx context.Context, token string) (*client.Client, error) {
	return client.Connect(ctx, client.Options{Servers: []string{"local:0"}, Token: token, Dial: s.network.DialLocal})
}

// Dial is what Connect dials with.
func (s *Server) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return s.network.DialLocal(ctx, addr)
}

// Mint returns a new token with rights on the chronicles, or with none on all.
func (s *Server) Mint(rights client.Rights, chronicles ...string) string {
	s.t.Helper()
	token, _, err := s.Client.CreateToken(s.t.Context(), client.Grant{Rights: rights, Chronicles: chronicles})
	s.check(err)
	return token
}

// Request returns a request with the cluster's token. Each header is "Name: value",
// and replaces any of that name.
func (s *Server) Request(method, path string, body io.Reader, headers ...string) *http.Request {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, body)
	s.check(err)
	r.Header.Set("Authorization", "Bearer "+Token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
		if name == "Host" {
			r.Host = value
		}
	}
	return r
}

// LimitStories gives each story of a chronicle a rate in bytes a second, or with 0 none. It makes the chronicle if need be.
func (s *Server) LimitStories(chronicle string, rate int64) {
	s.t.Helper()
	_ = s.Client.CreateChronicle(s.t.Context(), chronicle) // the next call fails if there is none
	_, err := s.Client.LimitChronicle(s.t.Context(), chronicle, client.LimitChange{StoryRate: &rate})
	s.check(err)
}

// Answer is a whole response.
type Answer struct {
	Status          int
	Header, Trailer http.Header
	Body            string
}

// Do sends a Request, and fails the test if the answer is broken off.
func (s *Server) Do(method, path, body string, headers ...string) Answer {
	s.t.Helper()
	response, err := http.DefaultClient.Do(s.Request(method, path, strings.NewReader(body), headers...))
	s.check(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.check(err)
	return Answer{response.StatusCode, response.Header, response.Trailer, string(text)}
}

// Payloads returns those of a replay of the stories, or of all, which must be complete.
func (s *Server) Payloads(chronicle string, stories ...string) (all []string) {
	s.t.Helper()
	replay := s.Client.Replay(s.t.Context(), client.Query{Chronicle: chronicle, Stories: stories})
	for e := range replay.All() {
		all = append(all, string(e.Data))
	}
	s.check(replay.Err())
	if replay.State() != client.Complete {
		s.t.Fatalf("the replay is %v: %q", replay.State(), replay.Reasons())
	}
	return all
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
