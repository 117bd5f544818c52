package upload

import (
	"sort"
	"sync"
)

// place is where an event stands in the input.
type place struct {
	part int
	line int64
}

// places finds the place of the nth event, counted from 1. It keeps only the
// start of each run of consecutive lines, so most events cost it nothing.
type places struct {
	mu   sync.Mutex
	runs []lineRun
}

type lineRun struct {
	first uint64 // It is the number of the run's first event.
	place
}

// mark begins a run with the nth event.
func (p *places) mark(n uint64, at place) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs = append(p.runs, lineRun{n, at})
}

// of returns the place of an event that has been read and not forgotten.
func (p *places) of(n uint64) place {
	p.mu.Lock()
	defer p.mu.Unlock()
	run := p.runs[p.find(n)]
	return place{run.part, run.line + int64(n-run.first)}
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
