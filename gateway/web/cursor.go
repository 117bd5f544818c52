package web

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

// A cursor is an event's place in a replay. A time alone is not enough: thousands of
// hosts may log in one second, with no finer stamp.
type cursor struct {
	time   int64
	client uint64
	index  uint32
	story  string
}

func cursorAt(e client.Event) cursor { return cursor{e.Time.UnixNano(), e.Client, e.Index, e.Story} }

// parseCursor returns nil for the empty text, which stands for an end of the range.
func parseCursor(text string) (*cursor, error) {
	if text == "" {
		return nil, nil
	}
	var c cursor
	key, story, _ := strings.Cut(text, "_")
	_, err := fmt.Sscanf(key, "%d.%d.%d", &c.time, &c.client, &c.index)
	c.story = story
	if err != nil || c.time < 0 || c.String() != text {
		return nil, fmt.Errorf("%.60q is no cursor; give a page's older or newer, or nothing for an end of the range", text)
	}
	return &c, nil
}

func (c cursor) String() string {
	return fmt.Sprintf("%d.%d.%d_%s", c.time, c.client, c.index, c.story)
}

func (c cursor) at() time.Time { return time.Unix(0, c.time) }

func (c cursor) before(d cursor) bool {
	return cmp.Or(cmp.Compare(c.time, d.time), cmp.Compare(c.client, d.client), cmp.Compare(c.index, d.index), cmp.Compare(c.story, d.story)) < 0
}
