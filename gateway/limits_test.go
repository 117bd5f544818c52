package gateway_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

func TestAStoryOverItsRateIsToldToComeBack(t *testing.T) {
	const noisy, quiet = "/v1/chronicles/c/stories/noisy/events", "/v1/chronicles/c/stories/quiet/events"
	s, long := start(t, gatewaytest.Options{}), strings.Repeat("x", 10_000)
	s.LimitStories("c", 10)
	want(t, s.Do("POST", noisy, long), http.StatusOK)
	stalled := want(t, s.Do("POST", noisy+"?retry-for=1s", "second", "Idempotency-Key: k"), http.StatusTooManyRequests, `"code":-206`, "tidemark limit")
	early := want(t, s.Do("POST", noisy, "third"), http.StatusTooManyRequests, `"code":-206`, "nothing was stored")
	if stalled.Header.Get("Retry-After") == "" || early.Header.Get("Retry-After") == "" {
		t.Errorf("the headers are %v and %v", stalled.Header, early.Header)
	}
	want(t, s.Do("POST", noisy, ""), http.StatusOK) // as when a writer is opened
	want(t, s.Do("POST", quiet, "calm"), http.StatusOK)

	s.LimitStories("c", 0)
	eventually(t, "the retry", func() bool { return s.Do("POST", noisy, "second", "Idempotency-Key: k").Status == http.StatusOK })
	wantStrings(t, s.Payloads("c", "noisy"), long, "second")
}

func TestOnlyAnAdminSetsLimits(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	s.LimitStories("c", 10)
	writer, err := s.Connect(t.Context(), s.Mint(client.Write, "c"))
	check(t, err)
	defer writer.Close()
	_, err = writer.LimitChronicle(t.Context(), "c", client.LimitChange{StoryRate: new(int64)})
	limits, readErr := writer.ChronicleLimits(t.Context(), "c")
	if !errors.Is(err, client.ErrNotAuthorized) || readErr != nil || limits.StoryRate != 10 {
		t.Errorf("got %v, and then %+v, %v", err, limits, readErr)
	}
}
