package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

func TestHistogramSpansItsRangeOrElseItsEvents(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	s.fill("c", "a", 600, every(time.Second))
	s.fill("c", "..", 2, every(599*time.Second+1))
	want := histogram{
		Events: 602, First: "2024-03-15T12:00:00.000000000Z", Last: "2024-03-15T12:09:59.000000001Z",
		Start: "2024-03-15T12:00:00.000000000Z", Width: 5e9, Counts: slices.Concat([]uint64{6}, slices.Repeat([]uint64{5}, 118), []uint64{6}),
		Stories: 2, Busiest: []storyCount{{"a", 600}, {"..", 2}}, outcome: outcome{"complete", []string{}},
	}
	if got := get[histogram](s, "/v1/histogram?chronicle=c"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	for query, want := range map[string]string{
		"story=..": "2 in 120 of 5s from 12:00:00",
		"grep=^line+7.$&since=2024-03-15T11:00:00Z&until=2024-03-15T13:00:00Z": "10 in 240 of 30s from 11:00:00",
		"match=a*&until=2024-03-15T12:00:10Z":                                  "10 in 200 of 50ms from 12:00:00",
		"since=2024-03-15T12:09:00Z&story=a":                                   "60 in 119 of 500ms from 12:09:00",
		"since=2024-03-16&until=2024-03-17":                                    "0 in 144 of 10m0s from 00:00:00",
		"grep=absent":                                                          "0 in 0 of 1ns from 00:00:00",
	} {
		h := get[histogram](s, "/v1/histogram?chronicle=c&"+query)
		if got := fmt.Sprintf("%d in %d of %v from %s", h.Events, len(h.Counts), time.Duration(h.Width), h.Start[11:19]); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
	if h := get[histogram](s, "/v1/histogram?chronicle=c&since=1h"); time.Duration(h.Width)*time.Duration(len(h.Counts)) < time.Hour {
		t.Errorf("the last hour has only %d bars of %v", len(h.Counts), time.Duration(h.Width))
	}
}

func TestPagesHaveEachEventOnceAmongEqualTimes(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	for _, story := range []string{"a", "b_.c"} {
		s.fill("c", story, 500, func(i int) (time.Time, string) {
			return noon.Add(time.Duration(i/230) * time.Second), fmt.Sprint(story, i)
		})
	}
	all := s.Payloads("c")
	for query, want := range map[string][]string{"": all, "&since=2024-03-15T12:00:01Z&until=2024-03-15T12:00:02Z": all[460:920]} {
		for _, side := range []string{"before", "after"} {
			var got []string
			for cursor, first := "", true; first || cursor != ""; first = false {
				p := get[page](s, "/v1/page?chronicle=c"+query+"&"+side+"="+url.QueryEscape(cursor))
				var payloads []string
				for _, e := range p.Events {
					payloads = append(payloads, *e.Text)
				}
				if side == "after" {
					got, cursor = append(got, payloads...), p.Newer
				} else {
					got, cursor = append(payloads, got...), p.Older
				}
				if len(payloads) == 0 || len(payloads) > pageEvents || len(got) > len(want) || p.State != "complete" {
					t.Fatalf("a page %s a cursor has %d events, of %d so far, and is %s", side, len(payloads), len(got), p.State)
				}
			}
			wantStrings(t, got, want...)
		}
	}
}

func TestALongPayloadIsClippedBetweenCharacters(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	s.put("c", "s", strings.Repeat("€", 1<<20), strings.Repeat("\x80", 1<<20), "")
	rows := get[page](s, "/v1/page?chronicle=c").Events
	if r := rows[0]; *r.Text != strings.Repeat("€", maxRowBytes/3) || r.Bytes != 3<<20 {
		t.Errorf("got %d of %d bytes of text", len(*r.Text), r.Bytes)
	}
	if r := rows[1]; len(r.Binary) == 0 || len(r.Binary) > maxRowBytes || r.Text != nil {
		t.Errorf("got %d of %d bytes", len(r.Binary), r.Bytes)
	}
	if r := rows[2]; r.Text == nil || *r.Text != "" {
		t.Errorf("the empty payload is %+v", r)
	}
}

func TestRequestsThatAreRefused(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	s.put("c", "s", "secret")
	wantRefusal := func(path, token string, status int, phrase string) {
		t.Helper()
		if got := s.Do(http.MethodGet, path, "", "Authorization: Bearer "+token); got.Status != status || !strings.Contains(got.Body, phrase) {
			t.Errorf("%s: got %d %s, want %d and %q", path, got.Status, got.Body, status, phrase)
		}
	}
	for _, route := range []string{"/v1/histogram?", "/v1/page?"} {
		wantRefusal(route+"chronicle=c", "", 401, "token")
		wantRefusal(route+"chronicle=c", s.Mint(client.Read, "other"), 403, "")
		wantRefusal(route+"chronicle=c&story=absent", gatewaytest.Token, 404, "absent")
		for query, phrase := range map[string]string{
			"story=s": "chronicle", "chronicle=c&grep=(": "missing closing", "chronicle=c&since=soon": "soon", "chronicle=c&follow=1": "follow",
			"chronicle=c&since=now&until=1h": "swap", "chronicle=c&before=&after=": "after",
		} {
			wantRefusal(route+query, gatewaytest.Token, 400, phrase)
		}
	}
	wantRefusal("/v1/page?chronicle=c&before=1.2", gatewaytest.Token, 400, "no cursor")
}

func TestAReplayThatIsCancelledNeverLooksComplete(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	s.put("c", "s", slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 12)...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	replay := s.Client.Replay(ctx, client.Query{Chronicle: "c"})
	for range replay.All() {
		cancel()
	}
	o := outcome{State: "degraded"}
	if err := o.note(replay, true); err != nil || o.State != "failed" || !slices.Contains(o.Reasons, context.Canceled.Error()) {
		t.Errorf("got %+v, %v", o, err)
	}
	if _, err := count(ctx, s.Client, client.Query{Chronicle: "c"}, time.Time{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a count that was cancelled ended with %v", err)
	}
}

func TestAnswersFitTheOpenAPI(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	s.put("c", "s", slices.Repeat([]string{"a", "a\xff"}, pageEvents)...)
	doc, err := openapi3.NewLoader().LoadFromData([]byte(s.Do(http.MethodGet, "/v1/openapi.yaml", "").Body))
	check(t, err)
	for _, route := range []string{"/v1/histogram", "/v1/page"} {
		operation := doc.Paths.Find(route).Get
		for _, grep := range []string{"a", "absent"} {
			answer := get[any](s, route+"?chronicle=c&grep="+grep)
			check(t, operation.Responses.Status(200).Value.Content["application/json"].Schema.Value.VisitJSON(answer))
		}
		var names []string
		for _, p := range operation.Parameters {
			names = append(names, p.Value.Name)
		}
		slices.Sort(names)
		if refusal := s.Do(http.MethodGet, route+"?unknown=1", "").Body; !strings.Contains(refusal, "takes "+strings.Join(names, ", ")+`"`) {
			t.Errorf("%s is said to take %q, and answers %s", route, names, refusal)
		}
	}
}

func TestAnswersHaveNoControlsForATerminal(t *testing.T) {
	t.Parallel()
	s := serve(t, gatewaytest.Options{})
	s.put("c", "\u009b2J", "\u009b2J\x7f")
	for _, route := range []string{"page", "histogram"} {
		if body := s.Do(http.MethodGet, "/v1/"+route+"?chronicle=c", "").Body; strings.ContainsAny(body, "\u009b\x7f") || !strings.Contains(body, `\u009b2J`) {
			t.Errorf("the %s is %q", route, body)
		}
	}
}
