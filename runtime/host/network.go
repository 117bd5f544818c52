package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/test/bufconn"

	"github.com/tidemark-log/tidemark/core/env"
)

var errNetworkClosed = errors.New("the network has been closed")

// NetworkOptions configure a Network.
type NetworkOptions struct {
	// Token is shown to the peers that it dials, and asked of those that dial
	// it. With none, it admits nobody unless it is Insecure.
	Token string
	// Insecure admits peers whatever their token.
	Insecure bool
	// Dial opens a connection to another Network. Nil means TCP.
	Dial func(ctx context.Context, hostPort string) (net.Conn, error)
	// Log gets its messages. Nil discards them.
	Log *slog.Logger
}

// Network connects the Processes of one program to each other and to the
// world. It is safe for concurrent use.
type Network struct {
	options    NetworkOptions
	token      digest
	regions    *regions
	longFrames *semaphore.Weighted

	life      context.Context // ends with Close, and takes ports and streams with it
	end       context.CancelFunc
	serving   sync.WaitGroup
	localPort func() *bufconn.Listener

	mu        sync.Mutex
	endpoints map[string]*listener
}

// NewNetwork returns a Network that serves no port yet.
func NewNetwork(o NetworkOptions) *Network {
	o.Log = orDiscard(o.Log)
	if o.Dial == nil {
		o.Dial = dialTCP
	}
	n := &Network{options: o, token: sha256.Sum256([]byte(o.Token)), regions: newRegions(), endpoints: map[string]*listener{}}
	n.longFrames = semaphore.NewWeighted(longFramesBytes)
	n.life, n.end = context.WithCancel(context.Background())
	n.localPort = sync.OnceValue(func() *bufconn.Listener {
		const socketBytes = 256 << 10
		port := bufconn.Listen(socketBytes)
		n.Serve(port)
		return port
	})
	return n
}

func dialTCP(ctx context.Context, hostPort string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", hostPort)
}

// DialLocal connects to n in memory as if through a port, token check included.
// It suits another Network's Dial option, and ignores the address.
func (n *Network) DialLocal(ctx context.Context, _ string) (net.Conn, error) {
	return n.localPort().DialContext(ctx)
}

// Close closes the ports, and ends the connections to and from other Networks.
// Its own Processes can still reach each other. It may be repeated.
func (n *Network) Close() {
	n.mu.Lock()
	n.end()
	n.mu.Unlock()
	n.serving.Wait()
}

func (n *Network) dial(ctx context.Context, addr env.Addr) (link, error) {
	hostPort, endpoint := addr.Split()
	if err := checkEndpoint(endpoint); err != nil {
		return nil, err
	}
	if hostPort == "" {
		near, far := newPipe()
		return near, n.offer(endpoint, far)
	}
	if n.life.Err() != nil {
		return nil, errNetworkClosed
	}
	socket, err := n.options.Dial(ctx, hostPort)
	if err != nil {
		return nil, err
	}
	s := n.newStream(socket)
	if err := n.introduce(ctx, socket, endpoint); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// introduce sends the preface and waits for its answer.
func (n *Network) introduce(ctx context.Context, socket net.Conn, endpoint string) error {
	inTime := context.AfterFunc(ctx, func() { _ = socket.Close() })
	_, err := socket.Write(preface{token: n.token, endpoint: endpoint}.encode())
	if err == nil {
		err = readAnswer(socket, endpoint)
	}
	if !inTime() {
		return fmt.Errorf("connected, but got no answer: %w", ctx.Err())
	}
	return err
}
