package syslog

import "sync"

// maxWindow bounds a RELP session's unanswered commands. A sender with a larger window waits, as for a full queue.
const maxWindow = 1024

// A window is the commands of a RELP session that have not been answered. Answers go out in the order of the commands.
type window struct {
	mu        sync.Mutex
	changed   sync.Cond
	open      []*transaction
	ended     bool // No more commands will come.
	abandoned bool // No more answers will go.
}

// A transaction is a command with its answer, which is due once the command's events are durable.
type transaction struct {
	window  *window
	number  int
	answer  string
	waiting int // It counts the events that are not yet durable.
}

func newWindow() *window {
	w := &window{}
	w.changed.L = &w.mu
	return w
}

// change runs under the lock, and wakes whoever waits.
func (w *window) change(edit func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit()
	w.changed.Broadcast()
}

func (w *window) end()     { w.change(func() { w.ended = true }) }
func (w *window) abandon() { w.change(func() { w.abandoned = true }) }

// add waits for room, and returns false if the window is abandoned. All of the transaction's events must have been counted.
func (w *window) add(t *transaction) (added bool) {
	w.change(func() {
		for len(w.open) >= maxWindow && !w.abandoned {
			w.changed.Wait()
		}
		w.open, added = append(w.open, t), !w.abandoned
	})
	return added
}

// takeDue waits until some answers are due, and returns nil when none ever will be.
func (w *window) takeDue() (due []*transaction) {
	w.change(func() {
		for !w.abandoned {
			for len(w.open) > 0 && w.open[0].waiting == 0 {
				due, w.open[0], w.open = append(due, w.open[0]), nil, w.open[1:]
			}
			if due != nil || w.ended && len(w.open) == 0 {
				return
			}
			w.changed.Wait()
		}
	})
	return due
}

func (t *transaction) countEvent()   { t.window.change(func() { t.waiting++ }) }
func (t *transaction) eventDurable() { t.window.change(func() { t.waiting-- }) }
