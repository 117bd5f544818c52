package rpc

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
)

// Backoff spaces the tries of something that keeps failing. The zero value is ready.
type Backoff struct{ step time.Duration }

// Next returns how long to wait: at first some milliseconds, in the end about
// a second, and never the same for two callers.
func (b *Backoff) Next(e env.Env) time.Duration {
	b.step = min(max(2*b.step, 20*time.Millisecond), time.Second)
	return b.step/2 + time.Duration(e.Random()%uint64(b.step/2))
}

// Persist calls try until it succeeds or fails for good. It tells the operator
// what it is waiting for once that takes long.
func Persist[T any](e env.Env, waitingFor string, try func() (T, error)) (T, error) {
	var backoff Backoff
	warnAt := e.Now().Add(CallTimeout)
	for {
		value, err := try()
		if err == nil || !errs.Transient(err) {
			return value, err
		}
		if e.Now() > warnAt {
			e.Log().Warn("waiting for "+waitingFor, "cause", err)
			warnAt = e.Now().Add(time.Minute)
		}
		e.Sleep(backoff.Next(e))
	}
}

// Retry calls try until it succeeds or fails for good, or the deadline is too
// near for another try. A lost lease does not come back, so that ends it too.
func Retry[T any](e env.Env, deadline env.Instant, try func() (T, error)) (T, error) {
	for backoff := (Backoff{}); ; {
		value, err := try()
		if err == nil || !errs.Transient(err) || errs.CodeOf(err) == errs.Interrupted {
			return value, err
		}
		pause := backoff.Next(e)
		if e.Now().Add(pause) >= deadline {
			return value, err
		}
		e.Sleep(pause)
	}
}
