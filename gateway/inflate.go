package gateway

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// zstdWindowBytes is the largest window that RFC 9659 allows in HTTP.
	zstdWindowBytes = 8 << 20
	// zstdBytes is for the window and the decoder's buffers. The shortest body can ask for all of it.
	zstdBytes = zstdWindowBytes + 2<<20
)

// Inflate undoes a body's Content-Encoding. It waits up to patience for the room that this takes.
func (r *Room) Inflate(header http.Header, body io.Reader, patience time.Duration) (io.Reader, error) {
	switch coding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ", ")); coding {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, badRequest(fmt.Errorf("the Content-Encoding is gzip, but the body is not: %w", err))
		}
		return unzipped, nil
	case "zstd":
		return r.openZstd(body, patience)
	default:
		return nil, Errorf(http.StatusUnsupportedMediaType, "the Content-Encoding %q is unknown; use gzip, zstd or none", coding)
	}
}

// openZstd reads the first block, so that a body of another kind is refused before its story is made.
func (r *Room) openZstd(body io.Reader, patience time.Duration) (io.Reader, error) {
	if err := r.Take(zstdBytes, patience); err != nil {
		return nil, err
	}
	// With a concurrency of 1 the decoder has no goroutine, and so needs no Close.
	decoder, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(zstdWindowBytes))
	if err != nil {
		return nil, err
	}
	inflated := bufio.NewReader(&zstdBody{decoder: decoder, room: r})
	switch _, err := inflated.Peek(1); {
	case err == nil, err == io.EOF:
		return inflated, nil
	case StatusOf(err) == http.StatusInternalServerError:
		return nil, badRequest(fmt.Errorf("the Content-Encoding is zstd, but the body is not: %w", err))
	default:
		return nil, err
	}
}

// zstdBody gives its room back when it ends, since the request goes on until its events are durable.
type zstdBody struct {
	decoder *zstd.Decoder // It is nil after the end.
	room    *Room
}

func (z *zstdBody) Read(p []byte) (int, error) {
	if z.decoder == nil {
		return 0, io.EOF
	}
	n, err := z.decoder.Read(p)
	switch {
	case err == io.EOF:
		z.decoder = nil
		z.room.releaseForCaller(zstdBytes)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		err = badRequest(fmt.Errorf("the zstd window is over %d MiB; compress it at a level up to 19, and without --long", zstdWindowBytes>>20))
	}
	return n, err
}
