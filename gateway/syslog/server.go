// Package syslog receives RFC 3164 and RFC 5424 messages over TCP, TLS, RELP and UDP,
// and stores each as an event.
//
// A goroutine for each connection frames messages, reads their headers and puts
// them in one bounded queue. One writer takes all that has gathered there and
// sees it through to the keepers, however long that takes: syslog has no way to
// tell a sender of a failure, so the only answer to a failure is to stop reading. A story
// that is over its rate has a backlog of its own, so that only its senders wait.
//
// A RELP session comes by the TCP or the TLS port. Its messages take the same way, and
// each is answered when the writer has made it durable.
//
// This package is implementation and may change.
package syslog

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/sink"
	"github.com/tidemark-log/tidemark/runtime/ration"
)

const (
	// holdTime is how long the story of a host that has fallen silent stays acquired.
	holdTime = time.Minute
	// trustTime spares the catalog a reading for each story of each round, which would cost as much as the appends.
	trustTime       = 10 * time.Second
	warningInterval = time.Minute
)

// Ports are where a Server listens. Any may be nil.
type Ports struct {
	TCP, TLS *net.TCPListener
	UDP      *net.UDPConn
}

// Options configure a Server.
type Options struct {
	Ports Ports
	// TLS is needed for the port of that name.
	TLS *tls.Config
	// Allow, unless empty, has the only networks that may send.
	Allow []netip.Prefix
	// MaxConnections is for each port. Further senders wait in its backlog.
	MaxConnections int
	// Descriptors bound the connections further, unless nil.
	Descriptors *ration.Descriptors

	// Client should never give up on a call: an append that is begun again may be stored twice.
	Client    *client.Client
	Chronicle string
	Story     Template
	// MaxStories is how many the chronicle may have before new names go to [Overflow].
	MaxStories int
	// Zone applies to times that name no zone.
	Zone *time.Location

	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Server is a running syslog input.
type Server struct {
	Options
	metrics *metrics
	queue   *queue
	roster  roster
	sink    *sink.Sink
	// Senders must not be able to fill the log.
	warnings struct{ full, port, dropped, store, overflow, foreign, rate rate.Sometimes }
	unsaved  atomic.Int64 // It counts the events that are read, and neither durable nor dropped.

	ports, connections *stage
	writing            context.Context // It ends when a stop has waited long enough.
	giveUp             context.CancelFunc
	backlogs           sync.WaitGroup // It has a goroutine for each backlog.
	written            chan struct{}  // It is closed when the writer has ended.
}

// Start serves the ports, which it closes when it stops.
func Start(o Options) *Server {
	s := &Server{Options: o, queue: newQueue(), ports: newStage(), connections: newStage(), written: make(chan struct{})}
	s.metrics = newMetrics(o.Metrics, &s.unsaved, o.Ports.UDP)
	s.sink = sink.New(o.Client, sink.Options{Linger: holdTime, MaxIdle: o.MaxStories + 1, Trust: trustTime})
	w := &s.warnings
	for _, warning := range []*rate.Sometimes{&w.full, &w.port, &w.dropped, &w.store, &w.overflow, &w.foreign, &w.rate} {
		warning.Interval = warningInterval
	}
	s.writing, s.giveUp = context.WithCancel(context.Background())
	go func() {
		defer close(s.written)
		s.write(s.writing)
		s.backlogs.Wait()
	}()
	if o.Ports.TCP != nil {
		s.ports.Go(func() { s.accept(o.Ports.TCP, nil, s.metrics.tcp) })
	}
	if o.Ports.TLS != nil {
		// A plain sender never reads. With a ticket unread its close would be a reset, which discards its last messages.
		secure := o.TLS.Clone()
		secure.SessionTicketsDisabled = true
		s.ports.Go(func() { s.accept(o.Ports.TLS, secure, s.metrics.tls) })
	}
	if o.Ports.UDP != nil {
		s.ports.Go(func() { s.readDatagrams(o.Ports.UDP) })
	}
	return s
}

// Stop reads what senders have on its way, and returns when all is durable. If
// ctx ends first, it says how much is lost.
func (s *Server) Stop(ctx context.Context) error {
	defer s.giveUp()
	defer context.AfterFunc(ctx, func() {
		s.giveUp()
		s.queue.close()
	})()
	s.ports.stop(portLinger) // The ports close first, or senders that are told to leave would come straight back.
	s.connections.stop(connectionLinger)
	s.queue.close()
	<-s.written
	if n := s.unsaved.Load(); n > 0 {
		return fmt.Errorf("syslog messages that were received may be lost, at least %d, since the cluster did not take them in time", n)
	}
	return nil
}

// admits counts the peers that it refuses.
func (s *Server) admits(peer netip.Addr) bool {
	allowed := len(s.Allow) == 0 || slices.ContainsFunc(s.Allow, func(p netip.Prefix) bool { return p.Contains(peer) })
	if !allowed {
		s.metrics.badAddress.Inc()
		s.Log.Debug("syslog from an address outside syslog.allow", "peer", peer)
	}
	return allowed
}

// place returns the header and the event of a message that has just arrived. The event has no data yet.
func (s *Server) place(message []byte, peer string) (header, event) {
	arrival := time.Now()
	h := parseHeader(message, arrival, s.Zone)
	return h, event{story: s.Story.expand(h, peer), sent: h.time, arrival: arrival}
}

// enqueue waits for room for a stream's event, and returns false if the server has given up.
func (s *Server) enqueue(e event, received prometheus.Counter) bool {
	s.unsaved.Add(1)
	received.Inc()
	return s.queue.put(e)
}

// hostOf returns an address as people write it, and as a prefix can contain it.
func hostOf(peer netip.AddrPort) netip.Addr { return peer.Addr().Unmap().WithZone("") }
