package sim

import "time"

// killed is the panic that unwinds the tasks of a dead process.
type killed struct{}

// task is a coroutine, and the work that it is lent to at present.
type task struct {
	world  *World
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()

	process   *Process
	slot      int // in process.tasks
	id        uint64
	name      string
	body      func()
	offloaded bool

	timer      timer
	queue      *waitQueue
	prev, next *task
}

func (t *task) String() string { return t.process.name + "[" + t.name + "]" }

// spawn reuses a coroutine if it can: a new one has to grow its stack again,
// and under the race detector each one that ends leaks memory.
func (w *World) spawn(p *Process, name string, body func()) {
	var t *task
	if last := len(w.spare) - 1; last >= 0 {
		t, w.spare = w.spare[last], w.spare[:last]
	} else {
		t = newTask()
		t.world = w
	}
	t.process, t.slot, t.id, t.name, t.body = p, len(p.tasks), w.newID(), name, body
	p.tasks = append(p.tasks, t)
	w.ready = append(w.ready, t)
}

func (t *task) run() {
	defer t.finish()
	if t.process.alive {
		t.body()
	}
}

func (t *task) finish() {
	p := t.process
	switch r := recover(); r.(type) {
	case nil, killed:
	default:
		t.world.Fail(panicError("task "+t.name+" of process "+p.name, r))
	}
	last := len(p.tasks) - 1
	p.tasks[t.slot] = p.tasks[last]
	p.tasks[t.slot].slot = t.slot
	p.tasks = p.tasks[:last]
	t.process, t.body, t.offloaded = nil, nil, false
	t.world.spare = append(t.world.spare, t)
}

// park hands control to the scheduler until something has made the task ready.
func (t *task) park() {
	if !t.world.carryOn(t) {
		t.yield(struct{}{})
	}
	t.unwindIfDead()
}

func (t *task) unwindIfDead() {
	if t != nil && !t.process.alive {
		panic(killed{})
	}
}

func (t *task) wake() {
	t.stopWaiting()
	t.world.ready = append(t.world.ready, t)
}

func (t *task) stopWaiting() {
	t.timer.cancel()
	if t.queue != nil {
		t.queue.remove(t)
	}
}

// giveWay lets other tasks run, and no time pass.
func (t *task) giveWay() {
	t.wake()
	t.park()
}

func (t *task) sleep(d time.Duration) { t.sleepUntil(t.world.in(d)) }

func (t *task) sleepUntil(at time.Duration) {
	if at != never {
		t.world.timers.set(&t.timer, max(at, t.world.now))
	}
	t.park()
}

// wait blocks until the queue is woken or the deadline, in true time, comes.
func (t *task) wait(q *waitQueue, deadline time.Duration) {
	q.add(t)
	t.sleepUntil(deadline)
}

// dawdle stands for the operating system's scheduler. Mostly it just lets other
// tasks in, and now and then it takes long enough for a round trip to overtake.
func (t *task) dawdle() {
	if d := &t.world.dice; d.oneIn(32) {
		t.sleep(d.upTo(time.Millisecond))
	} else {
		t.giveWay()
	}
}

// mayDawdle is for a blocking call that has no need to block this time.
func (t *task) mayDawdle() {
	if t.world.dice.oneIn(2) {
		t.dawdle()
	}
}

// waitQueue is the tasks that wait for one thing, linked through themselves.
// It keeps no order, as the scheduler would shuffle it anyway.
type waitQueue struct{ first *task }

func (q *waitQueue) add(t *task) {
	t.queue, t.prev, t.next = q, nil, q.first
	if q.first != nil {
		q.first.prev = t
	}
	q.first = t
}

func (q *waitQueue) remove(t *task) {
	if t.prev != nil {
		t.prev.next = t.next
	} else {
		q.first = t.next
	}
	if t.next != nil {
		t.next.prev = t.prev
	}
	t.queue = nil
}

func (q *waitQueue) wakeAll() {
	for q.first != nil {
		q.first.wake()
	}
}
