package catalog

import (
	"crypto/rand"
	"net/url"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"

	"github.com/tidemark-log/tidemark/core/env"
)

const walSegmentBytes = 1 << 20

// Two segments are allocated ahead, of 64 MB each by default, and this variable
// is the only setting.
func init() { wal.SegmentSizeBytes = walSegmentBytes }

func etcdConfig(dir string, quota int64, logger *zap.Logger) *embed.Config {
	c := embed.NewConfig()
	c.Name, c.Dir = "tidemark", dir
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(logger)
	c.MaxTxnOps = env.MaxWrites

	// A member must have an address, and may dial its own to renew a lease. At
	// this one nobody can ever listen.
	c.ListenPeerUrls, c.ListenClientUrls, c.AdvertiseClientUrls = nil, nil, nil
	c.AdvertisePeerUrls = []url.URL{{Scheme: "unix", Path: "/dev/null/tidemark"}}
	c.InitialCluster = c.InitialClusterFromName(c.Name)

	// Every start waits for an election, which a lone member cannot lose.
	c.TickMs, c.ElectionMs = 10, 50

	// Nobody reads old revisions, and no follower needs old entries.
	c.AutoCompactionMode, c.AutoCompactionRetention = embed.CompactorModePeriodic, "10s"
	c.SnapshotCount, c.SnapshotCatchUpEntries = 1000, 10
	c.MaxWalFiles, c.MaxSnapFiles = 2, 2

	// At exactly the default quota etcd maps 10 GiB, more than some shared
	// machines allow. At any other it maps about the quota.
	c.QuotaBackendBytes = quota
	if quota == storage.DefaultQuotaBytes {
		c.QuotaBackendBytes--
	}
	return c
}

// A member that has not heard from the leader for between one and two
// electionTimeouts stands for election.
const (
	heartbeatInterval = 100 * time.Millisecond
	electionTimeout   = time.Second
)

// maxLearners is how many visors may be joining at once.
const maxLearners = 4

// share turns a lone member's configuration into that of one with peers. It
// still has no port of etcd's making: see peerPort.
func share(c *embed.Config, name string, port *peerPort) {
	c.Name, c.AdvertisePeerUrls, c.PeerTLSInfo = name, []url.URL{*peerURL(port.addr)}, port.tls
	c.InitialCluster = c.InitialClusterFromName(name)
	// Ids come from this and the address. A catalog that is begun where another
	// had a member must not be taken for the other.
	c.InitialClusterToken = rand.Text()

	c.TickMs, c.ElectionMs = uint(heartbeatInterval.Milliseconds()), uint(electionTimeout.Milliseconds())
	c.SnapshotCatchUpEntries = c.SnapshotCount // A short absence should not cost a copy of the database.

	// The check makes each change of members wait five seconds after the last. Ours
	// cannot cost a majority: we add only learners, promote only a learner that asks for
	// it, and remove only a member that the rest can do without.
	c.StrictReconfigCheck, c.MaxLearners = false, maxLearners
}
