package event

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
)

// Block is some records in order, and the story that each belongs to, as an
// index into a list that the caller has. Equal events sort by that index.
type Block struct {
	Records Records
	Story   uint32   // the story of every record, unless
	Stories []uint32 // there is one here for each
	// KeyOnly marks a Run's block of one record without its payload. A Merger asks the
	// run again when that key is due, and then gets the event itself.
	// If the key is only a bound on what follows, the run may also have none to give then.
	KeyOnly bool
	// Packed, if set with KeyOnly, is the events from that key on, which a Pager passes on as they are.
	Packed *Packed
}

// Packed is events of one story as they lie in a file. No other event of a merge may have a key from their first to their last.
type Packed struct {
	Body        []byte
	Bytes       int // as records
	First, Last Key
}

// Bound returns a block that tells a merge that its run has no event before a key.
func Bound(key Key, story uint32) Block {
	return Block{Records: Records{}.Append(key, nil), Story: story, KeyOnly: true}
}

// Place is how far a merge has got. The zero value is before all events.
type Place struct {
	Last  Record
	Story uint32
	// WholeKey is true if it is also past all other events with the key of Last.
	WholeKey bool
}

// Pop removes the first record. There must be one.
func (b *Block) Pop() (Record, uint32) {
	r, story := b.Records.First(), b.Story
	b.Records = b.Records[len(r):]
	if len(b.Stories) > 0 {
		story, b.Stories = b.Stories[0], b.Stories[1:]
	}
	return r, story
}

// Where returns the records that keep is true of. It copies them only if that is not all.
func (b Block) Where(keep func(r Record, story uint32) bool) Block {
	kept, all := Block{Story: b.Story}, true
	for rest := b; len(rest.Records) > 0; {
		from := rest
		switch r, story := rest.Pop(); {
		case !keep(r, story):
			if all {
				all = false
				kept.Records = slices.Clone(b.Records[:len(b.Records)-len(from.Records)])
				kept.Stories = slices.Clone(b.Stories[:len(b.Stories)-len(from.Stories)])
			}
		case !all:
			kept.Records = append(kept.Records, r...)
			if len(b.Stories) > 0 {
				kept.Stories = append(kept.Stories, story)
			}
		}
	}
	if all {
		return b
	}
	return kept
}

// Join returns the block with more records, which need not sort after its own. It does not copy the first that it is given.
func (b Block) Join(more Records, story uint32) Block {
	if len(b.Records) == 0 {
		return Block{Records: slices.Clip(more), Story: story}
	}
	if b.Stories == nil && story != b.Story {
		b.Stories = slices.Repeat([]uint32{b.Story}, b.Records.Len())
	}
	if b.Stories != nil {
		for range more.All() {
			b.Stories = append(b.Stories, story)
		}
	}
	b.Records = append(b.Records, more...)
	return b
}

// Numbered is some records of a block, and their numbers there.
type Numbered struct {
	Records []Record
	Numbers []int
}

// ByStory returns each story's records.
func (b Block) ByStory() map[uint32]Numbered {
	stories := map[uint32]Numbered{}
	for i := 0; len(b.Records) > 0; {
		r, story := b.Pop()
		each := stories[story]
		for {
			each.Records, each.Numbers, i = append(each.Records, r), append(each.Numbers, i), i+1
			if len(b.Records) == 0 || len(b.Stories) > 0 && b.Stories[0] != story {
				break
			}
			r, _ = b.Pop()
		}
		stories[story] = each
	}
	return stories
}

// Run is a sorted sequence of events, read a block at a time.
type Run interface {
	// Next returns a block that stays valid until the next call, or an empty
	// one at the end. After an error it may be called again.
	Next() (Block, error)
}

// Source is a run, and a span that holds all of its events.
type Source struct {
	Span Span
	Run  Run
	// Client and Index may complete a key that no event sorts below. A load that
	// gives all its lines one time has runs that differ in nothing else.
	Client uint64
	Index  uint32
}

func (s *Source) least() Key { return Key{s.Span.Start, s.Client, s.Index} }

// InMemory returns a run of a single block.
func InMemory(b Block) Run { return &memoryRun{b} }

type memoryRun struct{ block Block }

func (r *memoryRun) Next() (Block, error) {
	b := r.block
	r.block = Block{}
	return b, nil
}

// Merger yields the events of many runs in order, each once. It reads nothing
// from a run until the merge reaches the start of its span, so its memory goes
// with the number of runs that overlap, not with the number of runs.
type Merger struct {
	waiting []Source // not yet begun, by start
	heap    []slot   // begun, by their next record
	advance bool     // the top of the heap has been yielded

	last      Record // what was yielded last, to know its duplicates by
	lastStory uint32
	wholeKey  bool   // last is only the key with which packed events ended
	twin      bool   // last is equal to the event before it
	saved     []byte // holds last once its block is gone
	stretch   Stretch
}

// savedBytesMax keeps a large event from staying in memory after it has passed.
const savedBytesMax = 4 << 10

// slot has beside a cursor the time of its head, which decides most comparisons.
type slot struct {
	time uint64
	*cursor
}

type cursor struct {
	run   Run
	from  Records // head and rest
	rest  Block
	head  Record
	story uint32
	cold  int  // the bytes at the end of rest that have not been touched
	sum   byte // keeps the compiler from leaving the touches out
}

// NewMerger returns the merge of the sources, and takes the slice over.
func NewMerger(sources []Source) *Merger {
	slices.SortStableFunc(sources, func(a, b Source) int { return a.least().Compare(b.least()) })
	return &Merger{waiting: sources}
}

// Place returns how far the merge has got. It is valid until the merge goes on.
func (m *Merger) Place() Place { return Place{m.last, m.lastStory, m.wholeKey} }

// SkipThrough passes over the events up to a place. It passes on a run's error, and may then be called again.
func (m *Merger) SkipThrough(p Place) error {
	for {
		if err := m.prepare(); err != nil || len(m.heap) == 0 {
			return err
		}
		top := m.heap[0]
		passed := cmp.Or(Compare(top.head, p.Last), cmp.Compare(top.story, p.Story)) <= 0 || p.WholeKey && top.head.Key() == p.Last.Key()
		if !passed {
			return nil
		}
		m.advance = true
	}
}

// prepare puts the next event at the top of the heap, if there is one.
func (m *Merger) prepare() error {
	for {
		if err := m.findTop(); err != nil || len(m.heap) == 0 || !m.heap[0].rest.KeyOnly || m.heap[0].rest.Packed != nil {
			return err
		}
		m.advance = true
	}
}

func (m *Merger) findTop() error {
	if m.advance {
		if err := m.advanceTop(); err != nil {
			return err
		}
	}
	for len(m.waiting) > 0 && (len(m.heap) == 0 || m.heap[0].reaches(&m.waiting[0])) {
		if err := m.begin(); err != nil {
			return err
		}
	}
	return nil
}

// Next returns the next event, valid until the next call, or nil at the end.
// It passes on a run's error, and when called again asks that run again. It is not for runs with packed blocks.
func (m *Merger) Next() (Record, uint32, error) {
	for {
		if err := m.prepare(); err != nil || len(m.heap) == 0 {
			return nil, 0, err
		}
		top := m.heap[0]
		m.advance = true
		m.twin = m.last != nil && m.last.Time() == top.time && bytes.Equal(m.last, top.head)
		repeat := m.twin && m.lastStory == top.story
		m.last, m.lastStory, m.wholeKey = top.head, top.story, false
		if cap(m.saved) > savedBytesMax {
			m.saved = nil
		}
		if !repeat || top.rest.Packed != nil { // The key of packed events only looks like an empty event.
			return top.head, top.story, nil
		}
	}
}

func (m *Merger) begin() error {
	run := m.waiting[0].Run
	block, err := run.Next()
	if err != nil {
		return err
	}
	m.waiting[0] = Source{}
	m.waiting = m.waiting[1:]
	if len(block.Records) == 0 {
		return nil
	}
	c := slot{cursor: &cursor{run: run, rest: block, cold: len(block.Records)}}
	c.pop()
	m.heap = append(m.heap, c)
	m.siftUp(len(m.heap) - 1)
	return nil
}

func (m *Merger) advanceTop() error {
	top := &m.heap[0]
	if len(top.rest.Records) == 0 {
		m.saved = append(m.saved[:0], m.last...)
		m.last, m.stretch.Records = m.saved, nil
		block, err := top.run.Next()
		if err != nil {
			return err
		}
		top.rest, top.cold = block, len(block.Records)
	}
	m.advance = false
	if len(top.rest.Records) > 0 {
		top.warm()
		top.pop()
	} else {
		end := len(m.heap) - 1
		m.heap[0], m.heap[end] = m.heap[end], slot{}
		m.heap = m.heap[:end]
	}
	m.siftDown()
	return nil
}

// siftDown is written out because container/heap's calls through an interface would be most of the cost of an event.
// Where many runs take turns, the top mostly belongs near the bottom. So it goes all the way down, which takes no
// branch that could be mispredicted, and then up.
func (m *Merger) siftDown() {
	h, i := m.heap, 0
	if len(h) < 2 {
		return
	}
	top := h[0]
	for child := 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) {
			_, less := bits.Sub64(h[child+1].time, h[child].time, 0)
			if h[child+1].time == h[child].time && h[child+1].before(h[child]) {
				less = 1
			}
			child += int(less)
		}
		h[i] = h[child]
	}
	h[i] = top
	m.siftUp(i)
}

func (m *Merger) siftUp(i int) {
	for h := m.heap; i > 0 && h[i].before(h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
}

func (c *slot) pop() {
	c.from = c.rest.Records
	c.head, c.story = c.rest.Pop()
	c.time = c.head.Time()
}

// warm brings the next few events into the processor's cache all at once. The processor cannot foresee the
// reads of a hundred runs by turns, and would otherwise wait for memory at each event.
func (c *cursor) warm() {
	const lineBytes, aheadBytes = 64, 2 << 10
	rest := c.rest.Records
	if len(rest)-c.cold > aheadBytes/4 {
		return
	}
	from, sum := max(len(rest)-c.cold, 0), byte(0)
	to := min(from+aheadBytes, len(rest))
	for i := from; i < to; i += lineBytes {
		sum += rest[i]
	}
	c.cold, c.sum = len(rest)-to, sum
}

func (c slot) reaches(s *Source) bool {
	return c.time >= s.Span.Start && c.head.Key().Compare(s.least()) >= 0
}

func (c slot) before(o slot) bool {
	return c.time < o.time || c.time == o.time && c.tiesBefore(o.cursor)
}

func (c *cursor) tiesBefore(o *cursor) bool {
	return cmp.Or(Compare(c.head, o.head), cmp.Compare(c.story, o.story)) < 0
}

// BufferShare returns how many bytes each of the runs with these spans may
// buffer for a merge of them all to stay near the budget.
func BufferShare(spans []Span, budget int) int {
	const least, most = 1 << 10, 1 << 20
	return min(max(budget/Depth(spans), least), most)
}

// Depth returns how many of the spans overlap at most, and at least 1.
func Depth(spans []Span) int {
	starts, ends := make([]uint64, len(spans)), make([]uint64, len(spans))
	for i, s := range spans {
		starts[i], ends[i] = s.Start, s.End
	}
	slices.Sort(starts)
	slices.Sort(ends)
	deepest, ended := 1, 0
	for begun, start := range starts {
		for ended < begun && ends[ended] <= start {
			ended++
		}
		deepest = max(deepest, begun+1-ended)
	}
	return deepest
}
