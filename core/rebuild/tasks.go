package rebuild

import (
	"cmp"

	"github.com/tidemark-log/tidemark/core/env"
)

// offload is for a step of a long loop. An interrupted command is unwound only out
// of a wait, so it sleeps for no time first.
func offload(e env.Env, work func()) {
	e.Sleep(0)
	e.Offload(work)
}

// readers is how many files are read at once: enough for a few cores, or to hide
// the latency of NFS.
const readers = 8

// each offloads work for 0 to n-1, several at a time, until one fails. Work may write
// only to what is its own number's. Progress may be nil.
func each(e env.Env, n int, progress func(done, total int64), work func(i int) error) (failure error) {
	next, done, running, ended := 0, 0, min(n, readers), e.NewCond()
	defer func() { next = n }() // if the caller is unwound
	for range running {
		e.Go("reader", func() {
			for next < n && failure == nil {
				i := next
				next++
				err := env.Do(e, func() error { return work(i) })
				if failure, done = cmp.Or(failure, err), done+1; progress != nil {
					progress(int64(done), int64(n))
				}
			}
			running--
			ended.Broadcast()
		})
	}
	for running > 0 {
		ended.Wait()
	}
	return failure
}
