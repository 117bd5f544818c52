package errs

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
)

func TestCodesKeepTheirNumbersAndHaveNames(t *testing.T) {
	seen := map[string]bool{}
	for number, code := range map[int32]Code{
		-1: Unknown, -2: InvalidArgument, -3: NotExist, -4: Acquired, -5: NotAcquired, -6: Exists, -7: NoKeepers,
		-8: NoConnection, -9: NotAuthorized, -10: NoPlayers, -12: TimedOut, -13: ProtocolMismatch, -18: Partial,
		-201: Busy, -202: Unavailable, -203: Interrupted, -204: OutcomeUnknown, -205: WrongCluster,
	} {
		if int32(code) != number || names[code] == "" || seen[code.Error()] {
			t.Errorf("%d: got %d, %q", number, code, code)
		}
		seen[code.Error()] = true
	}
	if text := Code(-999).Error(); text != "error -999" {
		t.Errorf("a code of a newer release reads %q", text)
	}
}

func TestAnErrorIsItsKindAndItsCause(t *testing.T) {
	err := New(Unavailable, "reading %s: %w", "x", io.EOF)
	if err.Error() != "reading x: EOF" || !errors.Is(err, Unavailable) || !errors.Is(err, io.EOF) || errors.Is(err, Busy) {
		t.Errorf("got %#v", err)
	}
}

func TestTheOutermostKindCounts(t *testing.T) {
	inner := New(Busy, "full")
	for err, want := range map[error]Code{
		io.EOF: Unknown, NotExist: NotExist, fmt.Errorf("append: %w", inner): Busy, New(TimedOut, "gave up: %w", inner): TimedOut,
	} {
		if got := CodeOf(err); got != want {
			t.Errorf("%v: got %d, want %d", err, got, want)
		}
	}
}

func TestOnlyWhatMayPassIsTransient(t *testing.T) {
	transient := []Code{NoKeepers, NoPlayers, NoConnection, TimedOut, Busy, RateLimited, Unavailable, Interrupted}
	for code := range names {
		if got := Transient(New(code, "over %w", Busy)); got != slices.Contains(transient, code) {
			t.Errorf("%v: got %v", code, got)
		}
	}
}

func TestDoubtKeepsTheKindAndIsSaidOnce(t *testing.T) {
	err := Doubt(Doubt(New(TimedOut, "no answer")))
	if CodeOf(err) != TimedOut || !errors.Is(err, OutcomeUnknown) || err.Error() != "no answer (it may or may not have happened)" {
		t.Errorf("got %v of kind %d", err, CodeOf(err))
	}
}
