package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/runtime/ration"
)

// These constants bound what a caller of the port can use. A token lifts the first two.
const (
	readTimeout  = 5 * time.Second
	writeTimeout = 20 * time.Second
	idleTimeout  = time.Minute
	maxHeader    = 32 << 10 // The longest pattern fits, even percent-encoded.
	maxConns     = 4096
	// maxMonitorConns is for a port without a gateway.
	maxMonitorConns = 256
)

// PortOptions say what a daemon's HTTP port serves.
type PortOptions struct {
	// Gateway may be nil.
	Gateway *Gateway
	// Monitor answers /metrics, /healthz and /readyz, and without a Gateway all else.
	Monitor http.Handler
	// TLS is nil for none.
	TLS *tls.Config
	// Descriptors bound the connections further. Nil does not.
	Descriptors *ration.Descriptors
	Log         *slog.Logger
}

var monitorPaths = []string{"/metrics", "/healthz", "/readyz"}

// Serve answers on the port, in HTTP/1 and HTTP/2, until stop has closed it. Close the Gateway first.
func Serve(port net.Listener, o PortOptions) (stop func()) {
	server := &http.Server{
		Handler:     http.HandlerFunc(o.route),
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, MaxHeaderBytes: maxHeader,
		ErrorLog:    slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug), // Strangers must not fill the log.
		ConnContext: noteRefusal,
		Protocols:   new(http.Protocols), DisableGeneralOptionsHandler: true,
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	conns := maxMonitorConns
	if o.Gateway != nil {
		conns, server.IdleTimeout = maxConns, idleTimeout
	}
	port = o.Descriptors.Share(conns).Limit(port)
	if config := o.TLS.Clone(); config != nil {
		config.MinVersion, config.NextProtos = tls.VersionTLS13, []string{"h2", "http/1.1"}
		port = tls.NewListener(port, config)
	}
	go func() {
		if err := server.Serve(port); !errors.Is(err, http.ErrServerClosed) {
			o.Log.Error("the HTTP port has failed", "cause", err)
		}
	}()
	return func() {
		const patience = 250 * time.Millisecond // The last answers get this long to leave.
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // The listener has nothing to report.
		}
	}
}

// refusalKey has, in a request's context, why the port has no room for its connection.
type refusalKey struct{}

func noteRefusal(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, refusalKey{}, conn.(*ration.Conn).Refusal)
}

// route answers a probe even on a connection that there is no room for, or a flood would get the daemon restarted.
func (o PortOptions) route(w http.ResponseWriter, r *http.Request) {
	refusal, _ := r.Context().Value(refusalKey{}).(error)
	forGateway := o.Gateway != nil && !slices.Contains(monitorPaths, r.URL.Path)
	if forGateway && refusal == nil {
		o.Gateway.ServeHTTP(w, r)
		return
	}
	guard(w.Header())
	w.Header().Set("Connection", "close") // Otherwise a stranger could keep the connection by probing now and then.
	if forGateway {
		x := newExchange(w, r)
		x.fail(Errorf(http.StatusServiceUnavailable, "%w", refusal))
		x.finish()
		return
	}
	o.Monitor.ServeHTTP(w, r)
}
