package event

import "math"

// Stretch is events of one story that follow each other both in a merge and in memory.
type Stretch struct {
	Records Records
	Count   int
	Story   uint32
	Packed  *Packed // in place of the records
	// Twin is true if the first event is also the one before it in the merge, which was of another story.
	Twin bool
	last int // where the last record starts
}

// NextStretch is Next, with the events after it that no other run comes between. It
// takes another only while it is below both limits. Runs seldom interleave closely,
// so most of a merge goes by without touching the heap, and is copied in large sections.
// The stretch is empty at the end and after an error. It is valid until the next call.
func (m *Merger) NextStretch(maxBytes, maxEvents int) (*Stretch, error) {
	first, story, err := m.Next()
	s := &m.stretch // Where runs take turns, to copy it would cost as much as the heap does.
	if first == nil {
		*s = Stretch{}
		return s, err
	}
	top := m.heap[0].cursor
	if packed := top.rest.Packed; packed != nil {
		m.last, m.wholeKey = Record(Records{}.Append(packed.Last, nil)), true
		*s = Stretch{Story: story, Packed: packed}
		return s, nil
	}
	all, end, last, count := top.from, len(first), 0, 1
	if len(top.rest.Stories) == 0 && end < len(all) && !m.overtaken(Record(all[end:]).Time()) {
		// Equal keys are left to Next, which knows a duplicate.
		for previous, rival := first.Key(), m.rival(); end < min(len(all), maxBytes) && count < maxEvents; count++ {
			r := all[end:].First()
			key := r.Key()
			if !previous.before(key) || !key.before(rival) {
				break
			}
			previous, last, end = key, end, end+len(r)
		}
		top.rest.Records, m.last = all[end:], Record(all[last:end:end])
	}
	s.Records, s.Count, s.Story, s.Packed, s.Twin, s.last = all[:end:end], count, story, nil, m.twin, last
	return s, nil
}

// overtaken is a quick test of whether another run has an event before a time.
func (m *Merger) overtaken(t uint64) bool { return len(m.heap) > 1 && m.heap[1].time < t }

// rival returns a key that no event of any run but the top one sorts below.
func (m *Merger) rival() Key {
	rival := Key{Time: math.MaxUint64}
	if len(m.waiting) > 0 {
		rival = m.waiting[0].least()
	}
	for _, c := range m.heap[1:min(3, len(m.heap))] {
		if key := c.head.Key(); key.before(rival) {
			rival = key
		}
	}
	return rival
}

// AddStretch copies in events that sort at or after all before them.
func (b *Builder) AddStretch(s *Stretch) {
	b.last = b.begin(len(s.Records)) + s.last
	b.buf, b.count, b.lastTime = append(b.buf, s.Records...), b.count+s.Count-1, Record(s.Records[s.last:]).Time()
}
