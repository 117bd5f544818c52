package loki

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/logql"
)

const (
	// writePatience is how long a reader may take nothing. Pings keep a proxy from closing a quiet connection.
	writePatience, pingInterval = time.Minute, 20 * time.Second
	// maxReasonBytes is what the closing frame of a WebSocket has room for.
	maxReasonBytes = 123
)

type tailJSON struct {
	Flags   []string      `json:"encodingFlags,omitempty"`
	Streams []*streamJSON `json:"streams"`
}

// tail drops no line for a reader who is slow. It waits for lines that are delayed. If some are lost, it closes with the reason, since its messages cannot say so.
func tail(w http.ResponseWriter, r *http.Request, c *gateway.Caller) error {
	q, err := newRequest(w, r, c)
	if err != nil {
		return err
	}
	parsed := q.query(true)
	window := logql.Following{Start: q.time("start", q.now.Add(-time.Hour)), Limit: q.limit("limit", defaultLines)}
	switch {
	case q.err != nil:
		return q.err
	case parsed.IsMetric():
		return gateway.Errorf(http.StatusBadRequest, "only a query for lines can be followed, and not a metric query")
	case !websocket.IsWebSocketUpgrade(r):
		return gateway.Errorf(http.StatusBadRequest, "tail is a WebSocket; to follow over plain HTTP, use /v1/chronicles/CHRONICLE/changes?follow=1")
	}
	// The gateway has checked the origin, in a way that allows for a proxy.
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return nil // The upgrader has answered.
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() { // Reading answers pings, and shows when the reader has left.
		defer cancel()
		for err := error(nil); err == nil; {
			_, _, err = conn.NextReader()
		}
	}()
	pinged := time.Now()
	err = logql.Cluster{Client: c.Client}.Follow(ctx, q.engine, parsed, window, func(news logql.News) error {
		gateway.RoomOf(w).GiveBack()                             // It has no more use for what its first lines took.
		_ = conn.SetWriteDeadline(time.Now().Add(writePatience)) // That never fails.
		switch {
		case news.Loss != nil:
			return news.Loss
		case len(news.Lines) > 0:
			return conn.WriteJSON(tailJSON{q.flags(), q.streamsOf(news.Lines)})
		case time.Since(pinged) > pingInterval:
			pinged = time.Now()
			return conn.WriteMessage(websocket.PingMessage, nil)
		default:
			return nil
		}
	})
	reason := strings.ToValidUTF8(err.Error()[:min(len(err.Error()), maxReasonBytes)], "")
	_ = conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseInternalServerErr, reason), time.Now().Add(time.Second)) // The reader may have left.
	return nil
}
