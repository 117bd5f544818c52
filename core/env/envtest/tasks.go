package envtest

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

var taskCases = []script{
	{name: "GoDoesNotGiveWay", client: envCase.goDoesNotGiveWay},
	{name: "TasksRunOneAtATime", client: envCase.tasksRunOneAtATime},
	{name: "BroadcastWakesAll", client: envCase.broadcastWakesAll},
	{name: "WaitUntilKeepsItsDeadline", client: envCase.waitUntilKeepsItsDeadline},
	{name: "SleepLastsItsTime", client: envCase.sleepLastsItsTime},
	{name: "OffloadGivesWay", client: envCase.offloadGivesWay},
	{name: "OffloadedWorkResumesAsATask", client: envCase.offloadedWorkResumesAsATask},
	{name: "MutexIsFair", client: envCase.mutexIsFair},
	{name: "RandomUsesEveryBit", client: envCase.randomUsesEveryBit},
}

func (c envCase) goDoesNotGiveWay() {
	ran := false
	join := c.start(func() { ran = true })
	c.NewCond().Broadcast()
	c.that(!c.NewCond().WaitUntil(c.Now()), "waited for a deadline that had passed")
	c.that(!ran, "a task ran before its parent blocked")
	join()
}

func (c envCase) tasksRunOneAtATime() {
	const tasks, rounds = 8, 50
	var joins []func()
	total := 0
	for range tasks {
		joins = append(joins, c.start(func() {
			for range rounds {
				read := total
				_ = pattern(1000) // long enough for a task in parallel to get in between
				total = read + 1
				c.Offload(func() {})
			}
		}))
	}
	for _, join := range joins {
		join()
	}
	c.equal(total, tasks*rounds)
}

func (c envCase) offloadedWorkResumesAsATask() {
	const tasks, rounds = 4, 20
	var joins []func()
	total := 0
	count := func() {
		c.Sleep(0)
		read := total
		_ = pattern(1000)
		total = read + 1
	}
	for range tasks {
		joins = append(joins, c.start(func() {
			c.Offload(func() {
				for range rounds {
					c.Resume(count)
				}
			})
			count()
		}))
	}
	for _, join := range joins {
		join()
	}
	c.equal(total, tasks*(rounds+1))
}

func (c envCase) broadcastWakesAll() {
	open, gate := false, c.NewCond()
	var joins []func()
	for range 3 {
		joins = append(joins,
			c.startBlocked(func() {
				for !open {
					gate.Wait()
				}
			}),
			// One that leaves early must not take the others' places with it.
			c.startBlocked(func() { gate.WaitUntil(c.Now().Add(time.Millisecond)) }),
			c.startBlocked(func() { env.Await(gate, c.Now().Add(time.Hour), func() bool { return open }) }))
	}
	c.Sleep(5 * time.Millisecond)
	open = true
	gate.Broadcast()
	for _, join := range joins {
		join()
	}
}

func (c envCase) waitUntilKeepsItsDeadline() {
	c.that(c.Now() > 0, "an instant is not positive")
	cond, deadline := c.NewCond(), c.Now().Add(10*time.Millisecond)
	for cond.WaitUntil(deadline) {
		c.that(c.Now() < deadline.Add(patience), "WaitUntil goes on returning true")
	}
	c.that(c.Now() >= deadline, "WaitUntil gave up early")

	c.Go("broadcast", cond.Broadcast)
	c.that(cond.WaitUntil(c.Now().Add(time.Hour)), "WaitUntil returned false before its deadline")
}

func (c envCase) sleepLastsItsTime() {
	for _, d := range []time.Duration{-time.Second, 0, time.Microsecond, 10 * time.Millisecond} {
		before := c.Now()
		c.Sleep(d)
		slept := c.Now().Sub(before)
		c.that(slept >= max(d, 0), "Sleep(%v) took %v", d, slept)
	}
}

func (c envCase) offloadGivesWay() {
	other, deadline := false, c.Now().Add(patience)
	c.Go("other", func() { other = true })
	for !other {
		worked := false
		c.Offload(func() { worked = true })
		c.that(worked, "Offload returned before its work was done")
		c.that(c.Now() < deadline, "no other task runs during Offload")
	}
}

func (c envCase) mutexIsFair() {
	var order []int
	var joins []func()
	mutex := env.NewMutex(c)
	mutex.Lock()
	for i := range 4 {
		joins = append(joins, c.startBlocked(func() {
			mutex.Lock()
			defer mutex.Unlock()
			order = append(order, i)
			c.Sleep(time.Millisecond)
			order = append(order, i)
		}))
	}
	mutex.Unlock()
	for _, join := range joins {
		join()
	}
	c.equal(order, []int{0, 0, 1, 1, 2, 2, 3, 3})
}

func (c envCase) randomUsesEveryBit() {
	var ones, zeros uint64
	for range 100 {
		r := c.Random()
		ones, zeros = ones|r, zeros|^r
	}
	c.equal(ones&zeros, ^uint64(0))
}

// endUnwinds leaves a task in each blocking call. None may return, and neither
// may the same call when it is deferred.
func endUnwinds(t *testing.T, run EnvHarness) {
	started, unwound := 0, 0
	strand := func(c envCase, name string, block func()) {
		started++
		c.startBlocked(func() {
			defer func() { unwound++ }()
			defer func() {
				block()
				t.Errorf("a deferred %s returned in a process that had ended", name)
			}()
			for {
				block()
			}
		})
	}
	client := func(c envCase) {
		listener, err := c.Listen("idle")
		c.ok(err)
		conn := c.dial()
		strand(c, "Wait", c.NewCond().Wait)
		strand(c, "WaitUntil", func() { c.NewCond().WaitUntil(c.Now().Add(time.Hour)) })
		strand(c, "Sleep", func() { c.Sleep(time.Hour) })
		strand(c, "Offload", func() { c.Offload(func() {}) })
		strand(c, "Accept", func() { listener.Accept() })
		strand(c, "Recv", func() {
			if errOf(conn.Recv()) != nil { // the server may end first
				c.Sleep(time.Hour)
			}
		})
	}
	script{client: client, serve: echo}.play(t, run)
	if unwound != started {
		t.Errorf("%d of %d tasks were unwound", unwound, started)
	}
}
