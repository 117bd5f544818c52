package event

import (
	"fmt"
	"slices"
)

// Page is a stretch of a merge as it crosses the wire.
type Page struct {
	Batch   Batch    // nil if the page is empty
	Stories []uint32 // each event's story; empty if all are story 0
	Last    bool     // the merge has ended
}

// Block returns the page's events.
func (p Page) Block() Block {
	if p.Batch == nil {
		return Block{}
	}
	return Block{Records: p.Batch.Records(), Stories: p.Stories}
}

// Sieve picks the events for a page.
type Sieve interface {
	// Passes reports whether an event belongs in the page. Its error ends the merge.
	Passes(Record) (bool, error)
	// Tired reports, once, that it has done enough work for one page.
	Tired() bool
}

// Pager cuts a merge into pages.
type Pager struct {
	Merger              *Merger
	MaxBytes, MaxEvents int
	Sieve               Sieve // nil passes all

	builder Builder
	stories []uint32
	dropped int // the bytes that the sieve has kept out of this page
}

// sievedPages is how many pages' worth a sieve may drop before a page ends as it is, even
// empty. That shows the reader that the search goes on, and the pager that the reader is there.
const sievedPages = 16

// Next returns the next page, which ends at the first limit that it reaches.
// It passes on the merger's error, and when called again goes on with the
// same page.
func (p *Pager) Next() (Page, error) {
	page := Page{}
	for p.builder.Size() < p.MaxBytes && p.builder.Len() < p.MaxEvents && p.dropped < sievedPages*p.MaxBytes {
		most := p.MaxEvents - p.builder.Len()
		if p.Sieve != nil {
			if p.Sieve.Tired() {
				break
			}
			most = 1
		}
		s, err := p.Merger.NextStretch(p.MaxBytes-max(p.builder.Size(), HeaderBytes), most)
		if err != nil {
			return Page{}, err
		}
		if s.Count == 0 {
			page.Last = true
			break
		}
		if p.Sieve != nil {
			passes, err := p.Sieve.Passes(s.Records.First())
			if err != nil {
				return Page{}, err
			}
			if !passes {
				p.dropped += len(s.Records)
				continue
			}
		}
		if s.Story != 0 && p.stories == nil {
			p.stories = make([]uint32, p.builder.Len(), p.builder.Len()+s.Count)
		}
		for i := 0; i < s.Count && p.stories != nil; i++ {
			p.stories = append(p.stories, s.Story)
		}
		p.builder.AddStretch(s)
	}
	page.Batch, page.Stories, p.stories, p.dropped = p.builder.Finish(), p.stories, nil, 0
	return page, nil
}

// ParsePage checks a page that came for a list of storyCount stories.
func ParsePage(body []byte, stories []uint32, storyCount int) (Block, error) {
	if len(body) == 0 {
		return Block{}, nil
	}
	batch, err := Parse(body)
	if err != nil {
		return Block{}, err
	}
	if len(stories) > 0 && (len(stories) != batch.Len() || int64(slices.Max(stories)) >= int64(storyCount)) {
		return Block{}, fmt.Errorf("%w: its list of stories does not fit it", ErrBadBatch)
	}
	return Block{Records: batch.Records(), Stories: stories}, nil
}
