package syslog

import (
	"bytes"
	"cmp"
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// continuationPause is the longest pause within one message. A line that comes later gets its own time.
const continuationPause = 5 * time.Second

// A placer says where each line of a stream goes. A sender that does not count octets
// still sends messages with line breaks, such as tracebacks, whose later lines have no header.
type placer struct {
	header header // It is that of the last message.
	event  event
	open   bool      // The last message had a header, and nothing has shown that it is over.
	queued time.Time // The last line was queued at this time, so a wait for the queue is no pause.
}

// continues reports whether a line belongs to the last message. After a message
// with a priority, it takes more than a time to begin the next without one.
func (p *placer) continues(line header) bool {
	begins := line.hasPriority || line.hasStamp && (line.hasTag || !p.header.hasPriority)
	return p.open && !begins
}

func (p *placer) place(h header, e event) {
	switch {
	case !p.continues(h):
		p.header, p.event, p.open = h, e, h.hasPriority || h.hasStamp
	case e.arrival.Sub(p.queued) > continuationPause:
		p.event.sent, p.event.arrival = time.Time{}, e.arrival
	}
}

// readPlain reads a stream of RFC 6587. It reads no further while the queue is full, which pushes back on the sender.
func (s *Server) readPlain(r io.Reader, peer string, received prometheus.Counter) error {
	var p placer
	var begun bool
	var refusal error
	err := readFragments(r, func(f fragment) bool {
		if !begun && isForeign(f) {
			refusal = errForeign
			return false
		}
		begun = true
		if f.first { // Later fragments go where the first did.
			p.place(s.place(f.data, peer))
		}
		p.open = p.open && !f.closed
		if f.first && !f.last {
			s.metrics.split.Inc()
		}
		if f.cut {
			s.metrics.cut.Inc()
		}
		e := p.event
		e.data = bytes.Clone(f.data)
		queued := len(e.data) == 0 || s.enqueue(e, received)
		p.queued = time.Now()
		return queued
	})
	return cmp.Or(refusal, err)
}
