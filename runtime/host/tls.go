package host

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// Reasons for which a Dial fails however often it is tried.
var (
	ErrToken       error = &refusal{env.ErrDenied.Error(), env.ErrDenied}
	ErrNeedsTLS    error = &refusal{"the port takes only TLS", env.ErrProtocol}
	ErrNoTLS       error = &refusal{"the port does not use TLS", env.ErrProtocol}
	ErrCleartext   error = &refusal{"the address is not loopback, and the connection would not be encrypted", env.ErrDenied}
	ErrUnproved    error = &refusal{"the port may be another user's, and has not proved that it is the server", env.ErrDenied}
	ErrCertificate error = &refusal{"the server's certificate is not accepted", env.ErrDenied}
)

// refusal is one of the errors that the core does not retry, in other words.
type refusal struct {
	text string
	kind error
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.kind }

// harden returns a copy of a configuration, which may be nil, that takes only TLS 1.3.
func harden(config *tls.Config) *tls.Config {
	config = config.Clone()
	if config != nil {
		config.MinVersion = tls.VersionTLS13
		config.SessionTicketsDisabled = true      // Connections are few and long.
		config.DynamicRecordSizingDisabled = true // Half a frame is of no use to the reader.
	}
	return config
}

// secureDialled starts TLS on a stream that we dialled, or checks that it may go without.
func (n *Network) secureDialled(s *stream, hostPort string) error {
	if s.local() {
		return nil
	}
	if n.options.ClientTLS == nil {
		if peer, ok := s.socket.RemoteAddr().(*net.TCPAddr); ok && !peer.IP.IsLoopback() && !n.options.Insecure {
			return ErrCleartext
		}
		return nil
	}
	config := n.options.ClientTLS.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(hostPort)
	}
	return explainTLS(s.startTLS(tls.Client(s.socket, config)))
}

// secureAccepted starts TLS on a stream that we accepted, if the port has it.
func (n *Network) secureAccepted(s *stream) error {
	const handshakeRecord = 22 // Every TLS client begins with this byte.
	if n.options.ServerTLS == nil || s.local() {
		return nil
	}
	first, err := readByte(s.socket)
	if err != nil {
		return err
	}
	if first != handshakeRecord {
		return refuse(s.socket, append(greeting(), byte(needsTLS)), ErrNeedsTLS)
	}
	// Without a limit, a stranger could have us keep a hello of 64 KiB.
	socket := &replayed{s.socket, io.MultiReader(strings.NewReader(string(first)), io.LimitReader(s.socket, maxStrangerBytes))}
	err = s.startTLS(tls.Server(socket, n.options.ServerTLS))
	socket.from = s.socket
	return err
}

// replayed is a socket whose first byte has been put back.
type replayed struct {
	net.Conn
	from io.Reader
}

func (r *replayed) Read(p []byte) (int, error) { return r.from.Read(p) }

func (s *stream) startTLS(conn *tls.Conn) (err error) {
	if err := conn.Handshake(); err != nil {
		return err
	}
	state := conn.ConnectionState()
	s.conn = conn
	s.session, err = state.ExportKeyingMaterial("EXPORTER-Channel-Binding", nil, sha256.Size) // RFC 9266
	return err
}

// explainTLS tells the lasting failures of a client's handshake from the failures that may pass.
func explainTLS(err error) error {
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %s", ErrCertificate, explainCertificate(bad.Err))
	}
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		if strings.HasPrefix(magic, string(record.RecordHeader[:])) {
			return ErrNoTLS
		}
		return notTidemark(record.RecordHeader[:])
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return fmt.Errorf("%w: %w", env.ErrProtocol, alert.Err)
	}
	return err
}

func explainCertificate(err error) string {
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return "it comes from another CA"
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		hosts := append([]string{}, wrong.Certificate.DNSNames...)
		for _, ip := range wrong.Certificate.IPAddresses {
			hosts = append(hosts, ip.String())
		}
		return fmt.Sprintf("it is for %q, and not for %s", hosts, wrong.Host)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		if from := invalid.Cert.NotBefore; time.Now().Before(from) {
			return "it is not valid until " + from.UTC().Format(time.RFC3339) + ", so a clock is wrong"
		}
		return "it expired at " + invalid.Cert.NotAfter.UTC().Format(time.RFC3339)
	}
	return err.Error()
}
