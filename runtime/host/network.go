package host

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/tidemark-log/tidemark/runtime/ration"
)

var errNetworkClosed = errors.New("the network has been closed")

// NetworkOptions configure a Network.
type NetworkOptions struct {
	// Token is proved to the peers that it dials. Peers that dial it must prove
	// the same, or one minted from it. With none, it admits nobody unless it is Insecure.
	Token string
	// Insecure admits every peer as if it had the Token, and lets it dial beyond
	// loopback without TLS, and listeners that do not prove themselves.
	Insecure bool
	// ServerTLS secures its ports, and ClientTLS the connections that it dials. Nil is plain TCP.
	ServerTLS, ClientTLS *tls.Config
	// Advertise is the host:port at which other programs reach it, and goes into
	// its listeners' addresses and its regions. Dialling it stays in memory.
	Advertise string
	// Bulk carries regions between programs that both have a Bulk. Otherwise, and
	// when it fails, they go through the port, unless RequireBulk.
	Bulk        Bulk
	RequireBulk bool
	// Dial opens a connection to another Network. Nil means TCP.
	Dial func(ctx context.Context, hostPort string) (net.Conn, error)
	// Descriptors bound the connections to its ports. Nil is no bound.
	Descriptors *ration.Descriptors
	// Log gets its messages. Nil discards them.
	Log *slog.Logger
}

// Network connects the Processes of one program to each other and to the
// world. It is safe for concurrent use.
type Network struct {
	options                 NetworkOptions
	credential              credential
	longFrames, longReplies *semaphore.Weighted // for the frames of inbound streams, and of outbound ones

	recycler recycler
	lobby    *ration.Lobby
	// Peers that prove the cluster's own token, as members do, have a share apart from minted tokens.
	ownPeers, mintedPeers *ration.Share
	shortage              rate.Sometimes // It paces the messages about a shortage of descriptors.
	shares                shares
	// ownListener is a field so that a test can be another user.
	ownListener func(near, far *net.TCPAddr) bool

	regions *regions
	idle    pool
	detours detours

	life      context.Context // It ends with Close, and takes ports and streams with it.
	end       context.CancelFunc
	serving   sync.WaitGroup
	localPort func() localPort

	mu        sync.Mutex
	endpoints map[string]*listener
}

// NewNetwork returns a Network that serves no port yet.
func NewNetwork(o NetworkOptions) *Network {
	o.Log = orDiscard(o.Log)
	o.ServerTLS, o.ClientTLS = harden(o.ServerTLS), harden(o.ClientTLS)
	if o.Dial == nil {
		o.Dial = dialTCP
	}
	n := &Network{
		options: o, credential: credentialOf(o.Token), ownListener: ownListener,
		longFrames: semaphore.NewWeighted(longFramesBytes), longReplies: semaphore.NewWeighted(longFramesBytes),
		shares: shares{byBearer: map[uint64]*share{}},
		lobby:  o.Descriptors.Lobby(), ownPeers: o.Descriptors.Share(ration.Unbounded), mintedPeers: o.Descriptors.Share(ration.Unbounded),
		shortage: rate.Sometimes{Interval: time.Minute}, endpoints: map[string]*listener{},
		regions: &regions{bulk: encrypted{o.Bulk}, exposed: map[regionID]*exposure{}},
	}
	n.life, n.end = context.WithCancel(context.Background())
	n.localPort = sync.OnceValue(n.openLocalPort)
	return n
}

// Close closes the ports, and ends the connections to and from other Networks.
// Its own Processes can still reach each other. It may be repeated.
func (n *Network) Close() {
	n.mu.Lock()
	n.end()
	n.mu.Unlock()
	n.serving.Wait()
}
