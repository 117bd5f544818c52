package rebuild

import (
	"github.com/tidemark-log/tidemark/core/env"
)

// Progress is told which step is under way, what that counts, and how far it has
// got. It may be nil, and must not block.
type Progress func(step, unit string, done, total int64)

func (p Progress) of(step, unit string) func(done, total int64) {
	report := func(done, total int64) {
		if p != nil {
			p(step, unit, done, total)
		}
	}
	report(0, 0)
	return report
}

// offload is for a step of a long loop, which an interrupt must be able to end.
func offload(e env.Env, work func()) {
	e.CheckWanted()
	e.Offload(work)
}

// readers is how many files are read at once: enough for a few cores, or to hide
// the latency of NFS.
const readers = 8

// each offloads work for 0 to n-1, several at a time, until one fails. Work may write
// only to what is its own number's.
func each(e env.Env, n int, progress func(done, total int64), work func(i int) error) error {
	var done int64
	return env.Each(e, n, readers, func(i int) error {
		err := env.Do(e, func() error { return work(i) })
		done++
		progress(done, int64(n))
		return err
	})
}
