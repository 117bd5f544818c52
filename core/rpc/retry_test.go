package rpc_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
)

func TestBackoffGrowsToAboutASecond(t *testing.T) {
	newPair(t, 1, echo).run(func(e env.Env) {
		var b rpc.Backoff
		seen := map[time.Duration]bool{}
		for try := range 20 {
			pause := b.Next(e)
			if seen[pause] || pause <= 0 || pause > time.Second || try == 0 && pause > 20*time.Millisecond || try > 6 && pause < time.Second/2 {
				t.Errorf("pause %d is %v", try, pause)
			}
			seen[pause] = true
		}
	})
}

func TestRetryRepeatsOnlyWhatMayPass(t *testing.T) {
	newPair(t, 1, echo).run(func(e env.Env) {
		for _, last := range []error{nil, errs.NotExist, errs.Interrupted} {
			tries := 0
			got, err := rpc.Retry(e, e.Now().Add(time.Minute), func() (int, error) {
				if tries++; tries < 3 {
					return 0, errs.Busy
				}
				return tries, last
			})
			if is(t, err, last); got != 3 {
				t.Errorf("%v: ended at try %d", last, got)
			}
		}
	})
}

func TestRetryEndsJustShortOfItsDeadline(t *testing.T) {
	newPair(t, 1, echo).run(func(e env.Env) {
		deadline := e.Now().Add(10 * time.Second)
		is(t, errOf(rpc.Retry(e, deadline, func() (int, error) { return 0, errs.Busy })), errs.Busy)
		if left := deadline.Sub(e.Now()); left <= 0 || left > time.Second {
			t.Errorf("it ended with %v left", left)
		}
	})
}

func TestPersistWarnsOnceAMinute(t *testing.T) {
	p := newPair(t, 1, echo)
	var warnings []time.Duration
	p.OnLog = func(_ string, level slog.Level, message string) {
		if level == slog.LevelWarn && message == "waiting for the visor" {
			warnings = append(warnings, p.Now())
		}
	}
	p.run(func(e env.Env) {
		is(t, errOf(rpc.Persist(e, "the visor", func() (int, error) {
			if p.Now() < 150*time.Second {
				return 0, errs.NoConnection
			}
			return 0, errs.WrongCluster
		})), errs.WrongCluster)
	})
	if len(warnings) != 3 || warnings[0] < rpc.CallTimeout {
		t.Errorf("got warnings at %v", warnings)
	}
}
