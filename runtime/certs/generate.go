package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	year       = 365 * 24 * time.Hour
	caLife     = 10 * year
	memberLife = 2 * year
	// clockSlack lets a host whose clock is behind use a new certificate.
	clockSlack = 24 * time.Hour
)

var (
	memberUses = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	loopback   = []string{"localhost", "127.0.0.1", "::1"}
	hostName   = regexp.MustCompile(`^(\*\.)?[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_][a-z0-9_-]{0,62})*$`)
)

// Generate writes a member's certificate for hosts, which are names or IP
// addresses, and for loopback. It makes the directory and the CA if they are
// absent. Otherwise it keeps the CA, the keys and the earlier hosts, so a
// cluster can take the new certificate one member at a time.
func Generate(dir string, hosts []string) error {
	member := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "Tidemark member"},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: memberUses,
		NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().Add(memberLife),
	}
	certFile, keyFile := filepath.Join(dir, CertName), filepath.Join(dir, KeyName)
	earlier, err := earlierHosts(certFile)
	if err != nil {
		return err
	}
	if err := addHosts(member, slices.Concat(earlier, hosts, loopback)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	ca, err := ensureCA(filepath.Join(dir, CAName), filepath.Join(dir, CAKeyName))
	if err != nil {
		return err
	}
	if member.NotAfter.After(ca.Leaf.NotAfter) {
		member.NotAfter = ca.Leaf.NotAfter
	}
	key, err := ensureKey(keyFile)
	if err != nil {
		return err
	}
	return issue(certFile, member, key, ca)
}

func earlierHosts(certFile string) ([]string, error) {
	cert, err := readPEM(certFile, x509.ParseCertificate)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return hostsOf(cert), nil
}

func addHosts(cert *x509.Certificate, hosts []string) error {
	for _, host := range hosts {
		name := strings.ToLower(host)
		ip, notIP := netip.ParseAddr(host)
		if notIP == nil {
			name = ip.Unmap().WithZone("").String()
		}
		switch {
		case slices.Contains(hostsOf(cert), name):
		case notIP == nil && ip.IsUnspecified():
			return fmt.Errorf("%s is no host's address; give those that members advertise", host)
		case notIP == nil:
			cert.IPAddresses = append(cert.IPAddresses, ip.AsSlice())
		case hostName.MatchString(name):
			cert.DNSNames = append(cert.DNSNames, name)
		default:
			return fmt.Errorf("%q is not a host name or an IP address; give one such as node1 or 10.0.0.1, without a port", host)
		}
	}
	return nil
}

// ensureCA never replaces a certificate, on which a cluster may depend.
func ensureCA(certFile, keyFile string) (tls.Certificate, error) {
	if _, err := os.Stat(certFile); errors.Is(err, fs.ErrNotExist) {
		if err := createCA(certFile, keyFile); err != nil {
			return tls.Certificate{}, err
		}
	}
	ca, err := readPair(certFile, keyFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%s is absent; work where the CA was made, or start a new one in another directory", keyFile)
	case err == nil && time.Now().After(ca.Leaf.NotAfter):
		err = fmt.Errorf("%s expired at %s; start a new CA in another directory", certFile, stamp(ca.Leaf.NotAfter))
	}
	return ca, err
}

func createCA(certFile, keyFile string) error {
	key, err := ensureKey(keyFile)
	if err != nil {
		return err
	}
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Tidemark CA " + rand.Text()[:8]}, // The random part tells the CAs of two clusters apart.
		IsCA:    true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().Add(caLife),
	}
	return issue(certFile, ca, key, tls.Certificate{Leaf: ca, PrivateKey: key})
}

func issue(path string, cert *x509.Certificate, key *ecdsa.PrivateKey, by tls.Certificate) error {
	der, err := x509.CreateCertificate(rand.Reader, cert, by.Leaf, key.Public(), by.PrivateKey)
	if err != nil {
		return err
	}
	return writePEM(path, &pem.Block{Type: "CERTIFICATE", Bytes: der}, 0o644)
}

func ensureKey(path string) (*ecdsa.PrivateKey, error) {
	key, err := readPEM(path, x509.ParseECPrivateKey)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, writePEM(path, &pem.Block{Type: "EC PRIVATE KEY", Bytes: der}, 0o600)
}
