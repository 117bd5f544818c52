package lines

import (
	"bytes"
	"slices"
	"strings"

	"github.com/buger/jsonparser"
)

// splitKey returns the names in a --time-key such as Date,Time, or nil if it has only one.
func splitKey(key string) (parts []string) {
	if !strings.Contains(key, ",") {
		return nil
	}
	for part := range strings.SplitSeq(key, ",") {
		parts = append(parts, strings.TrimSpace(part))
	}
	return parts
}

// appendPart adds the value under the i-th name of a --time-key to the values under the names before.
func appendPart(text []byte, i int, value []byte) []byte {
	if i == 1 && isDigit(value[0]) { // Spreadsheets add midnight to a bare date.
		text = bytes.TrimSuffix(bytes.TrimSuffix(text, []byte(" 00:00:00")), []byte("T00:00:00"))
	}
	if i > 0 {
		text = append(text, ' ')
	}
	return append(text, value...)
}

// A cell is a column of a CSV record or a member of a JSON object.
type cell struct {
	name, value []byte // The name is as --time-key would have it.
	followsTime bool
}

func (c cell) isNamed(names ...string) bool {
	own := c.name[bytes.LastIndexByte(c.name, '.')+1:]
	return slices.ContainsFunc(names, func(name string) bool { return matchName(own, name) != noMatch })
}

// cells returns the cells beside the time of the current record.
func (r *Reader) cells(rec Record) (cells []cell) {
	if t := &r.table; r.opts.format == "csv" {
		for i, name := range t.names {
			if !slices.Contains(t.times, i) {
				cells = append(cells, cell{name, t.row.field(rec.Data, i), i == t.times[len(t.times)-1]+1})
			}
		}
		return cells
	}
	object, _ := asObject(rec.Data)
	key, _, _ := strings.Cut(r.opts.key, ",")
	var path string
	if dot := strings.LastIndexByte(key, '.'); dot >= 0 {
		if outer := lookUp(object, key[:dot]); outer.kind == jsonparser.Object {
			object, path = outer.text, key[:dot+1]
		}
	}
	// The walk cannot fail, as the object is valid.
	_ = jsonparser.ObjectEach(object, func(name, text []byte, kind jsonparser.ValueType, _ int) error {
		name = append([]byte(path), name...)
		if len(cells) < maxColumns && (kind == jsonparser.String || kind == jsonparser.Number) && matchName(name, key) == noMatch {
			cells = append(cells, cell{name: name, value: text})
		}
		return nil
	})
	return cells
}
