package web

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

const (
	maxRowBytes   = 8 << 10
	maxRowMatches = 16
	// A row whose first match ends after visibleBytes has an excerpt, which begins leadBytes before that match.
	visibleBytes, leadBytes, excerptBytes = 256, 80, 512
	// maxSearchBytes bounds how much of a page's long payloads is searched for their excerpts.
	maxSearchBytes = 64 << 20
)

// A row is an event as the json format has it, but with only the start of a long payload.
type row struct {
	Time   string `json:"time"`
	Story  string `json:"story"`
	Client uint64 `json:"client,string"`
	Index  uint32 `json:"index"`
	Bytes  int    `json:"bytes"`
	piece
	Excerpt   *piece `json:"excerpt,omitempty"`
	MayRepeat bool   `json:"may_repeat,omitempty"`

	cursor cursor
}

// A piece is some bytes of a payload, and the matches in them.
type piece struct {
	Offset  int     `json:"offset,omitempty"`
	Text    *string `json:"data,omitempty"`
	Binary  []byte  `json:"data_base64,omitempty"`
	Matches [][]int `json:"matches,omitempty"`

	data []byte
}

// A marker makes rows, and finds the matches in them.
type marker struct {
	filter   *query.Filter
	searched int
}

// newMarker returns one for the query's patterns, and for a further one that may be empty.
func newMarker(q client.Query, further string) (marker, error) {
	filter, err := query.Conditions{Greps: append(slices.Clip(q.Greps), further), IgnoreCase: q.IgnoreCase, Words: q.Words}.Compile()
	return marker{filter: filter}, err
}

// printRows prints a follower's events as the rows of a page.
func printRows(w io.Writer, q client.Query) (gateway.Printer, error) {
	m, err := newMarker(q, "")
	return func(batch client.Batch) error {
		m.searched = 0
		for _, e := range batch.Events {
			line, err := lines.MarshalJSON(m.newRow(e))
			if err == nil {
				_, err = w.Write(line)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, err
}

// newRow keeps nothing of e's memory.
func (m *marker) newRow(e client.Event) row {
	r := row{Time: lines.FormatTime(e.Time, nil), Story: e.Story, Client: e.Client, Index: e.Index, Bytes: len(e.Data), MayRepeat: e.MayRepeat, cursor: cursorAt(e)}
	r.piece = m.pieceOf(e.Data, 0, maxRowBytes)
	if start, end := m.firstMatch(e.Data, r.Matches); end > visibleBytes && start > leadBytes {
		r.Excerpt = new(m.pieceOf(e.Data, start-leadBytes, excerptBytes))
	}
	return r
}

// firstMatch goes on beyond the start of a payload in windows that overlap, since a filter does not search a long text at one go.
func (m *marker) firstMatch(data []byte, found [][]int) (start, end int) {
	at := 0
	for len(found) == 0 && m.filter != nil && at+maxRowBytes < len(data) && m.searched < maxSearchBytes {
		at, m.searched = at+maxRowBytes-excerptBytes, m.searched+maxRowBytes
		found = m.find(data[at:min(at+maxRowBytes, len(data))])
	}
	if len(found) == 0 {
		return 0, 0
	}
	return at + found[0][0], at + found[0][1]
}

func (m *marker) find(text []byte) [][]int {
	return slices.DeleteFunc(m.filter.Find(text, maxRowMatches), func(match []int) bool { return match[0] == match[1] })
}

// pieceOf cuts no character in two.
func (m *marker) pieceOf(data []byte, from, length int) piece {
	boundary := func(at int) int {
		for back := 1; 0 < at && at < len(data) && back < utf8.UTFMax && !utf8.RuneStart(data[at]); back++ {
			at--
		}
		return min(at, len(data))
	}
	from = boundary(from)
	p := piece{Offset: from, data: bytes.Clone(data[from:boundary(from+length)])}
	p.Matches = m.find(p.data)
	if utf8.Valid(p.data) {
		p.Text = new(string(p.data))
	} else {
		p.Binary = p.data
	}
	return p
}
