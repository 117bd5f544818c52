package gateway_test

import (
	"bufio"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

const changes = "/v1/chronicles/c/changes"

var cursorIn = regexp.MustCompile(`"cursor":"([^"]+)"`)

func TestChangesGiveBatchesWithTheirCursors(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	last := ""
	ask := func(method, query, body string, events int, phrases ...string) {
		t.Helper()
		answer := s.Do(method, changes+query, body)
		want(t, answer, 200, phrases...)
		cursors := cursorIn.FindAllStringSubmatch(answer.Body, -1)
		if strings.Count(answer.Body, `"time"`) != events || len(cursors) == 0 {
			t.Fatalf("want %d events and a cursor: %s", events, answer.Body)
		}
		last = cursors[len(cursors)-1][1]
	}
	const whole = `"current":true}` + "\n" + `{"state":"complete","reasons":[]}` + "\n"
	ask("POST", "", "", 0, whole)
	want(t, s.Do("POST", events, "one\ntwo"), 200)
	ask("POST", "?n=1", last+"\n", 2, `"data":"one"`, whole)
	want(t, s.Do("POST", events, "three\nfour"), 200)
	ask("GET", "?grep=f&cursor="+last, "", 1, `"data":"four"`, whole)
	want(t, s.Do("POST", events, "missed"), 200)
	want(t, s.Do("DELETE", story, ""), 204)
	ask("POST", "?follow=1", last, 0, `"lost":true`, `{"state":"partial","reasons":["events that the cursor had yet to reach may be gone`, `"code":-18`)
	ask("POST", "", last, 0, whole)

	want(t, s.Do("POST", changes, last[1:]), 400, "damaged")
	want(t, s.Do("POST", changes, strings.Repeat("x", 1<<20)), 400, "damaged")
	want(t, s.Do("POST", "/v1/chronicles/d/changes", last), 400, "another chronicle")
	want(t, s.Do("POST", changes+"?cursor="+last, ""), 400, "unknown")
}

func TestAQuietStreamOfChangesHasHeartbeats(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	stream := open(t, s.Request("GET", changes+"?follow=1", nil))
	wantLine(t, stream, `"current":true`)
	wantLine(t, stream, `"cursor":"tm1.`)
	want(t, s.Do("POST", events, "at last"), 200)
	for line := ""; !strings.Contains(line, "at last"); {
		var err error
		line, err = stream.ReadString('\n')
		check(t, err)
	}
}

func TestAHeartbeatBeforeTheFirstBatchIsPartial(t *testing.T) {
	gateway.ShortenHeartbeat(t)
	s := gatewaytest.Start(t, gatewaytest.Options{})
	for range 20 { // Now and then the first batch is quicker than the timer.
		if first, _, _ := strings.Cut(s.Do("GET", changes, "").Body, "\n"); strings.HasPrefix(first, `{"cursor":"",`) {
			wantStrings(t, []string{first}, `{"cursor":"","state":"partial","reasons":["the cluster has yet to answer"]}`)
			return
		}
	}
	t.Error("no heartbeat came first")
}

func TestCountsByCursorAddUpToEachEventOnce(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	const count = "/v1/chronicles/c/count?by=job"
	next := func(answer gatewaytest.Answer, phrase string) string {
		t.Helper()
		want(t, answer, 200, phrase, `"cursor"`)
		return cursorIn.FindStringSubmatch(answer.Body)[1]
	}
	want(t, s.Do("POST", events, "job=1\njob=1"), 200)
	cursor := next(s.Do("GET", count+"&cursor=", ""), `{"rows":[{"job":"1","count":2}],"state":"complete"`)
	want(t, s.Do("POST", events, "job=2"), 200)
	cursor = next(s.Do("POST", count, cursor), `{"rows":[{"job":"2","count":1}],"state":"complete"`)
	want(t, s.Do("POST", events, "job=3"), 200)
	want(t, s.Do("DELETE", story, ""), 204)
	want(t, s.Do("POST", count, cursor), 502, "destroyed")
	cursor = next(s.Do("POST", count+"&state=1", cursor), `{"rows":[],"state":"partial"`)
	next(s.Do("GET", count+"&cursor="+cursor, ""), `{"rows":[],"state":"complete"`)
	want(t, s.Do("POST", count, cursor[1:]), 400, "damaged")
}

func TestAFollowersFieldsHaveTheNewLabels(t *testing.T) {
	s := start(t, gatewaytest.Options{})
	want(t, s.Do("PUT", story, ""), 201)
	streams := []*bufio.Reader{open(t, s.Request("GET", changes+"?follow=1&fields=rack", nil)), open(t, s.Request("GET", events+"?follow=1&fields=rack&format=json", nil))}
	for _, rack := range []string{"r1", "r2"} {
		check(t, s.Client.SetLabels(t.Context(), "c", "s", map[string]string{"rack": rack}))
		want(t, s.Do("POST", events, "line"), 200)
		for _, stream := range streams {
			line, err := "", error(nil)
			for err == nil && !strings.Contains(line, `"rack"`) {
				line, err = stream.ReadString('\n')
			}
			if !strings.Contains(line, rack) {
				t.Errorf("in %s, a follower gets %q, %v", rack, line, err)
			}
		}
	}
}
