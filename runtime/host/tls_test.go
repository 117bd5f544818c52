package host

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

func TestTLSFailuresAreExplainedAndFinal(t *testing.T) {
	member := newCerts(t)
	changed := func(change func(*tls.Config)) *tls.Config {
		config := member.Client.Clone()
		change(config)
		return config
	}
	years := func(n int) *tls.Config {
		return changed(func(c *tls.Config) { c.Time = func() time.Time { return time.Now().AddDate(n, 0, 0) } })
	}
	for name, tc := range map[string]struct {
		server, client *tls.Config
		want, final    error
		text           string
	}{
		"PlainClient": {member.Server, nil, ErrNeedsTLS, env.ErrProtocol, "takes only TLS"},
		"PlainServer": {nil, member.Client, ErrNoTLS, env.ErrProtocol, "does not use TLS"},
		"OtherCA":     {member.Server, newCerts(t).Client, ErrCertificate, env.ErrDenied, "another CA"},
		"Expired":     {member.Server, years(3), ErrCertificate, env.ErrDenied, "expired at " + member.Expires.Format(time.RFC3339)},
		"OtherHost": {
			member.Server, changed(func(c *tls.Config) { c.ServerName = "node9" }),
			ErrCertificate, env.ErrDenied, `for ["localhost" "127.0.0.1" "::1"], and not for node9`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, hostPort := advertised(t, NetworkOptions{Token: "secret", ServerTLS: tc.server})
			err := tryDial(t, newNetwork(t, NetworkOptions{Token: "secret", ClientTLS: tc.client}), hostPort+"/x")
			wantError(t, err, tc.want)
			wantError(t, err, tc.final)
			wantText(t, err, tc.text)
		})
	}
}

func TestOlderTLSIsRefused(t *testing.T) {
	member := newCerts(t)
	member.Server.MinVersion = tls.VersionTLS12
	_, hostPort := advertised(t, NetworkOptions{Token: "secret", ServerTLS: member.Server})
	old := &tls.Config{RootCAs: member.Client.RootCAs, ServerName: "localhost", MaxVersion: tls.VersionTLS12}
	wantText(t, tls.Client(dialRaw(t, hostPort), old).Handshake(), "protocol version")
}

func TestHTTPPortIsNotTidemarkToATLSClient(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	err := tryDial(t, newNetwork(t, NetworkOptions{ClientTLS: newCerts(t).Client}), env.Addr(web.Listener.Addr().String()+"/x"))
	wantError(t, err, env.ErrProtocol)
	wantText(t, err, "not Tidemark")
}

func TestDialLocalNeedsNoTLS(t *testing.T) {
	member := newCerts(t)
	server := newNetwork(t, NetworkOptions{Token: "secret", ServerTLS: member.Server})
	listen(t, server, echo)
	for _, config := range []*tls.Config{nil, member.Client} {
		must(t, tryDial(t, newNetwork(t, NetworkOptions{Token: "secret", ClientTLS: config, Dial: server.DialLocal}), "local/x"))
	}
}

// seemsRemote is a loopback socket that claims to lead to another host.
type seemsRemote struct{ net.Conn }

func (seemsRemote) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestNothingLeavesLoopbackInTheClearUnlessAllowed(t *testing.T) {
	member := newCerts(t)
	for name, tc := range map[string]struct {
		server *tls.Config
		client NetworkOptions
		want   error
	}{
		"Plain":    {nil, NetworkOptions{}, ErrCleartext},
		"Insecure": {nil, NetworkOptions{Insecure: true}, nil},
		"TLS":      {member.Server, NetworkOptions{ClientTLS: member.Client}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			server, hostPort := advertised(t, NetworkOptions{Token: "secret", ServerTLS: tc.server})
			listen(t, server, echo)
			var sent bytes.Buffer
			tc.client.Token = "secret"
			tc.client.Dial = func(ctx context.Context, hostPort string) (net.Conn, error) {
				socket, err := dialTCP(ctx, hostPort)
				return seemsRemote{recorded{socket, &sent}}, err
			}
			wantError(t, tryDial(t, newNetwork(t, tc.client), hostPort+"/x"), tc.want)
			if (sent.Len() == 0) != (tc.want != nil) {
				t.Errorf("%d bytes were sent", sent.Len())
			}
		})
	}
}
