package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// heartbeat is the longest that a stream of changes stays silent, so that a reader can tell a dead link from a quiet one.
const heartbeat = 5 * time.Second

// A cursor may be too long for a URL, so it can be the body too.
const getChangesRoute, postChangesRoute = "GET /v1/chronicles/{chronicle}/changes", "POST /v1/chronicles/{chronicle}/changes"

type changesRequest struct {
	selection lines.Selection
	query     client.Query
	options   client.ChangeOptions
}

func (q *changesRequest) parse(r *http.Request) (err error) {
	var stories []string
	var cursor, tz string
	known := append(q.selection.Parameters(), lines.Parameter{Name: "story", Value: &stories}, lines.Parameter{Name: "tz", Value: &tz})
	if r.Method != http.MethodPost {
		known = append(known, lines.Parameter{Name: "cursor", Value: &cursor})
	}
	q.selection.Given, err = ParseQuery(r, known...)
	if err != nil {
		return err
	}
	if r.Method == http.MethodPost {
		body, err := io.ReadAll(io.LimitReader(r.Body, 2*client.MaxCursorBytes)) // What is cut short is no cursor.
		if err != nil {
			return err
		}
		cursor = string(body)
	}
	zone, err := lines.ParseZone(tz)
	if err == nil {
		q.query, err = q.selection.Query(scopeOf(r)[0], stories, time.Now(), zone)
	}
	if err != nil {
		return badValue(r, err)
	}
	q.options = q.selection.Changes(client.Cursor(cursor))
	return nil
}

func (g *Gateway) changes(w http.ResponseWriter, r *http.Request, c *Caller) error {
	var q changesRequest
	if err := q.parse(r); err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentTypes["json"])
	if r.Method == http.MethodHead {
		return nil
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	if q.options.Follow { // A follow has no end to wait for.
		defer context.AfterFunc(g.open, func() { cancel(errStopping) })()
	}
	// A batch's list of events takes about as much again as their bytes.
	q.query.ReuseData, q.query.Reserve = true, func(ctx context.Context, bytes int) error { return RoomOf(w).Reserve(ctx, 2*bytes) }
	s := &changeStream{w: w, last: batchJSON{Cursor: q.options.After, stateJSON: stateJSON{State: client.Partial.String(), Reasons: []string{"the cluster has yet to answer"}}}}
	s.events, _ = lines.NewWriter(w, q.selection.Output(ctx, c.Client, q.query.Chronicle, lines.Output{Format: "json"}))
	s.timer = time.AfterFunc(time.Hour, s.beat)
	s.timer.Reset(heartbeat)
	defer s.stop()
	for batch, err := range c.Client.Changes(ctx, q.query, q.options) {
		if err != nil {
			return s.close(err)
		}
		g.metrics.replayed.Add(float64(len(batch.Events)))
		if err := s.send(batch); err != nil {
			return err
		}
	}
	return s.close(nil)
}

// batchJSON is the line that ends a batch.
type batchJSON struct {
	Cursor client.Cursor `json:"cursor"`
	stateJSON
	Lost    bool `json:"lost,omitempty"`
	Current bool `json:"current,omitempty"`
}

// changeStream is batches on their way to a caller.
type changeStream struct {
	w      http.ResponseWriter
	events *lines.Writer
	timer  *time.Timer

	mu             sync.Mutex // is held for each write
	last           batchJSON
	begun, stopped bool
}

func (s *changeStream) send(batch client.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begin()
	for _, e := range batch.Events {
		if err := s.events.Write(e); err != nil {
			return err
		}
	}
	s.last = batchJSON{batch.Cursor, stateJSON{State: batch.State.String(), Reasons: append([]string{}, batch.Reasons...)}, batch.Lost, batch.Current}
	return cmp.Or(s.events.Flush(), s.writeLine(s.last))
}

func (s *changeStream) begin() {
	if !s.begun {
		s.begun = true
		s.w.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx would delay a follower's events.
	}
}

func (s *changeStream) writeLine(value any) error {
	s.timer.Reset(heartbeat)
	line, err := lines.MarshalJSON(value)
	if err == nil {
		_, err = s.w.Write(line)
	}
	return cmp.Or(err, http.NewResponseController(s.w).Flush())
}

// beat repeats the cursor while a search finds nothing, or the cluster is slow to answer.
func (s *changeStream) beat() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopped {
		s.begin()
		s.last.Current, s.last.Lost = false, false
		_ = s.writeLine(s.last) // If the caller has left, the request's context ends.
	}
}

// close returns an error that can still be a status, and otherwise writes the closing line.
func (s *changeStream) close(cause error) error {
	s.stop()
	if !s.begun {
		return cause
	}
	closing := s.last.stateJSON
	if cause != nil {
		closing.Code = codeOf(cause)
	}
	if cause != nil && !errors.Is(cause, client.ErrPartial) {
		closing.State, closing.Reasons = "failed", []string{cause.Error()}
	}
	return s.writeLine(closing)
}

func (s *changeStream) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	s.timer.Stop()
}
