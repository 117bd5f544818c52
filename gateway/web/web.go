// Package web is the gateway's page, and the two routes that it needs beyond the
// others. The files in static are served as they are written. docs/guides/web.md is the manual.
//
// This package is implementation and may change.
package web

import (
	"embed"
	"net/http"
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
}

func serveIndex(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	http.ServeFileFS(w, r, static, "static/index.html")
}

// parse reads what both routes take, besides a route's own parameters. Names are
// parameters, since a browser cannot put . or .. in a path.
func parse(w http.ResponseWriter, r *http.Request, own ...lines.Parameter) (selection lines.Selection, q client.Query, err error) {
	own = append(own, lines.Parameter{Name: "chronicle", Value: &q.Chronicle}, lines.Parameter{Name: "story", Value: &q.Stories})
	selection.Given, err = gateway.ParseQuery(r, append(own, selection.Parameters("newest", "follow")...)...)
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
	var side string
	selection, q, err := parse(w, r, lines.Parameter{Name: "before", Value: &side}, lines.Parameter{Name: "after", Value: &side})
	if err != nil {
		return err
	}
	read := pageBefore
	if selection.Given("after") {
		if selection.Given("before") {
			return gateway.Errorf(http.StatusBadRequest, "both before and after are given; leave one out")
		}
		read = pageAfter
	}
	from, err := parseCursor(side)
	if err != nil {
		return gateway.Errorf(http.StatusBadRequest, "%w", err)
	}
	p, err := read(r.Context(), c.Client, q, from)
	if err != nil {
		return err
	}
	return gateway.WriteJSON(w, http.StatusOK, p)
}
