package rpc

import "github.com/tidemark-log/tidemark/core/env"

// outbox lets any task send without blocking. Frames leave in order, as many
// at a time as have gathered. Its users bound how many there can be.
type outbox struct {
	changed env.Cond
	frames  []env.Frame
	unsent  int // the bytes of frames, and of those that are being sent
	closed  bool

	conn env.Conn // nil until drain begins
	sent func(frames int)
}

func (o *outbox) put(f env.Frame) {
	switch {
	case o.closed:
	case o.unsent == 0 && o.conn != nil && o.conn.Offer(f): // which spares a lone call two changes of task
		o.sent(1)
	default:
		o.frames = append(o.frames, f)
		o.unsent += len(f.Head) + len(f.Body)
		o.changed.Broadcast()
	}
}

func (o *outbox) close() {
	o.closed, o.frames = true, nil
	o.changed.Broadcast()
}

// drain sends frames until the outbox is closed or the connection fails, and
// tells sent of each success.
func (o *outbox) drain(conn env.Conn, sent func(frames int)) error {
	var sending []env.Frame
	for o.conn, o.sent = conn, sent; !o.closed; {
		if len(o.frames) == 0 {
			o.changed.Wait()
			continue
		}
		sending, o.frames = o.frames, sending[:0]
		if err := conn.Send(sending...); err != nil {
			return err
		}
		for _, f := range sending {
			o.unsent -= len(f.Head) + len(f.Body)
		}
		sent(len(sending))
		clear(sending)
	}
	return nil
}
