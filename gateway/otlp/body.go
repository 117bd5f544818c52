package otlp

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/tidemark-log/tidemark/gateway"
)

const (
	// maxBodyBytes applies both before and after inflation. It is what OTLP recommends.
	maxBodyBytes = 20 << 20
	// maxMessages bounds a request's records, attributes and values together.
	maxMessages = 1_000_000

	// A byte of body is kept as it was read, decoded, and in a payload.
	costPerByte    = 3
	costPerMessage = 200
	// roomPatience is short, since an exporter that is refused tries again.
	roomPatience = 900 * time.Millisecond
)

var (
	errTooLarge = gateway.Errorf(http.StatusRequestEntityTooLarge, "the body is over %d MiB, as sent or inflated; send smaller batches", maxBodyBytes>>20)
	errTooMany  = gateway.Errorf(http.StatusRequestEntityTooLarge, "the body has over %d records, attributes and values; send smaller batches", maxMessages)
	errNoRoom   = gateway.Errorf(http.StatusTooManyRequests, "other requests have all the stories that OTLP may hold; try again")
)

// chargedReader pays for what it reads, so that a body that is slow to come takes little room.
type chargedReader struct {
	io.Reader
	room *gateway.Room
}

func (r chargedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err := r.room.Take(costPerByte*n, roomPatience); err != nil {
		return 0, err
	}
	return n, err
}

func decode(r *http.Request, e *encoding, room *gateway.Room) (*request, error) {
	body, err := readBody(r, room)
	if err != nil {
		return nil, err
	}
	messages := e.count(body)
	if messages > maxMessages {
		return nil, errTooMany
	}
	if err := room.Take(costPerMessage*messages, roomPatience); err != nil {
		return nil, err
	}
	logs := &request{}
	if err := e.unmarshal(body, logs); err != nil {
		return nil, gateway.Errorf(http.StatusBadRequest, "the body is no ExportLogsServiceRequest in %s: %w", e.mediaType, err)
	}
	return logs, nil
}

func readBody(r *http.Request, room *gateway.Room) (body []byte, err error) {
	if r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	source, err := gateway.Inflate(r.Header, http.MaxBytesReader(nil, r.Body, maxBodyBytes))
	if err == nil {
		body, err = io.ReadAll(chargedReader{http.MaxBytesReader(nil, io.NopCloser(source), maxBodyBytes), room})
	}
	switch {
	case err == nil, gateway.StatusOf(err) == http.StatusTooManyRequests, gateway.StatusOf(err) == http.StatusUnsupportedMediaType:
		return body, err
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, errTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded): // The gateway may be stopping, and an exporter would not retry a 408.
		return nil, gateway.Errorf(http.StatusServiceUnavailable, "the body did not come in time; try again")
	default:
		return nil, gateway.Errorf(http.StatusBadRequest, "the body cannot be read: %w", err)
	}
}
