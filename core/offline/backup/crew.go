package backup

import (
	"cmp"

	"github.com/tidemark-log/tidemark/core/env"
)

// crewSize is how many things are done at once: enough for the network, the disk
// and the checksums each to have work.
const crewSize = 4

// each does a job for every item, in order and several at a time. After an error it
// begins no more, and returns the first once those under way have ended.
func each[T any](e env.Env, items []T, job func(T) error) (failure error) {
	working, idle := min(crewSize, len(items)), e.NewCond()
	defer func() { items = nil }() // for a caller who is unwound
	for range working {
		e.Go("backup", func() {
			for len(items) > 0 && failure == nil {
				item := items[0]
				items = items[1:]
				err := job(item)
				failure = cmp.Or(failure, err)
			}
			working--
			idle.Broadcast()
		})
	}
	for working > 0 {
		idle.Wait()
	}
	return failure
}

// gauge counts the bytes to copy, and those that have been.
type gauge struct {
	done, total int64
	report      func(done, total int64) // may be nil
}

func (g *gauge) add(done, total int64) {
	if g.done, g.total = g.done+done, g.total+total; g.report != nil {
		g.report(g.done, g.total)
	}
}
