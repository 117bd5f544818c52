package catalog

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
)

// peerPort is where the other members call, always over mutual TLS. It is ours and not etcd's,
// so that it can be open before etcd starts. A joining member must know its port, and the
// first member of a catalog must know that no other catalog expects a member there.
type peerPort struct {
	addr    string // The other members dial this address.
	tls     transport.TLSInfo
	server  *http.Server
	handler atomic.Pointer[http.Handler]
	called  chan struct{}
	serving sync.WaitGroup
}

func openPeerPort(dir string, p Peers) (_ *peerPort, err error) {
	port := &peerPort{tls: p.TLS.info(), called: make(chan struct{}, 1)}
	if p.TLS == (TLSFiles{}) {
		port.tls, err = deriveTLS(dir, p.Secret)
		if err != nil {
			return nil, err
		}
	}
	// A host with several addresses need not call from the address in its certificate.
	port.tls.ClientCertAuth, port.tls.SkipClientSANVerify = true, true
	listener, err := listenForPeers(p.Listen, &port.tls, p.Descriptors.Lobby())
	if err != nil {
		return nil, &PortError{p.Listen, err}
	}
	_, number, _ := net.SplitHostPort(listener.Addr().String())
	port.addr = net.JoinHostPort(p.Host, number)
	port.server = &http.Server{Handler: port, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	port.serving.Go(func() { _ = port.server.Serve(listener) }) // This ends when the port is closed.
	return port, nil
}

// PortError is a failure to open the peer port.
type PortError struct {
	Addr string
	Err  error
}

func (e *PortError) Error() string { return fmt.Sprintf("the peer port %s: %v", e.Addr, e.Err) }
func (e *PortError) Unwrap() error { return e.Err }

func (p *peerPort) serve(h http.Handler) { p.handler.Store(&h) }

func (p *peerPort) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h := p.handler.Load(); h != nil {
		(*h).ServeHTTP(w, r)
		return
	}
	select {
	case p.called <- struct{}{}:
	default:
	}
	http.Error(w, "the member is starting", http.StatusServiceUnavailable)
}

// isCalled waits a moment for a call. Members try ten times a second to reach
// a member that they miss.
func (p *peerPort) isCalled() bool {
	select {
	case <-p.called:
		return true
	case <-time.After(electionTimeout):
		return false
	}
}

// reaches reports whether a member that has started answers at addr.
func (p *peerPort) reaches(addr string) bool {
	caller, err := transport.NewTransport(p.tls, electionTimeout)
	if err != nil {
		return false
	}
	caller.DisableKeepAlives, caller.Proxy = true, nil
	client := http.Client{Transport: caller, Timeout: electionTimeout}
	reply, err := client.Get(peerURL(addr).String() + rafthttp.ProbingPrefix)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}

func (p *peerPort) close() {
	_ = p.server.Close() // Its listener has nothing to report.
	p.serving.Wait()
}
