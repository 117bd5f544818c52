package client

import (
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/internal/connection"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// The kinds of error, for [errors.Is].
var (
	ErrUnknown          error = errs.Unknown
	ErrInvalidArgument  error = errs.InvalidArgument
	ErrNotExist         error = errs.NotExist
	ErrAcquired         error = errs.Acquired
	ErrNotAcquired      error = errs.NotAcquired
	ErrExists           error = errs.Exists
	ErrNoKeepers        error = errs.NoKeepers
	ErrNoConnection     error = errs.NoConnection
	ErrNotAuthorized    error = errs.NotAuthorized
	ErrNoPlayers        error = errs.NoPlayers
	ErrTimedOut         error = errs.TimedOut
	ErrProtocolMismatch error = errs.ProtocolMismatch
	// ErrPartial ends a replay from which acknowledged events may be missing.
	ErrPartial error = errs.Partial
	// ErrBusy is back-pressure, such as from a full WAL, that outlasted the retries.
	ErrBusy error = errs.Busy
	// ErrRateLimited is back-pressure from a chronicle's [Limits] that outlasted the retries.
	ErrRateLimited error = errs.RateLimited
	// ErrUnavailable is a fault in a server's disk or catalog that outlasted the retries.
	ErrUnavailable error = errs.Unavailable
	// ErrInterrupted ends a replay that kept losing its player or keepers.
	ErrInterrupted error = errs.Interrupted

	// ErrOutcomeUnknown accompanies the error of an append, create or destroy
	// that may have happened all the same, or may yet. Without it, it did not.
	ErrOutcomeUnknown error = errs.OutcomeUnknown

	// ErrTokenRefused, ErrCertificate and ErrCleartext accompany an
	// ErrNotAuthorized that is not about rights: the server does not know the
	// token, the client does not accept the server, or the address is beyond
	// loopback and the Options have neither CA nor Insecure.
	ErrTokenRefused = host.ErrToken
	ErrCertificate  = host.ErrCertificate
	ErrCleartext    = host.ErrCleartext
	// ErrUnproved accompanies it when a port without TLS cannot show that it is the server's own.
	ErrUnproved = host.ErrUnproved
	// ErrNeedsTLS and ErrNoTLS accompany ErrProtocolMismatch when only the
	// server, or only the client, uses TLS.
	ErrNeedsTLS = host.ErrNeedsTLS
	ErrNoTLS    = host.ErrNoTLS

	// ErrExpired accompanies the ErrInvalidArgument of an append that is older than its
	// story's retention, or below its floor.
	ErrExpired = session.ErrExpired

	// ErrClosed is returned once the Client has been closed.
	ErrClosed = connection.ErrClosed
)

// ErrorNumber returns the number that ChronoLog has for an error, 0 for nil, and
// one below -200 for the kinds that it does not have.
func ErrorNumber(err error) int {
	if err == nil {
		return 0
	}
	return int(errs.CodeOf(err))
}
