// Package testetcd is an etcd that stands for one which somebody else runs.
package testetcd

import (
	"net/url"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/tidemark-log/tidemark/runtime/certs"
)

// Start returns the URL of a new etcd on loopback, and the files that its clients need.
func Start(t *testing.T) (string, certs.Member) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	check(certs.Generate(dir, nil))
	files, err := certs.Load(dir)
	check(err)

	c := embed.NewConfig()
	c.Dir, c.ZapLoggerBuilder = t.TempDir(), embed.NewZapLoggerBuilder(zap.NewNop())
	c.TickMs, c.ElectionMs, c.EnableGRPCGateway = 10, 50, false
	c.ListenPeerUrls, c.AdvertisePeerUrls = nil, []url.URL{{Scheme: "unix", Path: "/dev/null/etcd"}}
	c.InitialCluster = c.InitialClusterFromName(c.Name)
	c.ListenClientUrls = []url.URL{{Scheme: "https", Host: "127.0.0.1:0"}}
	c.AdvertiseClientUrls = c.ListenClientUrls
	c.ClientTLSInfo = transport.TLSInfo{TrustedCAFile: files.CAFile, CertFile: files.CertFile, KeyFile: files.KeyFile, ClientCertAuth: true}
	etcd, err := embed.StartEtcd(c)
	check(err)
	t.Cleanup(etcd.Close)
	<-etcd.Server.ReadyNotify()
	return "https://" + etcd.Clients[0].Addr().String(), files
}
