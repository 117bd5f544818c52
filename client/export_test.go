package client

import (
	"context"
	"testing"
	"time"
)

// ChangesAround is Changes for a reader that does not follow. It calls between after the reader has listed the stories, and before its cut.
func (c *Client) ChangesAround(ctx context.Context, q Query, o ChangeOptions, between func()) (payloads []string, _ error) {
	reader, err := c.changes(ctx, q, o)
	if err == nil {
		err = c.do(ctx, reader.begin)
	}
	if err != nil {
		return nil, err
	}
	between()
	for {
		batch, err := get(ctx, c, reader.Next)
		for len(batch.Block.Records) > 0 {
			r, _ := batch.Block.Pop()
			payloads = append(payloads, string(r.Payload()))
		}
		if err != nil || batch.Current {
			return payloads, err
		}
	}
}

// ShortenHeartbeat is for a test that does not run in parallel.
func ShortenHeartbeat(t *testing.T) {
	usual := heartbeat
	heartbeat = 20 * time.Millisecond
	t.Cleanup(func() { heartbeat = usual })
}
