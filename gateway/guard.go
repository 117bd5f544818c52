package gateway

import (
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
)

// guard sets the headers by which a browser runs nothing in an answer, and shows
// it to no other site. There are no CORS headers, and no cookies.
func guard(h http.Header) {
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("X-Frame-Options", "DENY")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

var sameOrigin = http.NewCrossOriginProtection()

// checkOrigin refuses what a browser sends for another site's page. The library lets
// reads pass, but even a blind read could time a search, so all requests are shown to it as writes.
func checkOrigin(r *http.Request) error {
	if sameOrigin.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil {
		return Errorf(http.StatusForbidden, "the request comes from another site's page, and only the gateway's own may use it")
	}
	return nil
}

// checkHost foils DNS rebinding, by which another site's name comes to stand for our
// address and its page counts as our own. Where a token is needed, that page has none.
func (g *Gateway) checkHost(r *http.Request) error {
	if !g.options.Insecure {
		return nil
	}
	name := strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), ".")
	is := func(known string) bool { return strings.EqualFold(strings.TrimSuffix(known, "."), name) }
	// No browser leaves the name out.
	if _, err := netip.ParseAddr(name); err == nil || r.Host == "" || is("localhost") || slices.ContainsFunc(g.options.Hosts, is) {
		return nil
	}
	return Errorf(http.StatusForbidden,
		"a gateway without tokens answers only to its own names, and %q is not one; use its address, or start it with --http-host", name)
}

// checkPath refuses what the mux would redirect, since an empty variable in a
// script must not turn a request for one story into a request for another.
func checkPath(r *http.Request) error {
	if p := r.URL.EscapedPath(); path.Clean(p) != p && path.Clean(p)+"/" != p {
		return Errorf(http.StatusBadRequest, "the path %q has an empty name, . or ..; names must be percent-encoded", p)
	}
	return nil
}

// noRoute returns the error for a request that the mux would give to its own refusal.
func noRoute(w http.ResponseWriter, r *http.Request, refusal http.Handler) error {
	said := headerOnly{}
	refusal.ServeHTTP(said, r)
	if allowed := said.Header().Get("Allow"); allowed != "" {
		w.Header().Set("Allow", allowed)
		return Errorf(http.StatusMethodNotAllowed, "this route takes %s, and not %s", allowed, r.Method)
	}
	return Errorf(http.StatusNotFound, "there is no route %q; /v1/openapi.yaml has them all, and a / in a name is written %%2F", r.URL.EscapedPath())
}

type headerOnly http.Header

func (h headerOnly) Header() http.Header       { return http.Header(h) }
func (headerOnly) Write(p []byte) (int, error) { return len(p), nil }
func (headerOnly) WriteHeader(int)             {}
