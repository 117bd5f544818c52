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
	maxBodyBytes = 64 << 20
	// bodyCopies allows for io.ReadAll, which gathers the body in pieces and then joins them.
	bodyCopies = 2
	// roomPatience is short, since an exporter that is refused tries again.
	roomPatience = 900 * time.Millisecond
)

var errTooLarge = tooLarge("the body is over %d MiB, as sent or inflated", maxBodyBytes>>20)

func tooLarge(format string, limit int) error {
	return gateway.Errorf(http.StatusRequestEntityTooLarge, format+"; send smaller batches", limit)
}

// chargedReader pays for what it reads, so that a body that is slow to come takes little room.
type chargedReader struct {
	io.Reader
	room *gateway.Room
}

func (r chargedReader) Read(p []byte) (int, error) {
	const maxUnpaidBytes = 256 << 10
	n, err := r.Reader.Read(p[:min(len(p), maxUnpaidBytes)])
	if err := r.room.Take(bodyCopies*n, roomPatience); err != nil {
		return 0, err
	}
	return n, err
}

func readBody(r *http.Request, room *gateway.Room) (body []byte, err error) {
	if r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	source, err := room.Inflate(r.Header, http.MaxBytesReader(nil, r.Body, maxBodyBytes), roomPatience)
	if err == nil {
		body, err = io.ReadAll(chargedReader{http.MaxBytesReader(nil, io.NopCloser(source), maxBodyBytes), room})
	}
	switch {
	case err == nil, gateway.StatusOf(err) == http.StatusTooManyRequests, gateway.StatusOf(err) == http.StatusUnsupportedMediaType:
		return body, err
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, errTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded), r.Context().Err() != nil: // The gateway may be stopping, and an exporter would not retry a 408.
		return nil, gateway.Errorf(http.StatusServiceUnavailable, "the body did not come in time; try again")
	default:
		return nil, gateway.Errorf(http.StatusBadRequest, "the body cannot be read: %w", err)
	}
}
