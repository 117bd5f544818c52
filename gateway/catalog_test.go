package gateway_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

func TestCatalog(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	want(t, s.Do("PUT", "/v1/chronicles/c", ""), 201)
	wantBody(t, s.Do("GET", "/v1/chronicles/c/stories", ""), `{"stories":[]}`+"\n")
	want(t, s.Do("PUT", story, ""), 201)
	want(t, s.Do("PUT", story, ""), 200, `"created":false`)
	wantBody(t, s.Do("GET", "/v1/chronicles", ""), `{"chronicles":["c"]}`+"\n")

	want(t, s.Do("POST", events, "a", bearer(s.Mint(client.Write))), 200)
	want(t, s.Do("POST", story+"/flush", ""), 204)
	if files, err := s.Client.Files(t.Context(), "c", "s"); len(files) != 1 {
		t.Errorf("after a flush the story has %v, %v", files, err)
	}
	want(t, s.Do("DELETE", story, ""), 204) // though the gateway holds it for another token
	want(t, s.Do("DELETE", story, ""), 404)

	_, err := s.Client.Acquire(t.Context(), "c", "s")
	check(t, err)
	want(t, s.Do("DELETE", "/v1/chronicles/c", ""), 409, `"code":-4`, "10 s after", "force=1")
	want(t, s.Do("DELETE", "/v1/chronicles/c?force=1", ""), 204)
	want(t, s.Do("GET", "/v1/chronicles/c/stories", ""), 404)
}

func TestNamesInPaths(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	for _, name := range []string{"a/b", "50%", "a b+c?#", "événements", "events", ".", "..", "//", "/var/log/", "\x00"} {
		escaped := strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
		path := "/v1/chronicles/" + escaped + "/stories/" + escaped
		want(t, s.Do("POST", path+"/events", "x"), 200)
		wantStrings(t, s.Payloads(name, name), "x")
		want(t, s.Do("DELETE", path, ""), 204)
	}
	want(t, s.Do("PUT", "/v1/chronicles/%1B%7F%C2%9B%3Cb%3E", ""), 201)
	want(t, s.Do("GET", "/v1/chronicles", ""), 200, `"\u001b\u007f\u009b\u003cb\u003e"`)
	want(t, s.Do("POST", "/v1/chronicles/c/stories/%FF/events", "x"), 400, "UTF-8")
	want(t, s.Do("PUT", "/v1/chronicles/"+strings.Repeat("n", 256), ""), 400, "255")
}

// An unset variable in a script must not reach the chronicle in place of a story.
func TestWrongPathsChangeNothing(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	want(t, s.Do("POST", events, "a"), 200)
	for path, status := range map[string]int{
		"/v1/chronicles/c/stories/": 404, "/v1/chronicles/c/stories/..": 400, "/v1/chronicles//c": 400, "/v1/chronicles/c/": 404, events: 405,
	} {
		want(t, s.Do("DELETE", path, ""), status)
	}
	if allowed := s.Do("PUT", events, "").Header.Get("Allow"); allowed != "GET, HEAD, POST" {
		t.Errorf("Allow is %q", allowed)
	}
	wantStrings(t, s.Payloads("c"), "a")
}
