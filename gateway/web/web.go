// Package web is the gateway's page, and the routes that it needs beyond the
// others. The files in static are served as they are written. docs/guides/web.md is the manual.
//
// This package is implementation and may change.
package web

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

//go:embed static
var static embed.FS

// policy lets the page load its own files and call its own routes. Requiring trusted
// types, and allowing none, makes the browser refuse to turn any string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Mount adds the page and its routes to a gateway.
func Mount(g *gateway.Gateway) {
	g.HandlePublic("GET /{$}", http.HandlerFunc(serveIndex))
	g.HandlePublic("GET /static/{file}", http.FileServerFS(static))
	g.Handle("GET /v1/histogram", serveHistogram)
	g.Handle("GET /v1/page", servePage)
	g.Handle("POST /v1/page/{chronicle}/changes", g.ChangesWith(printRows))
	g.Handle("GET /v1/range", serveRange)
}

func serveIndex(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	http.ServeFileFS(w, r, static, "static/index.html")
}

// parse reads what a page and a histogram take, besides a route's own parameters. Names are
// parameters, since a browser cannot put . or .. in a path.
func parse(w http.ResponseWriter, r *http.Request, own ...lines.Parameter) (selection lines.Selection, q client.Query, err error) {
	own = append(own, lines.Parameter{Name: "chronicle", Value: &q.Chronicle}, lines.Parameter{Name: "story", Value: &q.Stories})
	selection.Given, err = gateway.ParseQuery(r, append(own, selection.Filters()...)...)
	if err != nil {
		return selection, q, err
	}
	if !selection.Given("chronicle") {
		return selection, q, gateway.Errorf(http.StatusBadRequest, `the parameter "chronicle" is missing; name one`)
	}
	q, err = selection.Query(q.Chronicle, q.Stories, time.Now(), nil)
	if err != nil {
		return selection, q, gateway.Errorf(http.StatusBadRequest, "%w", err)
	}
	q.Reserve = gateway.RoomOf(w).Reserve
	return selection, q, nil
}

func serveHistogram(w http.ResponseWriter, r *http.Request, c *gateway.Caller) error {
	selection, q, err := parse(w, r)
	if err != nil {
		return err
	}
	var horizon time.Time
	if _, recent := lines.ParseAge(selection.Since); recent {
		horizon = time.Now() // Otherwise a story that has fallen silent would look busy to the end.
	}
	h, err := count(r.Context(), c.Client, q, horizon)
	if err != nil {
		return err
	}
	return gateway.WriteJSON(w, http.StatusOK, h)
}

func servePage(w http.ResponseWriter, r *http.Request, c *gateway.Caller) error {
	var place, mark string
	selection, q, err := parse(w, r, []lines.Parameter{
		{Name: "before", Value: &place}, {Name: "after", Value: &place}, {Name: "around", Value: &place}, {Name: "mark", Value: &mark},
	}...)
	if err != nil {
		return err
	}
	p := &pager{ctx: r.Context(), client: c.Client, query: q}
	sides := map[string]func(*cursor) error{"before": p.before, "after": p.after, "around": p.around}
	given := slices.DeleteFunc(slices.Sorted(maps.Keys(sides)), func(side string) bool { return !selection.Given(side) })
	from, err := parseCursor(place)
	switch {
	case len(given) > 1:
		err = fmt.Errorf("both %s and %s are given; leave one out", given[1], given[0])
	case err == nil && from == nil && selection.Given("around"):
		err = errors.New("around is empty; give the cursor of an event")
	case err == nil:
		p.marker, err = newMarker(q, mark)
	}
	if err != nil {
		return gateway.Errorf(http.StatusBadRequest, "%w", err)
	}
	if err := sides[append(given, "before")[0]](from); err != nil {
		return err
	}
	return gateway.WriteJSON(w, http.StatusOK, p.finish())
}

type rangeJSON struct {
	Since string `json:"since,omitempty"`
	Until string `json:"until,omitempty"`
}

// serveRange spells out the times of a range whose meaning depends on when it is read, by the server's clock. Any other range stays as it is.
func serveRange(w http.ResponseWriter, r *http.Request, _ *gateway.Caller) (err error) {
	var s lines.Selection
	s.Given, err = gateway.ParseQuery(r, lines.Parameter{Name: "since", Value: &s.Since}, lines.Parameter{Name: "until", Value: &s.Until})
	if err != nil {
		return err
	}
	now, pinned := time.Now(), rangeJSON{s.Since, s.Until}
	q, err := s.Query("", nil, now, nil)
	if err != nil {
		return gateway.Errorf(http.StatusBadRequest, "%w", err)
	}
	later, _ := s.Query("", nil, now.AddDate(0, 0, 1), nil) // A range that would be refused tomorrow still differs.
	if !q.Since.Equal(later.Since) {
		pinned.Since, pinned.Until = lines.FormatTime(q.Since, nil), cmp.Or(s.Until, lines.FormatTime(now, nil))
	}
	if !q.Until.Equal(later.Until) {
		pinned.Until = lines.FormatTime(q.Until, nil)
	}
	return gateway.WriteJSON(w, http.StatusOK, pinned)
}
