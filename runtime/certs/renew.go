package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// lookInterval is how long a certificate is used before its files are read again.
const lookInterval = time.Second

// Renewing returns a member whose new connections use the certificate that its files have by then.
// A certificate that does not come from the CA as it was loaded, or lacks one of the hosts, is logged and not used.
func (m Member) Renewing(hosts []string, log *slog.Logger) Member {
	r := &renewer{member: m, roots: m.Client.RootCAs, hosts: hosts, log: log, looked: time.Now()}
	r.current.Store(&m.Server.Certificates[0])
	m.Server, m.Client = m.Server.Clone(), m.Client.Clone()
	// With a certificate of its own, a server would not ask for one unless the client named a host.
	m.Server.Certificates, m.Client.Certificates = nil, nil
	m.Server.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return r.certificate(), nil }
	m.Client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return r.certificate(), nil }
	return m
}

type renewer struct {
	member  Member
	roots   *x509.CertPool
	hosts   []string
	log     *slog.Logger
	current atomic.Pointer[tls.Certificate]

	looking   sync.Mutex
	looked    time.Time
	complaint string // This is the last complaint that was logged.
}

// certificate does not wait for another handshake's look at the files, whose disk may hang.
func (r *renewer) certificate() *tls.Certificate {
	if r.looking.TryLock() {
		defer r.looking.Unlock()
		if time.Since(r.looked) >= lookInterval {
			r.look()
			r.looked = time.Now()
		}
	}
	return r.current.Load()
}

func (r *renewer) look() {
	pair, err := readPair(r.member.CertFile, r.member.KeyFile)
	if err == nil && pair.Leaf.Equal(r.current.Load().Leaf) {
		r.complaint = ""
		return
	}
	if err == nil {
		err = r.check(pair)
	}
	switch {
	case err == nil:
		r.current.Store(&pair)
		r.log.Info("using a renewed certificate", "file", r.member.CertFile, "expires", stamp(pair.Leaf.NotAfter))
	case err.Error() != r.complaint:
		r.complaint = err.Error()
		r.log.Warn("going on with the earlier certificate; "+remedy+", and a new CA needs a restart", "cause", err)
	}
}

func (r *renewer) check(pair tls.Certificate) error {
	if err := verify(pair, r.roots); err != nil {
		return fmt.Errorf("%s %w", r.member.CertFile, err)
	}
	for _, host := range r.hosts {
		if pair.Leaf.VerifyHostname(host) != nil {
			return fmt.Errorf("%s is not for %s", r.member.CertFile, host)
		}
	}
	return nil
}
