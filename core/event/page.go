package event

import (
	"errors"
	"fmt"
	"slices"
)

// Page is a stretch of a merge as it crosses the wire.
type Page struct {
	Batch   Batch    // nil if the page is empty
	Stories []uint32 // each event's story; empty if all are story 0
	Last    bool     // the merge has ended
	Packed  *Packed  // in place of the batch, with events of
	Story   uint32
}

// Block returns the page's events.
func (p Page) Block() Block {
	if p.Batch == nil {
		return Block{}
	}
	return Block{Records: p.Batch.Records(), Stories: p.Stories}
}

// ErrPause is the error with which a run that has found little for long ends a page as it is, even empty. That
// shows the reader that a search goes on, and the pager's user that the reader is there.
var ErrPause = errors.New("the merge pauses")

// Pager cuts a merge into pages.
type Pager struct {
	Merger              *Merger
	MaxBytes, MaxEvents int

	builder  Builder
	stories  []uint32
	previous int     // how many of those the last page had
	packed   Stretch // has a page to itself, after those that are in the builder
}

// Next returns the next page, which ends at the first limit that it reaches.
// It passes on the merger's error, and when called again goes on with the
// same page.
func (p *Pager) Next() (Page, error) {
	page := Page{}
	for p.packed.Packed == nil && p.builder.Size() < p.MaxBytes && p.builder.Len() < p.MaxEvents {
		s, err := p.Merger.NextStretch(p.MaxBytes-max(p.builder.Size(), HeaderBytes), p.MaxEvents-p.builder.Len())
		if err != nil && !errors.Is(err, ErrPause) {
			return Page{}, err
		}
		if s.Count == 0 {
			p.packed, page.Last = *s, err == nil && s.Packed == nil
			break
		}
		if s.Story != 0 && p.stories == nil {
			p.stories = make([]uint32, p.builder.Len(), max(p.builder.Len()+s.Count, p.previous+p.previous/16))
		}
		for i := 0; i < s.Count && p.stories != nil; i++ {
			p.stories = append(p.stories, s.Story)
		}
		p.builder.AddStretch(s)
	}
	if p.builder.Len() == 0 {
		page.Packed, page.Story, p.packed = p.packed.Packed, p.packed.Story, Stretch{}
	}
	page.Batch, page.Stories, p.stories = p.builder.Finish(), p.stories, nil
	p.previous = len(page.Stories)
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
