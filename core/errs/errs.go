// Package errs has the errors that cross the wire.
//
// This package is implementation and may change.
package errs

import (
	"errors"
	"fmt"
)

// Code is a kind of error, and the target for errors.Is. Those above -200 have
// the numbers that ChronoLog gives them.
type Code int32

// The kinds of error.
const (
	Unknown          Code = -1
	InvalidArgument  Code = -2
	NotExist         Code = -3
	Acquired         Code = -4
	NotAcquired      Code = -5
	Exists           Code = -6
	NoKeepers        Code = -7
	NoConnection     Code = -8
	NotAuthorized    Code = -9
	NoPlayers        Code = -10
	TimedOut         Code = -12
	ProtocolMismatch Code = -13
	Partial          Code = -18

	// Busy is back-pressure: nothing was done, and a later try may succeed.
	Busy Code = -201
	// Unavailable is a fault behind the role that answered, in its disk or
	// its catalog. The request may have taken effect.
	Unavailable Code = -202
	// Interrupted ends a stream whose lease or pin was lost.
	Interrupted Code = -203
	// OutcomeUnknown accompanies the error of a change that may have happened.
	OutcomeUnknown Code = -204
	// WrongCluster refuses a member whose data belongs to another catalog.
	WrongCluster Code = -205
	// RateLimited is back-pressure from a chronicle's limits. As after Busy, nothing was done.
	RateLimited Code = -206
)

var names = map[Code]string{
	Unknown:          "unknown error",
	InvalidArgument:  "invalid argument",
	NotExist:         "does not exist",
	Acquired:         "acquired by a client",
	NotAcquired:      "not acquired",
	Exists:           "already exists",
	NoKeepers:        "no keepers",
	NoConnection:     "no connection",
	NotAuthorized:    "not authorized",
	NoPlayers:        "no players",
	TimedOut:         "timed out",
	ProtocolMismatch: "protocol mismatch",
	Partial:          "partial result",
	Busy:             "busy",
	Unavailable:      "unavailable",
	Interrupted:      "interrupted",
	OutcomeUnknown:   "it may or may not have happened",
	WrongCluster:     "wrong cluster",
	RateLimited:      "over a rate limit",
}

func (c Code) Error() string {
	if name, ok := names[c]; ok {
		return name
	}
	return fmt.Sprintf("error %d", int32(c))
}

// New returns an error of the given kind. The format is that of fmt.Errorf.
func New(code Code, format string, args ...any) error {
	return &coded{code, fmt.Errorf(format, args...)}
}

type coded struct {
	code  Code
	cause error
}

func (e *coded) Error() string   { return e.cause.Error() }
func (e *coded) Unwrap() []error { return []error{e.code, e.cause} }

// CodeOf returns the outermost kind in err, which must not be nil.
func CodeOf(err error) Code {
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	return Unknown
}

// Transient reports whether the same request may succeed if it is sent again.
func Transient(err error) bool {
	switch CodeOf(err) {
	case NoKeepers, NoPlayers, NoConnection, TimedOut, Busy, RateLimited, Unavailable, Interrupted:
		return true
	default:
		return false
	}
}

// Doubt marks err as that of a change which may have happened all the same.
func Doubt(err error) error {
	if errors.Is(err, OutcomeUnknown) {
		return err
	}
	return fmt.Errorf("%w (%w)", err, OutcomeUnknown)
}
