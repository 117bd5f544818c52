package web

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/internal/testing/browsertest"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

// fetches tries to read, append to and destroy a story, and returns the answers that it could read.
const fetches = `(async (origin, headers, modes) => {
	const story = origin + "/v1/chronicles/c/stories/s";
	const tries = [["GET", story + "/events"], ["GET", origin + "/v1/page?chronicle=c"], ["GET", origin + "/v1/histogram?chronicle=c"],
		["POST", story + "/events", "forged"], ["DELETE", story]];
	let read = "";
	for (const mode of modes) for (const [method, url, body] of tries) {
		read += await fetch(url, {method, body, mode, headers, credentials: "include"}).then((r) => r.text(), () => "");
	}
	return read;
})(%s, %s, %s)`

// embeddings posts a form, and loads a story as a script and the page in a frame. It returns what they gave away.
const embeddings = `(async (origin) => {
	const events = origin + "/v1/chronicles/c/stories/s/events";
	const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
	const loaded = (element) => new Promise((done) => (element.onload = element.onerror = done));
	const sink = add("iframe", {name: "sink"});
	const form = add("form", {action: events, method: "POST", enctype: "text/plain", target: "sink"});
	form.append(add("input", {name: "forged"}));
	form.submit();
	await loaded(sink);
	await loaded(add("script", {src: events + "?format=raw"}));
	await loaded(add("iframe", {src: origin + "/#chronicle=c"}));
	return String(window.secret ?? "");
})(%s)`

func TestAnotherSiteCannotUseAVisitorsBrowser(t *testing.T) {
	t.Parallel()
	const secret = "secret = 1" // which is a script too
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><body>another site")
	}))
	t.Cleanup(other.Close)
	tab := browsertest.Open(t)
	for _, insecure := range []bool{false, true} {
		s := serve(t, gatewaytest.Options{Insecure: insecure})
		s.put("c", "s", secret)
		tab.Visit(s.URL + "/#" + signedIn + "chronicle=c")
		seesRows(tab, 1, secret, secret)
		bearer := map[string]string{"Authorization": "Bearer " + gatewaytest.Token}

		// To a browser, another port is another origin, and another name another site.
		for _, site := range []string{other.URL, strings.Replace(other.URL, "127.0.0.1", "localhost", 1)} {
			tab.Visit(site)
			faults := len(tab.Faults())
			modes := []string{"cors", "no-cors"}
			read := browsertest.Eval[string](tab, fetches, s.URL, map[string]string{}, modes) +
				browsertest.Eval[string](tab, fetches, s.URL, bearer, modes) + browsertest.Eval[string](tab, embeddings, s.URL)
			if read != "" {
				t.Errorf("with insecure %v, %s read %q", insecure, site, read)
			}
			tab.Await("the frame to be refused", func() bool { return strings.Contains(fmt.Sprint(tab.Faults()[faults:]), "frame-ancestors") })
			wantStrings(t, s.Payloads("c", "s"), secret)
		}

		// The same calls work for the gateway's own page, so it is their origin that stops them.
		tab.Visit(s.URL)
		read := browsertest.Eval[string](tab, fetches, s.URL, bearer, []string{"cors"})
		left, err := s.Client.Stories(t.Context(), "c")
		check(t, err)
		if !strings.Contains(read, secret) || !strings.Contains(read, `{"events":1}`) || len(left) > 0 {
			t.Errorf("the page itself read %q, and left the stories %q", read, left)
		}
	}
	if got := browsertest.Eval[string](tab, `try { document.body.innerHTML = "<b>" } catch (e) { e.name }`); got != "TypeError" {
		t.Errorf("the page's policy lets a string become markup: %s", got)
	}
}
