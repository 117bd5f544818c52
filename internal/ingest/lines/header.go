package lines

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
)

const (
	usualDelimiters = ",;\t|"
	// maxTitleRows bounds the search for a header.
	maxTitleRows = 50
	// maxTitleBytes is how much of each skipped row is kept for messages.
	maxTitleBytes = 1024
)

// sepLine is how a file tells Excel its delimiter.
var sepLine = regexp.MustCompile(`^"?(?i:sep)=([\t -~])"?[\s,;]*$`)

// readHeader finds the first record that has the time's column, or just the
// first if there is no time. Any error is fatal.
func (r *Reader) readHeader() error {
	above, err := r.findHeader()
	if e, ok := err.(*Error); ok {
		e.Fatal = true
		return e
	}
	if r.table.header.Line == 0 && len(above) > 0 {
		widest := slices.MaxFunc(above, func(a, b Record) int { return countColumns(a.Data) - countColumns(b.Data) })
		return &Error{Line: widest.Line, Fatal: true,
			Cause: fmt.Sprintf("no column is named %q in the header %s", r.opts.key, quote(widest.Data)),
			Next:  "check --time-key and --delimiter, and that the file has a header"}
	}
	for _, rec := range above {
		r.note(rec.Line, "skipped %s above the header", quote(rec.Data))
	}
	return err
}

// findHeader returns the starts of the records that it passed over.
func (r *Reader) findHeader() (above []Record, err error) {
	delimiters := usualDelimiters
	if r.opts.delimiter != 0 {
		delimiters = string(r.opts.delimiter)
	}
	for len(above) <= maxTitleRows {
		r.table.row.splitOn(delimiters)
		rec, err := r.record()
		if err != nil {
			return above, err
		}
		if sep := sepLine.FindSubmatch(rec.Data); sep != nil {
			if r.opts.delimiter == 0 {
				delimiters = string(sep[1])
			}
			continue
		}
		if s := bestSplit(rec.Data, delimiters, r.opts.key); r.opts.key == "" || s.matches > 0 {
			return above, r.adopt(rec, s)
		}
		above = append(above, Record{Line: rec.Line, Data: bytes.Clone(rec.Data[:min(len(rec.Data), maxTitleBytes)])})
	}
	return above, io.EOF
}

func (r *Reader) adopt(header Record, s split) error {
	if s.matches > 1 {
		return &Error{Line: header.Line, Cause: fmt.Sprintf("%d columns are named %q", s.matches, r.opts.key),
			Next: "rename all but one"}
	}
	t := &r.table
	t.header = Record{Line: header.Line, Data: bytes.Clone(header.Data)}
	t.names, t.times = s.names, s.times
	for i, name := range s.names {
		if len(name) > 0 {
			t.named = i + 1
		}
	}
	// A lone name may be a title, which says nothing of the delimiter.
	if len(s.names) > 1 || r.opts.key != "" {
		t.row.splitOn(string(s.delimiter))
	}
	return nil
}

// A split is a header as read with one delimiter.
type split struct {
	delimiter byte
	names     [][]byte
	times     []int // These columns match the key best.
	matches   int   // So many columns match equally well.
}

// bestSplit picks the delimiter that gives the most columns, among the delimiters that
// give a column named key.
func bestSplit(header []byte, delimiters, key string) (best split) {
	for _, delimiter := range []byte(delimiters) {
		s := split{delimiter: delimiter, names: names(header, delimiter)}
		if key != "" {
			s.times, s.matches = findColumns(s.names, key)
		}
		if (key == "" || s.matches > 0) && len(s.names) > len(best.names) {
			best = s
		}
	}
	return best
}

func countColumns(record []byte) int { return len(bestSplit(record, usualDelimiters, "").names) }

// findColumns finds the column named key, or else one for each name in it.
func findColumns(names [][]byte, key string) (columns []int, matches int) {
	if column, matches := findColumn(names, key); matches > 0 {
		return []int{column}, matches
	}
	for _, part := range splitKey(key) {
		column, n := findColumn(names, part)
		if n == 0 {
			return nil, 0
		}
		columns, matches = append(columns, column), max(matches, n)
	}
	return columns, matches
}

func findColumn(names [][]byte, key string) (column, matches int) {
	best := looseMatch
	for i, name := range names {
		switch m := matchName(name, key); {
		case m > best:
			best, column, matches = m, i, 1
		case m == best:
			column, matches = i, matches+1
		}
	}
	return column, matches
}
