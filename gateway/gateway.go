// Package gateway is Tidemark's HTTP interface, built on the public client. Each
// request acts with its caller's token, so the cluster alone decides what it may do.
// docs/guides/http.md is the manual.
//
// This package is implementation and may change.
package gateway

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/sink"
)

const defaultPatience = 5 * time.Minute

// Options configure a Gateway.
type Options struct {
	// Connect returns a client that has the token.
	Connect func(ctx context.Context, token string) (*client.Client, error)
	// Genuine reports, without asking the cluster, whether a token is one of its
	// own, revoked or not. So a stranger's request costs next to nothing.
	Genuine func(token string) bool
	// TokenOf returns the token that has a number. The cluster's own has 0.
	TokenOf func(bearer uint64) string
	// Insecure asks for no token. Requests must then be addressed to an IP address,
	// to localhost, or to one of Hosts.
	Insecure bool
	Hosts    []string
	// Patience is how long a caller with a token may send nothing of its body, or
	// take nothing of its answer. The default is five minutes.
	Patience time.Duration
	// MemoryBytes is the budget for the events that requests keep in memory. The default is 64 MiB.
	MemoryBytes int
	// Sink configures each token's sink.
	Sink sink.Options
}

// Handler answers a request that has been admitted. An error that it returns before
// it has written anything is sent as JSON, with the status that [StatusOf] gives.
type Handler func(w http.ResponseWriter, r *http.Request, c *Caller) error

// Gateway is an http.Handler, to be served by [Serve].
type Gateway struct {
	options Options
	mux     *http.ServeMux
	callers *callers
	metrics *metrics
	passes  passes
	memory  *memory

	mu       sync.Mutex // The lock orders the start of a request with the end of open.
	requests sync.WaitGroup
	// open ends when Close begins, and working when its grace is over.
	open, working context.Context
	shut, abort   context.CancelCauseFunc
}

// New returns a gateway with its own routes. It connects to nothing until it is asked.
func New(o Options) *Gateway {
	o.Patience = cmp.Or(o.Patience, defaultPatience)
	g := &Gateway{options: o, mux: http.NewServeMux(), passes: newPasses(), memory: newMemory(cmp.Or(o.MemoryBytes, defaultMemoryBytes))}
	g.open, g.shut = context.WithCancelCause(context.Background())
	g.working, g.abort = context.WithCancelCause(context.Background())
	g.callers = &callers{ctx: g.open, options: o, byToken: map[tokenID]*Caller{}}
	g.metrics = newMetrics(g.callers, g.memory)
	for pattern, handler := range g.routes() {
		g.Handle(pattern, handler)
	}
	g.HandlePublic(describeRoute, http.HandlerFunc(describe))
	g.HandlePublic(proofRoute, http.HandlerFunc(g.prove))
	return g
}

func (g *Gateway) routes() map[string]Handler {
	const chronicle, story = "/v1/chronicles/{chronicle}", "/v1/chronicles/{chronicle}/stories/{story}"
	return map[string]Handler{
		"POST " + story + "/events":              g.append,
		"GET " + story + "/events":               g.replay,
		"GET " + chronicle + "/events":           g.replay,
		"GET " + chronicle + "/count":            count,
		"POST " + chronicle + "/count":           count,
		"GET " + chronicle + "/changes":          g.changes,
		"POST " + chronicle + "/changes":         g.changes,
		"GET /v1/chronicles":                     listChronicles,
		"GET " + chronicle + "/stories":          listStories,
		"PUT " + chronicle:                       create,
		"GET " + chronicle + "/attributes":       listAttributes,
		"PUT " + chronicle + "/attributes/{key}": setAttribute,
		"PUT " + story:                           create,
		"DELETE " + chronicle:                    g.destroy,
		"DELETE " + story:                        g.destroy,
		"POST /v1/flush":                         flush,
		"POST " + chronicle + "/flush":           flush,
		"POST " + story + "/flush":               flush,
		"GET /v1/status":                         g.status,
		"POST " + passPath:                       g.issuePass,
	}
}

// Handle adds a route, in the form of [http.ServeMux], that needs a token and
// that no other site's page can use. Its body and answer may be of any length,
// for as long as they keep moving.
func (g *Gateway) Handle(pattern string, h Handler) { g.HandleWith(pattern, h, nil) }

// A Refuser writes the answer to a request that has failed.
type Refuser func(w http.ResponseWriter, r *http.Request, status int, err error)

// HandleWith is Handle for a protocol whose errors have a form of their own.
func (g *Gateway) HandleWith(pattern string, h Handler, refuse Refuser) {
	g.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		x := w.(*exchange)
		if refuse != nil {
			x.refuse = func(status int, err error) { refuse(x, r, status, err) }
		}
		if err := g.admit(x, r, h); err != nil {
			x.fail(err)
		}
	})
}

// HandlePublic adds a route that needs no token, such as a page's. It must show nothing
// of the cluster's, and set a Content-Security-Policy of its own if it is to run scripts.
func (g *Gateway) HandlePublic(pattern string, h http.Handler) { g.mux.Handle(pattern, h) }

func (g *Gateway) admit(x *exchange, r *http.Request, h Handler) error {
	if err := checkOrigin(r); err != nil {
		return err
	}
	token, err := g.tokenOf(r)
	if err != nil {
		return err
	}
	if !g.enter() {
		return errStopping
	}
	defer g.requests.Done()
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(g.working, func() { cancel(errStopping); x.interrupt() })()
	caller, err := g.callers.take(ctx, token)
	if err != nil {
		return err
	}
	defer g.callers.leave(caller)
	x.trust(g.options.Patience)
	x.room = g.memory.newRoom(ctx, x, r.Method == http.MethodPost && !takesCursor(r.Pattern))
	defer x.room.close()
	r = r.WithContext(ctx)
	r.Body = x.body
	return h(x, r, caller)
}

func (g *Gateway) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open.Err() == nil {
		g.requests.Add(1)
	}
	return g.open.Err() == nil
}

// ServeHTTP gives every answer, a refusal too, the headers that keep it from other sites.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := newExchange(w, r)
	handler, pattern := g.mux.Handler(r)
	defer g.metrics.observe(pattern, x)()
	guard(x.Header())
	switch err := cmp.Or(g.checkHost(r), checkPath(r)); {
	case err != nil:
		x.fail(err)
	case pattern == "":
		x.fail(noRoute(x, r, handler))
	default:
		g.mux.ServeHTTP(x, r)
	}
	x.finish()
}

// closeGrace is how long Close lets requests run on, other than follows.
const closeGrace = 2 * time.Second

// Close refuses new requests, ends the requests under way, and releases every story. It may be repeated.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.shut(errStopping)
	g.mu.Unlock()
	defer time.AfterFunc(closeGrace, func() { g.abort(errStopping) }).Stop()
	g.requests.Wait()
	g.callers.close()
}
