package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// heartbeat is the longest that a stream of changes stays silent, so that a reader can tell a dead link from a quiet one.
var heartbeat = 5 * time.Second

// takesCursor is true of the routes whose body is a cursor, which may be too long for a URL. A POST to them is no upload.
func takesCursor(pattern string) bool {
	return strings.HasSuffix(pattern, "/changes") || strings.HasSuffix(pattern, "/count")
}

// cursorOf returns that in the body of a POST, or else the one that was given as a parameter.
func cursorOf(r *http.Request, parameter string) (client.Cursor, error) {
	if r.Method != http.MethodPost {
		return client.Cursor(parameter), nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, 2*client.MaxCursorBytes)) // What is cut short is no cursor.
	return client.Cursor(body), err
}

type changesRequest struct {
	selection lines.Selection
	query     client.Query
	options   client.ChangeOptions
}

func (q *changesRequest) parse(r *http.Request, except []string) (err error) {
	var stories []string
	var cursor, tz string
	known := append(q.selection.Parameters(except...), lines.Parameter{Name: "story", Value: &stories}, lines.Parameter{Name: "tz", Value: &tz})
	if r.Method != http.MethodPost {
		known = append(known, lines.Parameter{Name: "cursor", Value: &cursor})
	}
	q.selection.Given, err = ParseQuery(r, known...)
	if err != nil {
		return err
	}
	after, err := cursorOf(r, cursor)
	if err != nil {
		return err
	}
	zone, err := lines.ParseZone(tz)
	if err == nil {
		q.query, err = q.selection.Query(scopeOf(r)[0], stories, time.Now(), zone)
	}
	if err != nil {
		return badValue(r, err)
	}
	q.options = q.selection.Changes(after)
	return nil
}

// A Printer writes a line of JSON for each of a batch's events.
type Printer func(client.Batch) error

// ChangesWith returns a handler for a route like changes, whose events are printed in another way, without context or a choice of fields. Its path must end in /changes.
func (g *Gateway) ChangesWith(printerFor func(io.Writer, client.Query) (Printer, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request, c *Caller) error {
		return g.streamChanges(w, r, c, func(q changesRequest) (Printer, error) { return printerFor(w, q.query) },
			"after-context", "before-context", "context", "fields")
	}
}

func (g *Gateway) changes(w http.ResponseWriter, r *http.Request, c *Caller) error {
	return g.streamChanges(w, r, c, func(q changesRequest) (Printer, error) {
		events, err := lines.NewWriter(w, q.selection.Output(r.Context(), c.Client, q.query.Chronicle, lines.Output{Format: "json"}))
		return func(batch client.Batch) error {
			for _, e := range batch.Events {
				events.Label(e.Story, batch.Labels[e.Story])
				if err := events.Write(e); err != nil {
					return err
				}
			}
			return events.Flush()
		}, err
	})
}

func (g *Gateway) streamChanges(w http.ResponseWriter, r *http.Request, c *Caller, printerFor func(changesRequest) (Printer, error), except ...string) error {
	var q changesRequest
	if err := q.parse(r, except); err != nil {
		return err
	}
	printer, err := printerFor(q)
	if err != nil {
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
	s := &changeStream{w: w, print: printer, last: batchJSON{Cursor: q.options.After, stateJSON: stateJSON{State: client.Partial.String(), Reasons: []string{"the cluster has yet to answer"}}}}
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
	w     http.ResponseWriter
	print Printer
	timer *time.Timer

	mu             sync.Mutex // is held for each write
	last           batchJSON
	begun, stopped bool
}

func (s *changeStream) send(batch client.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begin()
	if err := s.print(batch); err != nil {
		return err
	}
	s.last = batchJSON{batch.Cursor, stateJSON{State: batch.State.String(), Reasons: append([]string{}, batch.Reasons...)}, batch.Lost, batch.Current}
	return s.writeLine(s.last)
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
