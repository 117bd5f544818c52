package sim

import (
	"iter"
	"sync"
)

// kept is the tasks that closed worlds have left, which is all that worlds share.
var kept struct {
	sync.Mutex
	wanted bool
	tasks  []*task
}

// KeepCoroutines has worlds pass their coroutines on to later ones from now on,
// rather than end them. It is for programs that run many, and changes no history.
func KeepCoroutines() {
	kept.Lock()
	defer kept.Unlock()
	kept.wanted = true
}

func newTask() (t *task) {
	kept.Lock()
	defer kept.Unlock()
	if last := len(kept.tasks) - 1; last >= 0 {
		t, kept.tasks = kept.tasks[last], kept.tasks[:last]
		return t
	}
	t = &task{}
	t.timer.fire = t.wake
	t.resume, t.stop = iter.Pull(t.serve)
	return t
}

func retire(finished []*task) {
	kept.Lock()
	defer kept.Unlock()
	for _, t := range finished {
		if kept.wanted {
			t.world, kept.tasks = nil, append(kept.tasks, t)
		} else {
			t.stop()
		}
	}
}

func (t *task) serve(yield func(struct{}) bool) {
	t.yield = yield
	for more := true; more; more = yield(struct{}{}) {
		growStack(-1)
		t.run()
	}
}

// growStack gives a coroutine the stack that it will need, while there is
// nothing on it to copy. The collector shrinks those of idle ones.
//
//go:noinline
func growStack(i int) byte {
	if i < 0 {
		return 0 // the frame is reserved, and need not be cleared
	}
	var frame [12 << 10]byte
	return frame[i]
}
