// Package certs makes and loads the certificates of a cluster: a CA, and one
// certificate that all members share, as servers and as clients.
//
// This package is implementation and may change.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// The files of a directory. Clients need the first, and members all but the second.
const (
	CAName    = "ca.pem"
	CAKeyName = "ca-key.pem"
	CertName  = "member.pem"
	KeyName   = "member-key.pem"
)

// Member is what a member needs for TLS.
type Member struct {
	// Server asks for no client certificate, since clients have tokens. Client
	// trusts the CA alone, and shows the member's certificate if asked, as etcd does.
	Server, Client *tls.Config
	// The same as files, for etcd.
	CAFile, CertFile, KeyFile string
	// Hosts are the names and addresses that the certificate is for.
	Hosts   []string
	Expires time.Time

	leaf *x509.Certificate
}

const remedy = "'tidemark cluster certs' makes and renews certificates"

// Load reads a directory that Generate made, or one with the same names. It
// refuses a certificate that peers would.
func Load(dir string) (Member, error) {
	m := Member{CAFile: filepath.Join(dir, CAName), CertFile: filepath.Join(dir, CertName), KeyFile: filepath.Join(dir, KeyName)}
	roots, err := ReadRoots(m.CAFile)
	if err != nil {
		return Member{}, fmt.Errorf("%w; %s", err, remedy)
	}
	pair, err := readPair(m.CertFile, m.KeyFile)
	if err != nil {
		return Member{}, fmt.Errorf("%w; %s", err, remedy)
	}
	if err := verify(pair, roots); err != nil {
		return Member{}, fmt.Errorf("%s %w; %s", m.CertFile, err, remedy)
	}
	m.Hosts, m.Expires, m.leaf = hostsOf(pair.Leaf), pair.Leaf.NotAfter, pair.Leaf
	m.Server = &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}}
	m.Client = &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, RootCAs: roots}
	return m, nil
}

// Covers returns an error unless peers that dial host will accept the certificate.
func (m Member) Covers(host string) error {
	if m.leaf.VerifyHostname(host) != nil {
		return fmt.Errorf("%s is for %s, and not for %s; add that host with 'tidemark cluster certs'",
			m.CertFile, strings.Join(m.Hosts, ", "), host)
	}
	return nil
}

// ReadRoots reads the certificates of CAs from a PEM file.
func ReadRoots(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s has no certificate in PEM form", path)
	}
	return roots, nil
}

func readPair(certFile, keyFile string) (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil && !errors.As(err, new(*fs.PathError)) {
		err = fmt.Errorf("%s and %s are not a certificate and its key: %w", certFile, keyFile, err)
	}
	return pair, err
}

// verify returns errors that follow the name of the file.
func verify(pair tls.Certificate, roots *x509.CertPool) error {
	switch now := time.Now(); {
	case now.After(pair.Leaf.NotAfter):
		return fmt.Errorf("expired at %s", stamp(pair.Leaf.NotAfter))
	case now.Before(pair.Leaf.NotBefore):
		return fmt.Errorf("is not valid until %s, so a clock is wrong", stamp(pair.Leaf.NotBefore))
	}
	intermediates := x509.NewCertPool()
	for _, der := range pair.Certificate[1:] {
		if cert, err := x509.ParseCertificate(der); err == nil {
			intermediates.AddCert(cert)
		}
	}
	// Verify is content with any one of the uses that it is given.
	for _, use := range memberUses {
		_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, KeyUsages: []x509.ExtKeyUsage{use}})
		if errors.As(err, new(x509.UnknownAuthorityError)) {
			return fmt.Errorf("does not come from the CA in %s", CAName)
		} else if err != nil {
			return fmt.Errorf("is not good for both servers and clients: %w", err)
		}
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func hostsOf(cert *x509.Certificate) []string {
	hosts := append([]string{}, cert.DNSNames...)
	for _, ip := range cert.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return hosts
}
