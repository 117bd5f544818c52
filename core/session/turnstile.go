package session

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
)

// turnstileWidth is how many calls pass at once. The visor makes changes one at a
// time, so more would only use up their timeouts in its queue.
const turnstileWidth = 8

// turnstile lets callers through in the order in which they came. It wakes one
// at a time, as there may be thousands. The zero value is ready.
type turnstile struct{ line []env.Cond }

// enter blocks until it is the caller's turn, and returns the function that ends it.
func (t *turnstile) enter(tasks env.Tasks) (leave func()) {
	turn, entered := tasks.NewCond(), false
	t.line = append(t.line, turn)
	leave = func() {
		i := slices.Index(t.line, turn)
		t.line = slices.Delete(t.line, i, i+1)
		if len(t.line) >= turnstileWidth {
			t.line[turnstileWidth-1].Broadcast()
		}
	}
	defer func() {
		if !entered { // the wait was unwound
			leave()
		}
	}()
	for !slices.Contains(t.line[:min(len(t.line), turnstileWidth)], turn) {
		turn.Wait()
	}
	entered = true
	return leave
}
