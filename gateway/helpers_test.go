package gateway_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

const (
	story  = "/v1/chronicles/c/stories/s"
	events = story + "/events"
	// hangLimit is how long anything may take before it counts as hung.
	hangLimit = 2 * time.Minute
)

func start(t *testing.T, o gatewaytest.Options) *gatewaytest.Server {
	t.Helper()
	t.Parallel()
	return gatewaytest.Start(t, o)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// want checks an answer's status, and that its body has each of the phrases.
func want(t testing.TB, a gatewaytest.Answer, status int, phrases ...string) gatewaytest.Answer {
	t.Helper()
	if a.Status != status || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(a.Body, p) }) {
		t.Errorf("got %d %.500s\nwant %d with %q", a.Status, a.Body, status, phrases)
	}
	if status >= 400 && !json.Valid([]byte(a.Body)) {
		t.Errorf("the error is not JSON: %.500s", a.Body)
	}
	return a
}

func wantBody(t *testing.T, a gatewaytest.Answer, body string) {
	t.Helper()
	if a.Status != http.StatusOK || a.Body != body {
		t.Errorf("got %d %.500q, want %.500q", a.Status, a.Body, body)
	}
}

func wantStrings(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %.80q, want %.80q", got, want)
	}
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func eventually(t *testing.T, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangLimit); !met(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// open returns the body of an answer that is still coming.
func open(t *testing.T, r *http.Request) *bufio.Reader {
	t.Helper()
	response, err := http.DefaultClient.Do(r)
	check(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		t.Fatalf("got %s", response.Status)
	}
	return bufio.NewReader(response.Body)
}

func wantLine(t *testing.T, r *bufio.Reader, phrase string) {
	t.Helper()
	if line, err := r.ReadString('\n'); err != nil || !strings.Contains(line, phrase) {
		t.Fatalf("got %q and %v, want a line with %q", line, err, phrase)
	}
}

// rawConn is a connection on which a test writes HTTP by hand.
type rawConn struct {
	*net.TCPConn
	t       *testing.T
	answers *bufio.Reader
}

// dial sends a request line, the cluster's token and the headers.
func dial(t *testing.T, s *gatewaytest.Server, request string, headers ...string) rawConn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(hangLimit)))
	c := rawConn{conn.(*net.TCPConn), t, bufio.NewReader(conn)}
	c.send(strings.Join(append([]string{request, "Host: localhost", bearer(gatewaytest.Token)}, headers...), "\r\n") + "\r\n\r\n")
	return c
}

func (c rawConn) send(text string) {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	check(c.t, err)
}

func (c rawConn) chunk(text string) { c.send(fmt.Sprintf("%x\r\n%s\r\n", len(text), text)) }

func (c rawConn) answer() gatewaytest.Answer {
	c.t.Helper()
	response, err := http.ReadResponse(c.answers, nil)
	check(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(c.t, err)
	return gatewaytest.Answer{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

// awaitEvent waits until the story "s" has an event.
func awaitEvent(t *testing.T, s *gatewaytest.Server, payload string) {
	t.Helper()
	eventually(t, payload, func() bool { return strings.Contains(s.Do("GET", events, "").Body, "Z "+payload+"\n") })
}

func awaitMetric(t *testing.T, s *gatewaytest.Server, sample string) {
	t.Helper()
	eventually(t, sample, func() bool {
		return strings.Contains(s.Do("GET", "/metrics", "").Body, "tidemark_gateway_"+sample+"\n")
	})
}
