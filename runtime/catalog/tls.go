package catalog

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
)

// TLSFiles are the paths of an authority to trust, and of a certificate to show
// with its key, all in PEM.
type TLSFiles struct{ CA, Cert, Key string }

func (f TLSFiles) info() transport.TLSInfo {
	return transport.TLSInfo{TrustedCAFile: f.CA, CertFile: f.Cert, KeyFile: f.Key, MinVersion: tls.VersionTLS12}
}

// These two are part of the protocol: members that differ in them cannot meet.
const (
	derivedName   = "catalog.tidemark.invalid"
	derivedRounds = 20_000 // A stranger is shown the public key, and could try guesses on it.
)

// deriveTLS makes a certificate that is its own authority, and the same for all
// who have the secret. That keeps other users of a machine from the peer port
// with nothing to set up. It goes into files since etcd takes no other form.
func deriveTLS(dir, secret string) (transport.TLSInfo, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(derivedName), derivedRounds, ed25519.SeedSize)
	if err != nil {
		return transport.TLSInfo{}, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: derivedName}, DNSNames: []string{derivedName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true,
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return transport.TLSInfo{}, err
	}
	certFile, keyFile := filepath.Join(dir, peerCertName), filepath.Join(dir, peerKeyName)
	info := TLSFiles{CA: certFile, Cert: certFile, Key: keyFile}.info()
	info.ServerName = derivedName
	return info, errors.Join(writePEM(certFile, "CERTIFICATE", cert), writePEM(keyFile, "PRIVATE KEY", private))
}

func writePEM(path, kind string, der []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
