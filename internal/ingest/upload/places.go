package upload

import (
	"sort"
	"sync"
)

// place is where an event stands in the input.
type place struct {
	part int
	line int64
	more int64 // So many further lines belong to the event.
}

// places finds the place of the nth event, counted from 1. It keeps only the
// start of each run of consecutive events with equally many lines,
// so most events cost it nothing.
type places struct {
	mu   sync.Mutex
	runs []lineRun

	next place // An event in this place would continue the last run. Only the sender uses it.
}

type lineRun struct {
	first uint64 // It is the number of the run's first event.
	place
}

// note takes in the place of the nth event, after that of the event before it.
func (p *places) note(n uint64, at place) {
	continues := at == p.next
	p.next = place{at.part, at.line + at.more + 1, at.more}
	if continues {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs = append(p.runs, lineRun{n, at})
}

// of returns the place of an event that has been read and not forgotten.
func (p *places) of(n uint64) place {
	p.mu.Lock()
	defer p.mu.Unlock()
	run := p.runs[p.find(n)]
	return place{run.part, run.line + int64(n-run.first)*(run.more+1), run.more}
}

// forgetBefore bounds the memory that an endless input takes.
func (p *places) forgetBefore(n uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs = p.runs[max(p.find(n), 0):]
}

func (p *places) find(n uint64) int {
	return sort.Search(len(p.runs), func(i int) bool { return p.runs[i].first > n }) - 1
}
