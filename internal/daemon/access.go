package daemon

import (
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/certs"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// access is what a daemon asks of its peers, and shows to them.
type access struct {
	token, tokenSource string // Both are empty with --insecure.
	tls                certs.Member
}

func (d *daemon) loadAccess() (err error) {
	if d.Insecure {
		return nil
	}
	if d.TLS != "" {
		d.access.tls, err = certs.Load(d.TLS)
		if err != nil {
			return fmt.Errorf("--tls: %w", err)
		}
		names := slices.DeleteFunc([]string{hostOf(d.ports.advertised), d.ports.peerHost}, func(name string) bool { return name == "" })
		for _, name := range names {
			if err := d.access.tls.Covers(name); err != nil {
				return fmt.Errorf("--tls: %w", err)
			}
		}
		d.access.tls = d.access.tls.Renewing(names, d.Log)
	}
	d.access.token, d.access.tokenSource, err = host.EnsureToken()
	return err
}

func (a access) String() string {
	switch {
	case a.token == "":
		return "no token needed"
	case a.tls.Server != nil:
		return "TLS, token in " + a.tokenSource
	default:
		return "token in " + a.tokenSource
	}
}

func (a access) files() catalog.TLSFiles {
	return catalog.TLSFiles{CA: a.tls.CAFile, Cert: a.tls.CertFile, Key: a.tls.KeyFile}
}

func (d *daemon) networkOptions() host.NetworkOptions {
	o := host.NetworkOptions{
		Token: d.access.token, Insecure: d.Insecure, ServerTLS: d.access.tls.Server, ClientTLS: d.access.tls.Client,
		Advertise: d.ports.advertised, Descriptors: d.descriptors, Log: d.Log,
	}
	if d.rdma != nil {
		o.Bulk, o.RequireBulk = d.rdma, d.Config.Transport == config.RDMA
	}
	return o
}
