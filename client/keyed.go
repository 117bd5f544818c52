package client

import (
	"context"
	"time"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/session"
)

// AppendKeyed is AppendAtAsync for an event that has an identity of its own. Appends that agree in time,
// source, index and data are one event, whichever client makes them. Among themselves, such events of one
// time replay in the order of source and then index. The highest bit of source is ignored.
// Only [Ack.Wait] reports the outcome.
func (s *Story) AppendKeyed(ctx context.Context, t time.Time, source uint64, index uint32, data []byte) (Ack, error) {
	at, err := eventTime(t)
	if err != nil {
		return Ack{}, err
	}
	key := event.Key{Time: at, Client: event.LoadClient(0) | source, Index: index} // No writer is given the id of a load.
	return s.ack(get(ctx, s.client, func() (session.Ack, error) { return s.writer.AppendKeyed(key, data) }))
}
