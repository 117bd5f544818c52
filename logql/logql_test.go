package logql_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
	"github.com/tidemark-log/tidemark/logql"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// write puts the story c/s into a rack, and appends to it.
func write(t *testing.T, c *client.Client, rack string, payloads ...string) {
	t.Helper()
	s := must(c.Acquire(t.Context(), "c", "s"))
	err := c.SetLabels(t.Context(), "c", "s", map[string]string{"rack": rack})
	for _, payload := range payloads {
		err = errors.Join(err, s.Append(t.Context(), []byte(payload)))
	}
	if err := errors.Join(err, s.Release(t.Context())); err != nil {
		t.Fatal(err)
	}
}

func TestQueriesGiveLinesOrSamples(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), gatewaytest.Start(t, gatewaytest.Options{}).Client
	write(t, c, "r1", "n=1", "n=2", "n=4")
	forLines, metric := must(logql.Parse(`{rack="r1"} | logfmt | n > 1`)), must(logql.Parse(`sum by (rack) (sum_over_time({} | logfmt | unwrap n [1h]))`))
	var got []string
	for l, err := range forLines.Lines(ctx, c, time.Time{}, time.Time{}) {
		got = append(got, fmt.Sprintln(l.Chronicle, l.Story, l.Text, l.Labels["n"], time.Since(l.Time) < time.Hour, err))
	}
	now := time.Now()
	for _, s := range append(must(metric.At(ctx, c, now)), must(metric.Samples(ctx, c, now.Add(-time.Hour), now.Add(time.Hour), 30*time.Minute))...) {
		got = append(got, fmt.Sprintln(s.Time.Sub(now), s.Labels, s.Value))
	}
	if want := "c s n=2 2 true <nil>\nc s n=4 4 true <nil>\n0s map[rack:r1] 7\n0s map[rack:r1] 7\n30m0s map[rack:r1] 7\n"; strings.Join(got, "") != want {
		t.Errorf("got %q", got)
	}

	_, notMetric := forLines.At(ctx, c, now)
	_, backwards := metric.Samples(ctx, c, now, now.Add(-time.Hour), time.Minute)
	var notLines error
	for _, notLines = range metric.Lines(ctx, c, time.Time{}, time.Time{}) {
	}
	for _, err := range []error{notMetric, backwards, notLines} {
		if !errors.Is(err, client.ErrInvalidArgument) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAFollowerSeesNewLabels(t *testing.T) {
	t.Parallel()
	c := gatewaytest.Start(t, gatewaytest.Options{}).Client
	write(t, c, "r1", "first")
	var got []string
	for l, err := range must(logql.Parse(`{rack=~"r.*"}`)).Follow(t.Context(), c, time.Time{}) {
		got = append(got, must(l, err).Text+" "+l.Labels["rack"])
		if len(got) == 2 {
			break
		}
		write(t, c, "r2", "second")
	}
	if fmt.Sprint(got) != "[first r1 second r2]" {
		t.Errorf("got %q", got)
	}
}
