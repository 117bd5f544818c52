package sim

import "time"

// timer is one future event. Tasks, packets and leases each embed theirs, so
// setting one allocates nothing.
type timer struct {
	at    time.Duration
	order uint64 // breaks ties: the timer that was set first fires first
	slot  int    // one more than its index in the heap; 0 while it is not set
	fire  func()
}

func (t *timer) before(u *timer) bool {
	return t.at < u.at || t.at == u.at && t.order < u.order
}

// timers is a binary heap. Most timers are deadlines that never come, so they
// are taken out when cancelled rather than left to expire.
type timers struct {
	heap []*timer
	sets uint64
}

func (h *timers) next() *timer {
	if len(h.heap) == 0 {
		return nil
	}
	return h.heap[0]
}

func (h *timers) set(t *timer, at time.Duration) {
	h.sets++
	t.order = h.sets
	h.postpone(t, at)
}

// postpone is set for a timer that keeps its place among ties.
func (h *timers) postpone(t *timer, at time.Duration) {
	h.cancel(t)
	t.at = at
	h.heap = append(h.heap, t)
	h.rise(t, len(h.heap)-1)
}

func (h *timers) cancel(t *timer) {
	if t.slot == 0 {
		return
	}
	hole, end := t.slot-1, len(h.heap)-1
	last := h.heap[end]
	h.heap[end], h.heap, t.slot = nil, h.heap[:end], 0
	if last != t {
		h.rise(last, h.sink(hole))
	}
}

// sink moves a hole down to a leaf, and returns where that is.
func (h *timers) sink(hole int) int {
	for child := 2*hole + 1; child < len(h.heap); child = 2*hole + 1 {
		if child+1 < len(h.heap) && h.heap[child+1].before(h.heap[child]) {
			child++
		}
		h.place(h.heap[child], hole)
		hole = child
	}
	return hole
}

// rise moves a hole up until t belongs in it.
func (h *timers) rise(t *timer, hole int) {
	for hole > 0 && t.before(h.heap[(hole-1)/2]) {
		h.place(h.heap[(hole-1)/2], hole)
		hole = (hole - 1) / 2
	}
	h.place(t, hole)
}

func (h *timers) place(t *timer, index int) { h.heap[index], t.slot = t, index+1 }
