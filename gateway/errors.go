package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

var errStopping = Errorf(http.StatusServiceUnavailable, "the gateway is stopping; try again")

// statusError is a failure of HTTP's own, and not the cluster's.
type statusError struct {
	status int
	cause  error
}

// Errorf returns an error that is answered with the status. The format is that of fmt.Errorf.
func Errorf(status int, format string, args ...any) error {
	return &statusError{status, fmt.Errorf(format, args...)}
}

func badRequest(cause error) error { return &statusError{http.StatusBadRequest, cause} }

func (e *statusError) Error() string { return e.cause.Error() }
func (e *statusError) Unwrap() error { return e.cause }

// statuses are tried in order. The same request is worth sending again after 429, 502, 503 and 504.
var statuses = []struct {
	kind   error
	status int
}{
	{client.ErrTokenRefused, http.StatusUnauthorized},
	{client.ErrCertificate, http.StatusBadGateway},
	{client.ErrUnproved, http.StatusBadGateway},
	{client.ErrCleartext, http.StatusBadGateway},
	{client.ErrNotAuthorized, http.StatusForbidden},
	{client.ErrInvalidArgument, http.StatusBadRequest},
	{client.ErrPartial, http.StatusBadGateway},
	{client.ErrNotExist, http.StatusNotFound},
	{client.ErrExists, http.StatusConflict},
	{client.ErrAcquired, http.StatusConflict},
	{client.ErrBusy, http.StatusTooManyRequests},
	{client.ErrRateLimited, http.StatusTooManyRequests},
	{client.ErrProtocolMismatch, http.StatusBadGateway},
	{client.ErrNoConnection, http.StatusServiceUnavailable},
	{client.ErrNoKeepers, http.StatusServiceUnavailable},
	{client.ErrNoPlayers, http.StatusServiceUnavailable},
	{client.ErrUnavailable, http.StatusServiceUnavailable},
	{client.ErrInterrupted, http.StatusServiceUnavailable},
	{client.ErrClosed, http.StatusServiceUnavailable},
	{client.ErrTimedOut, http.StatusGatewayTimeout},
	{os.ErrDeadlineExceeded, http.StatusRequestTimeout},
}

// StatusOf returns the HTTP status for an error of the client's, a reader's, or [Errorf].
func StatusOf(err error) int {
	if own, ok := errors.AsType[*statusError](err); ok {
		return own.status
	}
	for _, s := range statuses {
		if errors.Is(err, s.kind) {
			return s.status
		}
	}
	if errors.As(err, new(*lines.Error)) {
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// codeOf returns ChronoLog's number for an error, or else for the first kind with its status.
func codeOf(err error) int {
	code, status := client.ErrorNumber(err), StatusOf(err)
	if code != client.ErrorNumber(client.ErrUnknown) {
		return code
	}
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		err = client.ErrNotAuthorized
	case status == http.StatusRequestTimeout:
		err = client.ErrTimedOut
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		err = client.ErrBusy
	case status != http.StatusInternalServerError:
		err = client.ErrInvalidArgument
	}
	return client.ErrorNumber(err)
}

type errorJSON struct {
	Error string `json:"error"`
	Code  int    `json:"code"`
	*prefixJSON
}

func writeError(w *exchange, err error) {
	status, answer := StatusOf(err), errorJSON{Error: err.Error(), Code: codeOf(err)}
	if failed, ok := errors.AsType[*appendError](err); ok {
		answer.prefixJSON = failed.prefix()
	}
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="tidemark"`)
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		w.Header().Set("Retry-After", "1")
	}
	if w.refuse != nil {
		w.refuse(status, err)
		return
	}
	_ = WriteJSON(w, status, answer) // A caller that has left needs no answer.
}

// WriteJSON answers with a value, in which no control character is left for a terminal to obey.
func WriteJSON(w http.ResponseWriter, status int, value any) error {
	text, err := lines.MarshalJSON(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	w.WriteHeader(status)
	_, err = w.Write(text)
	return err
}
