package sim

import "time"

// timer is one future event. Tasks, packets and leases each embed theirs, so
// setting one allocates nothing.
type timer struct {
	at    time.Duration
	order uint64 // breaks ties: the timer that was set first fires first
	heap  *heap  // nil while it is not set
	slot  int
	fire  func()
}

func (t *timer) before(u *timer) bool {
	return t.at < u.at || t.at == u.at && t.order < u.order
}

// soon is longer than most messages and disk calls take.
const soon = 10 * time.Millisecond

// timers is all that are set. Those that fire soon are few at a time, and come
// and go so often that they are kept from having to pass all the others.
type timers struct {
	now       *time.Duration
	near, far heap
	sets      uint64
}

func (s *timers) next() *timer {
	near, far := s.near.top(), s.far.top()
	if near == nil || far != nil && far.before(near) {
		return far
	}
	return near
}

func (s *timers) set(t *timer, at time.Duration) {
	s.sets++
	t.order = s.sets
	s.postpone(t, at)
}

// postpone is set for a timer that keeps its place among ties.
func (s *timers) postpone(t *timer, at time.Duration) {
	t.cancel()
	t.at, t.heap = at, &s.far
	if at-*s.now < soon {
		t.heap = &s.near
	}
	*t.heap = append(*t.heap, t)
	t.heap.rise(t, len(*t.heap)-1)
}

// cancel takes the timer out at once, since most are deadlines that never come.
func (t *timer) cancel() {
	if t.heap != nil {
		t.heap.remove(t.slot)
		t.heap = nil
	}
}

// heap is a binary heap.
type heap []*timer

func (h heap) top() *timer {
	if len(h) == 0 {
		return nil
	}
	return h[0]
}

func (h *heap) remove(hole int) {
	end := len(*h) - 1
	last := (*h)[end]
	(*h)[end], *h = nil, (*h)[:end]
	if hole != end {
		h.rise(last, h.sink(hole))
	}
}

// sink moves a hole down to a leaf, and returns where that is.
func (h heap) sink(hole int) int {
	for child := 2*hole + 1; child < len(h); child = 2*hole + 1 {
		if child+1 < len(h) && h[child+1].before(h[child]) {
			child++
		}
		h.place(h[child], hole)
		hole = child
	}
	return hole
}

// rise moves a hole up until t belongs in it.
func (h heap) rise(t *timer, hole int) {
	for hole > 0 && t.before(h[(hole-1)/2]) {
		h.place(h[(hole-1)/2], hole)
		hole = (hole - 1) / 2
	}
	h.place(t, hole)
}

func (h heap) place(t *timer, index int) { h[index], t.slot = t, index }
