package host

import (
	"sync"

	"github.com/tidemark-log/tidemark/core/env"
)

// Bodies of about a page's size can be given back. A program with a small heap that is
// handed fresh memory for each spends more on the collector than on the events.
const minRecycledBytes, maxRecycledBytes = 64 << 10, 1 << 20

// recycler has the memory for a Network's incoming frames. The zero value is ready.
type recycler struct{ bodies sync.Pool }

// Recycle takes back the body of a frame that came from another Network, and of
// which nobody keeps any part.
func (n *Network) Recycle(body []byte) {
	if cap(body) >= minRecycledBytes && cap(body) <= maxRecycledBytes {
		n.recycler.bodies.Put(&body)
	}
}

// newFrame returns a frame with these lengths, and any bytes in it.
func (r *recycler) newFrame(head, body int) env.Frame {
	if body < minRecycledBytes || body > maxRecycledBytes {
		buf := make([]byte, head+body)
		return env.Frame{Head: buf[:head:head], Body: buf[head:]}
	}
	if old, ok := r.bodies.Get().(*[]byte); ok && cap(*old) >= body {
		return env.Frame{Head: make([]byte, head), Body: (*old)[:body]}
	}
	const spanBytes = 8 << 10 // The runtime would round a buffer up to this anyway.
	return env.Frame{Head: make([]byte, head), Body: make([]byte, body, (body+spanBytes-1)&^(spanBytes-1))}
}
