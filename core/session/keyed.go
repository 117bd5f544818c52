package session

import (
	"math"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
)

// AppendKeyed starts the append of an event that has its key already, from another
// archive. Only Wait reports its outcome.
func (w *Writer) AppendKeyed(key event.Key, payload []byte) (Ack, error) {
	if key.Time > math.MaxInt64 { // which would have a keeper refuse the whole batch
		return Ack{}, errs.New(errs.InvalidArgument, "the event's time is beyond 2262")
	}
	if err := w.noteLoad(key); err != nil {
		return Ack{}, err
	}
	if err := w.admit(payload); err != nil {
		return Ack{}, err
	}
	return w.add(key, payload, false), nil
}
