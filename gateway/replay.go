package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// stateField is the trailer, or in HTTP/1.0 the header, that has a replay's state.
const stateField = "Tidemark-State"

// contentTypes has no type that a browser would run.
var contentTypes = map[string]string{
	"text": "text/plain; charset=utf-8",
	"raw":  "application/octet-stream",
	"csv":  "text/csv; charset=utf-8",
	"json": "application/x-ndjson",
}

type replayRequest struct {
	selection lines.Selection
	stories   []string
	tz        string
	output    lines.Output
	state     bool
	query     client.Query
}

func (q *replayRequest) parse(r *http.Request) (err error) {
	scope, known := scopeOf(r), q.selection.Parameters("match")
	if len(scope) == 1 { // The path names no story, so the query may choose some.
		known = append(q.selection.Parameters(), lines.Parameter{Name: "story", Value: &q.stories})
	}
	q.selection.Given, err = ParseQuery(r, append(known, []lines.Parameter{
		{Name: "format", Value: &q.output.Format}, {Name: "tz", Value: &q.tz},
		{Name: "exact", Value: &q.output.Exact}, {Name: "state", Value: &q.state},
	}...)...)
	if err != nil {
		return err
	}
	// The answer may be bound for a terminal.
	q.output.Format, q.output.Escape = cmp.Or(strings.ToLower(q.output.Format), "text"), !q.output.Exact
	var faults [3]error
	q.output.Zone, faults[0] = lines.ParseZone(q.tz)
	_, faults[1] = lines.NewWriter(io.Discard, q.output)
	q.query, faults[2] = q.selection.Query(scope[0], append(q.stories, scope[1:]...), time.Now(), q.output.Zone)
	if err := cmp.Or(faults[:]...); err != nil {
		return badValue(r, err)
	}
	return nil
}

func (g *Gateway) replay(w http.ResponseWriter, r *http.Request, c *Caller) error {
	var q replayRequest
	if err := q.parse(r); err != nil {
		return err
	}
	q.query.Reserve, q.output = RoomOf(w).Reserve, q.selection.Output(r.Context(), c.Client, q.query.Chronicle, q.output)
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	if q.selection.Follow { // A follow has no end to wait for.
		defer context.AfterFunc(g.open, func() { cancel(errStopping) })()
	}
	w.Header().Set("Content-Type", contentTypes[q.output.Format])
	if r.Method == http.MethodHead {
		none := c.Client.Playback(ctx, q.query, 0)
		defer none.Close() // A degraded playback may have events all the same.
		none.Next()
		return none.Err()
	}
	s := stream{replayRequest: q, events: q.selection.Replay(ctx, c.Client, q.query), metrics: g.metrics}
	defer s.events.Close()
	switch {
	case r.ProtoAtLeast(1, 1):
		return s.send(w)
	case q.selection.Follow:
		return errNoFraming
	default:
		return s.sendWhole(w)
	}
}

// stream is a replay on its way to a caller.
type stream struct {
	replayRequest
	events  *client.Replay
	metrics *metrics
}

// send breaks the answer off if the replay fails, unless a closing line is to say so.
func (s *stream) send(w http.ResponseWriter) error {
	control, begun := http.NewResponseController(w), false
	begin := func() error {
		begun = true
		w.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx would delay a follower's events.
		w.Header().Set("Trailer", stateField)
		return control.Flush()
	}
	more := s.first(begin)
	if !begun {
		if err := s.refusal(more); err != nil {
			return err
		}
		if err := begin(); err != nil {
			return err
		}
	}
	state, err := s.print(w, more, control.Flush)
	w.Header().Set(stateField, state)
	return err
}

// first is the first Next. A follower may wait there for ever, so first calls begin
// as soon as no new event can be missed.
func (s *stream) first(begin func() error) bool {
	if !s.selection.Follow {
		return s.events.Next()
	}
	next := make(chan bool)
	go func() { next <- s.events.Next() }()
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		select {
		case more := <-next:
			return more
		case <-time.After(pause):
		}
		if s.events.Begun() {
			_ = begin() // If the caller has left, Next ends.
			return <-next
		}
	}
}

// refusal returns the error of a replay that ended before its first event, which can still be a status.
func (s *stream) refusal(more bool) error {
	if err := s.events.Err(); !more && (!s.state || !errors.Is(err, client.ErrPartial)) {
		return err
	}
	return nil
}

// print writes the events and any closing line. It calls flush before each wait.
func (s *stream) print(to io.Writer, more bool, flush func() error) (state string, _ error) {
	s.output.Stories = len(s.events.Stories()) > 1 || s.selection.Follow && lines.MayHaveSeveral(s.query)
	w, err := lines.NewWriter(to, s.output)
	for count := 1; more && err == nil; more, count = err == nil && s.events.Next(), count+1 {
		if s.selection.Follow {
			w.Label(s.events.Event().Story, s.events.Labels())
		}
		err = w.Write(s.events.Event())
		if err == nil && !s.events.Buffered() {
			s.metrics.replayed.Add(float64(count))
			count, err = 0, cmp.Or(w.Flush(), flush())
		}
	}
	if err := cmp.Or(err, w.Flush()); err != nil {
		return "", err
	}
	closing := s.closing()
	if !s.state {
		return closing.State, s.events.Err()
	}
	line, err := lines.MarshalJSON(closing)
	if err == nil {
		_, err = to.Write(line)
	}
	return closing.State, err
}

type stateJSON struct {
	State   string   `json:"state"`
	Reasons []string `json:"reasons"`
	Code    int      `json:"code,omitempty"`
}

func (s *stream) closing() stateJSON {
	closing := stateJSON{State: s.events.State().String(), Reasons: append([]string{}, s.events.Reasons()...)}
	err := s.events.Err()
	if err == nil {
		return closing
	}
	closing.Code = codeOf(err)
	if !errors.Is(err, client.ErrPartial) {
		closing.State = "failed"
	}
	if closing.State == "failed" || len(closing.Reasons) == 0 {
		closing.Reasons = append(closing.Reasons, err.Error())
	}
	return closing
}

// maxWholeBytes bounds an answer in HTTP/1.0.
const maxWholeBytes = 1 << 20

var errNoFraming = Errorf(http.StatusHTTPVersionNotSupported,
	"in HTTP/1.0 a stream that is cut short looks complete, so it cannot follow, or replay over %d MiB; "+
		"use HTTP/1.1 (in nginx, proxy_http_version 1.1), or ask for less", maxWholeBytes>>20)

// sendWhole is send for HTTP/1.0, where only a length shows that an answer has ended.
func (s *stream) sendWhole(w http.ResponseWriter) error {
	more := s.events.Next()
	if err := s.refusal(more); err != nil {
		return err
	}
	var whole boundedBuffer
	state, err := s.print(&whole, more, func() error { return nil })
	if err != nil {
		return err
	}
	w.Header().Set(stateField, state)
	w.Header().Set("Content-Length", strconv.Itoa(whole.Len()))
	_, err = whole.WriteTo(w)
	return err
}

type boundedBuffer struct{ bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxWholeBytes {
		return 0, errNoFraming
	}
	return b.Buffer.Write(p)
}
