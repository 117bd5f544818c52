package web

import (
	"bytes"
	"context"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// These constants bound a page.
const (
	pageEvents    = 200
	maxRowBytes   = 8 << 10
	maxRowMatches = 16
)

// A page is a run of a replay's events, with cursors if there are more on either side.
type page struct {
	Events []row  `json:"events"`
	Older  string `json:"older,omitempty"`
	Newer  string `json:"newer,omitempty"`
	outcome
}

// A row is an event as the json format has it, but with only the start of a long payload.
type row struct {
	Time    string  `json:"time"`
	Story   string  `json:"story"`
	Client  uint64  `json:"client,string"`
	Index   uint32  `json:"index"`
	Text    *string `json:"data,omitempty"`
	Binary  []byte  `json:"data_base64,omitempty"`
	Bytes   int     `json:"bytes"`
	Matches [][]int `json:"matches,omitempty"`

	cursor cursor
	data   []byte
}

// newRow keeps nothing of e's memory.
func newRow(e client.Event) row {
	n := min(len(e.Data), maxRowBytes)
	for n < len(e.Data) && n > maxRowBytes-utf8.UTFMax && !utf8.RuneStart(e.Data[n]) {
		n--
	}
	return row{cursor: cursorAt(e), data: bytes.Clone(e.Data[:n]), Bytes: len(e.Data)}
}

// pageAfter returns the first events of q that come after a cursor, or with nil the oldest.
func pageAfter(ctx context.Context, c *client.Client, q client.Query, after *cursor) (p page, err error) {
	if after != nil && after.at().After(q.Since) {
		q.Since = after.at()
	}
	more := false
	replay := c.Replay(ctx, q)
	for e := range replay.All() {
		if after != nil && !after.before(cursorAt(e)) {
			continue
		}
		if len(p.Events) == pageEvents {
			more = true
			break
		}
		p.Events = append(p.Events, newRow(e))
	}
	if err := p.note(replay, len(p.Events) > 0); err != nil {
		return p, err
	}
	return p, p.finish(q.Grep, after != nil, more)
}

// pageBefore returns the last events of q that come before a cursor, or with nil the newest.
func pageBefore(ctx context.Context, c *client.Client, q client.Query, before *cursor) (p page, err error) {
	const want = pageEvents + 1 // The extra event shows whether there are older events.
	if before != nil && (q.Until.IsZero() || before.at().Before(q.Until)) {
		// A playback cannot end among the events of one time, so these events are read from their start.
		q.Until = before.at()
		if !q.Until.Before(q.Since) {
			ties := q
			ties.Since, ties.Until = before.at(), before.at().Add(time.Nanosecond)
			if err := p.prepend(c.Replay(ctx, ties), want, before); err != nil {
				return p, err
			}
		}
	}
	if lack := want - len(p.Events); lack > 0 {
		if err := p.prepend(c.Playback(ctx, q, lack), lack, nil); err != nil {
			return p, err
		}
	}
	more := len(p.Events) == want
	if more {
		p.Events = p.Events[1:]
	}
	return p, p.finish(q.Grep, more, before != nil)
}

// prepend puts the last n events of a replay, up to the cursor unless that is nil, in front of the page's.
func (p *page) prepend(replay *client.Replay, n int, before *cursor) error {
	var rows []row
	for e := range replay.All() {
		if before != nil && !cursorAt(e).before(*before) {
			break
		}
		rows = append(rows, newRow(e))
		if len(rows) > n {
			rows = rows[1:]
		}
	}
	p.Events = slices.Concat(rows, p.Events)
	return p.note(replay, len(p.Events) > 0)
}

// finish spells out the rows that have stayed, and the ways on from them.
func (p *page) finish(grep string, older, newer bool) error {
	if len(p.Events) == 0 {
		p.Events = []row{}
		return nil
	}
	pattern, err := query.NewFilter(grep)
	if err != nil {
		return err
	}
	for i := range p.Events {
		r := &p.Events[i]
		r.Time, r.Story, r.Client, r.Index = lines.FormatTime(r.cursor.at(), nil), r.cursor.story, r.cursor.client, r.cursor.index
		if utf8.Valid(r.data) {
			r.Text = new(string(r.data))
		} else {
			r.Binary = r.data
		}
		r.Matches = slices.DeleteFunc(pattern.Find(r.data, maxRowMatches), func(m []int) bool { return m[0] == m[1] })
	}
	if older {
		p.Older = p.Events[0].cursor.String()
	}
	if newer {
		p.Newer = p.Events[len(p.Events)-1].cursor.String()
	}
	return nil
}
