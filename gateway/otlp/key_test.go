package otlp

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

func atSecond(second int, body string) string {
	return logRecord(body, fmt.Sprintf(`"timeUnixNano":"%d000000000"`, second))
}

func TestAnIdenticalRetryIsStoredOnce(t *testing.T) {
	t.Parallel()
	s := server{gatewaytest.Start(t, gatewaytest.Options{Mount: func(g *gateway.Gateway) {
		g.Handle("POST /v1/logs", func(w http.ResponseWriter, r *http.Request, c *gateway.Caller) error {
			return newReceiver(prometheus.NewRegistry()).export(w, r, c) // It remembers nothing, as after a restart.
		})
	}}), t}
	body := logs(
		resource("service.name=seconds", atSecond(1, "same"), atSecond(1, "same"), atSecond(2, "a"), logRecord("no time")),
		resource("service.name=fine", logRecord("alone", `"observedTimeUnixNano":1000`)),
	)
	s.accepts(body, asJSON)
	if err := s.Client.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.accepts(body, asJSON, "Authorization: Bearer "+s.Mint(client.Write))
	s.wantStory("otlp", "seconds", "same", "same", "a", "no time", "no time")
	s.wantStory("otlp", "fine", "alone")
}

func TestLinesOfOneSecondAreAllKeptInOrderAcrossRequests(t *testing.T) {
	s := serve(t)
	for _, records := range [][]string{
		{atSecond(1, "z"), atSecond(2, "same"), atSecond(2, "y")},
		{atSecond(2, "same")}, {atSecond(2, "same")}, {atSecond(2, "x"), atSecond(2, "same")}, {atSecond(2, "x"), atSecond(2, "same")},
		{atSecond(2, "w"), atSecond(2, "same"), atSecond(3, "v")},
	} {
		s.accepts(logs(resource("", records...)), asJSON)
	}
	s.wantStory("otlp", "unknown_service", "z", "same", "y", "same", "same", "x", "same", "x", "same", "w", "same", "v")
}

func TestRequestsThatDifferShareNoEvent(t *testing.T) {
	s := serve(t)
	for _, last := range []string{"a", "b"} {
		s.accepts(logs(resource("", atSecond(1, "same"), atSecond(2, last))), asJSON)
	}
	if got := s.Payloads("otlp", "unknown_service"); len(got) != 4 {
		t.Errorf("got %q", got)
	}
}
