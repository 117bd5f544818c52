package connection

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strconv"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// NetworkOptions returns a client's options for the network. What is empty or false comes from the environment.
func NetworkOptions(token, ca string, insecure bool) (n host.NetworkOptions, err error) {
	n = host.NetworkOptions{Token: token, Insecure: insecure}
	if text := os.Getenv("TIDEMARK_INSECURE"); text != "" && !insecure {
		n.Insecure, err = strconv.ParseBool(text)
		if err != nil {
			return n, errs.New(errs.InvalidArgument, "TIDEMARK_INSECURE is %q, and must be 1 or 0", text)
		}
	}
	if path := cmp.Or(ca, os.Getenv("TIDEMARK_CA")); path != "" {
		n.ClientTLS, err = trust(path)
		if err != nil {
			return n, err
		}
	}
	if n.Token == "" {
		n.Token, err = host.Token()
	}
	return n, err
}

func trust(path string) (*tls.Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, errs.New(errs.InvalidArgument, "cannot read the CA's certificate: %w; name the cluster's ca.pem", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, errs.New(errs.InvalidArgument, "%s has no certificate in PEM form; name the cluster's ca.pem", path)
	}
	return &tls.Config{RootCAs: roots}, nil
}
