package budget_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/sim"
)

const limit, patience = 100, time.Second

// run fails if the script has not ended within a simulated hour.
func run(t *testing.T, seed uint64, script func(*sim.Process, *budget.Budget)) {
	t.Helper()
	w, ended := sim.New(seed, nil), false
	defer w.Close()
	w.NewHost("host").Start("script", func(e *sim.Process) {
		script(e, budget.New(e, limit, patience))
		ended = true
	})
	if err := w.RunFor(time.Hour); err != nil || !ended {
		t.Fatalf("seed %d: ended %v, %v", seed, ended, err)
	}
}

func TestClaimsThatGrowAllFinishWithinTheLimitAndOneClaim(t *testing.T) {
	const claims, steps, largestStep = 20, 4, 60
	for seed := range uint64(20) {
		run(t, seed, func(e *sim.Process, b *budget.Budget) {
			left := claims
			for range claims {
				e.Go("claim", func() {
					c := b.NewClaim(func() { t.Error("a busy claim was evicted") })
					for range steps {
						if !c.Take(1+int(e.Random()%largestStep), budget.Never) || b.Used() > limit+steps*largestStep {
							t.Errorf("seed %d: a claim has %d of %d", seed, c.Bytes(), b.Used())
						}
						e.Sleep(time.Duration(e.Random() % uint64(2*patience)))
					}
					c.Close()
					left--
				})
			}
			for left > 0 {
				e.Sleep(time.Minute)
			}
			if b.Used() != 0 || b.Waiting() != 0 {
				t.Errorf("seed %d: %d bytes are used, and %d claims wait", seed, b.Used(), b.Waiting())
			}
		})
	}
}

func TestAWaitEndsAtItsDeadlineOrWithItsClaim(t *testing.T) {
	run(t, 1, func(e *sim.Process, b *budget.Budget) {
		hog, c := b.NewClaim(nil), b.NewClaim(nil)
		hog.Take(limit+1, budget.Never)
		if c.Take(1, e.Now().Add(time.Minute)) {
			t.Error("an overdrawn budget had room")
		}
		e.Go("close", func() { e.Sleep(time.Minute); c.Close() })
		if c.Take(1, budget.Never) || b.Waiting() != 0 || b.Used() != limit+1 {
			t.Errorf("%d bytes are used, and %d claims wait", b.Used(), b.Waiting())
		}
	})
}

func TestIdleClaimsAreEvictedOnlyIfTheyAreTheCause(t *testing.T) {
	for _, c := range []struct {
		idle    []int // the sizes of the idle claims, which come first
		busy    int
		evicted []int
	}{
		{idle: []int{20, 20}, busy: 90},
		{idle: []int{30, 31, 32}, busy: 10, evicted: []int{30}},
		{idle: []int{20, 300}, evicted: []int{20, 300}},
	} {
		run(t, 1, func(e *sim.Process, b *budget.Budget) {
			var evicted []int
			began := e.Now()
			for _, size := range c.idle {
				var claim *budget.Claim
				claim = b.NewClaim(func() {
					if e.Now().Sub(began) < patience {
						t.Error("a claim was evicted early")
					}
					evicted = append(evicted, size)
					e.Go("leave", claim.Close)
				})
				claim.Take(size, budget.Never)
				claim.SetIdle(true)
			}
			b.NewClaim(nil).Take(c.busy, e.Now())
			taken := b.NewClaim(nil).Take(1, e.Now().Add(time.Minute))
			if !slices.Equal(evicted, c.evicted) || taken != (len(evicted) > 0) {
				t.Errorf("%+v: evicted %v, and the room was taken: %v", c, evicted, taken)
			}
		})
	}
}

func TestSpareBytesAreLeftForTheNextClaimToo(t *testing.T) {
	run(t, 1, func(_ *sim.Process, b *budget.Budget) {
		first, second := b.NewClaim(func() {}), b.NewClaim(func() {})
		for range 5 {
			first.TakeSpare(limit)
		}
		if got := second.TakeSpare(limit); first.Bytes() != limit/2 || got < limit/8 || b.Used() > limit/4*3 {
			t.Errorf("the first has %d of %d, and the second %d", first.Bytes(), limit, got)
		}
	})
}
