package backup

import (
	"github.com/tidemark-log/tidemark/core/env"
)

// jobsAtOnce is how many things are done at once: enough for the network, the disk
// and the checksums each to have work.
const jobsAtOnce = 4

func each[T any](e env.Env, items []T, job func(T) error) error {
	return env.Each(e, len(items), jobsAtOnce, func(i int) error { return job(items[i]) })
}

// gauge counts the bytes to copy, and those that have been.
type gauge struct {
	done, total int64
	report      func(done, total int64) // may be nil
}

func (g *gauge) add(done, total int64) {
	g.done, g.total = g.done+done, g.total+total
	if g.report != nil {
		g.report(g.done, g.total)
	}
}
