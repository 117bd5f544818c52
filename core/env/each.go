package env

import "cmp"

// Each does a job for the numbers from 0 to n-1, in order, with up to width tasks at a time. After an
// error it begins no more, and returns the first error once the jobs under way have ended.
func Each(t Tasks, n, width int, job func(i int) error) (failure error) {
	next, running, ended := 0, min(n, width), t.NewCond()
	defer func() { next = n }() // The caller may be unwound.
	for range running {
		t.Go("worker", func() {
			for next < n && failure == nil {
				next++
				err := job(next - 1)
				failure = cmp.Or(failure, err)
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
