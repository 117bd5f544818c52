package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

type countJSON struct {
	Rows    []json.RawMessage `json:"rows"`
	State   string            `json:"state"`
	Reasons []string          `json:"reasons"`
	Cursor  client.Cursor     `json:"cursor,omitempty"`
}

// count answers a partial count with an error, unless the caller has said that it reads the state.
func count(w http.ResponseWriter, r *http.Request, c *Caller) (err error) {
	var selection lines.Selection
	var grouping lines.Grouping
	var stories []string
	var tz, cursor string
	var readsState bool
	own := []lines.Parameter{{Name: "story", Value: &stories}, {Name: "tz", Value: &tz}, {Name: "state", Value: &readsState}}
	if r.Method != http.MethodPost {
		own = append(own, lines.Parameter{Name: "cursor", Value: &cursor})
	}
	selection.Given, err = ParseQuery(r, slices.Concat(selection.Filters(), grouping.Parameters(), own)...)
	if err != nil {
		return err
	}
	after, err := cursorOf(r, cursor)
	if err != nil {
		return err
	}
	now := time.Now()
	zone, badZone := lines.ParseZone(tz)
	q, badQuery := selection.Query(r.PathValue("chronicle"), stories, now, zone)
	o, badGrouping := grouping.Options(cmp.Or(q.Since, q.Until, now), zone)
	if err := cmp.Or(badZone, badQuery, badGrouping); err != nil {
		return badValue(r, err)
	}
	var counts client.Counts
	if r.Method == http.MethodPost || selection.Given("cursor") {
		q.Reserve = RoomOf(w).Reserve
		counts, after, err = c.Client.CountChanges(r.Context(), q, o, after)
	} else {
		counts, err = c.Client.Count(r.Context(), q, o)
	}
	if err != nil && (!readsState || !errors.Is(err, client.ErrPartial)) {
		return err
	}
	const rowBytes, patience = 512, 10 * time.Second
	if bytes := rowBytes * len(counts.Rows); bytes > printBytes {
		if err := RoomOf(w).Take(bytes, patience); err != nil {
			return err
		}
	}
	answer := countJSON{[]json.RawMessage{}, counts.State.String(), append([]string{}, counts.Reasons...), after}
	table := lines.TableOf(counts.Rows, o)
	for _, row := range table.Rows {
		answer.Rows = append(answer.Rows, table.AppendJSON(nil, row, zone))
	}
	return WriteJSON(w, http.StatusOK, answer)
}
