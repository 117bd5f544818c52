package host

import (
	"fmt"

	"github.com/tidemark-log/tidemark/core/env"
)

// maxBacklog bounds the connections to one endpoint that await Accept.
const maxBacklog = 4096

// listener is an open endpoint.
type listener struct {
	process  *Process
	endpoint string
	backlog  chan link // It is sent to and closed under the Network's lock.
}

// Listen opens an endpoint, which every port of the Network then serves.
func (p *Process) Listen(endpoint string) (env.Listener, error) {
	if err := checkEndpoint(endpoint); err != nil {
		return nil, err
	}
	l := &listener{process: p, endpoint: endpoint, backlog: make(chan link, maxBacklog)}
	if err := p.network.listen(l); err != nil {
		return nil, err
	}
	p.listeners = append(p.listeners, l)
	return l, nil
}

func (l *listener) Addr() env.Addr {
	return env.Addr(l.process.network.options.Advertise + "/" + l.endpoint)
}

func (l *listener) Accept() env.Conn {
	// Only Stop closes the backlog, and then connect does not return.
	c, _ := l.process.connect(func() (link, error) {
		if accepted, ok := <-l.backlog; ok {
			return accepted, nil
		}
		return nil, ErrStopped
	})
	return c
}

func (n *Network) listen(l *listener) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.endpoints[l.endpoint] != nil || l.endpoint == regionsEndpoint {
		return fmt.Errorf("the endpoint %q is already open", l.endpoint)
	}
	n.endpoints[l.endpoint] = l
	return nil
}

func (n *Network) unlisten(l *listener) {
	n.mu.Lock()
	delete(n.endpoints, l.endpoint)
	close(l.backlog)
	n.mu.Unlock()
	for waiting := range l.backlog {
		waiting.close()
	}
}

func (n *Network) listening(endpoint string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.endpoints[endpoint] != nil
}

// offer queues a link for the endpoint's next Accept.
func (n *Network) offer(endpoint string, incoming link) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.endpoints[endpoint]
	if l == nil {
		return noEndpoint(endpoint)
	}
	select {
	case l.backlog <- incoming:
		return nil
	default:
		return fmt.Errorf("%q has %d connections waiting to be accepted", endpoint, maxBacklog)
	}
}

func noEndpoint(endpoint string) error { return fmt.Errorf("no %q is running there yet", endpoint) }
