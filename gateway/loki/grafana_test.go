package loki

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

// site has a pushed stream, and a story of syslog.
func site(t *testing.T, sets ...string) server {
	s := start(t, sets...)
	s.push(pushOf(`{"app":"web"}`, "level=info took=2ms", "level=error took=1s", "level=info took=4ms"), 204)
	s.want(s.Do("POST", "/v1/chronicles/nodes/stories/cn001/events?time-field=1", "2024-03-15T12:00:01Z cn001 kernel: ERROR link down\n"), 200)
	return s
}

// These are modelled on the requests of Grafana's data source, and were not recorded from Grafana.
func TestTheRequestsOfGrafana(t *testing.T) {
	s := site(t)
	const flags, ok = flagsHeader + ": " + categorized, `{"status":"success","data":`
	result := func(kind, rows string) string {
		return ok + `{"resultType":"` + kind + `","result":` + rows + `,"stats":{}}}`
	}
	ranged := func(route string, more ...string) string {
		return path(route, append(more, "start", at(0), "end", at(4))...)
	}
	for _, c := range []struct{ name, path, want string }{
		{"health", path("query", "query", "vector(1)+vector(1)", "time", "4000000000", "direction", "backward"), result("vector", `[{"metric":{},"value":[4000000000,"2"]}]`)},
		{"labels", ranged("labels"), ok + `["app","chronicle","story"]}`},
		{"values", ranged("label/chronicle/values"), ok + `["loki","nodes"]}`},
		{"a variable", ranged("label/story/values", "query", `{chronicle="nodes"}`), ok + `["cn001"]}`},
		{"series", ranged("series", "match[]", `{app="web"}`, "match[]", `{story=~"cn.*"}`), ok + `[{"app":"web"},{"chronicle":"nodes","story":"cn001"}]}`},
		{"the labels of a shorter range", path("labels", "start", at(2), "end", at(4)), ok + `["app","chronicle"]}`},
		{"the series of a shorter range", path("series", "end", at(1)), ok + `[{"app":"web"}]}`},
		{"the values of the last hour", path("label/chronicle/values", "since", "1h"), ok + `[]}`},
		{"the values of no range", path("label/chronicle/values"), ok + `["loki","nodes"]}`},
		{"a query's size", ranged("index/stats", "query", `{app="web"}`), `{"bytes":57,"chunks":1,"entries":3,"streams":1}`},
		{"volume", ranged("index/volume", "query", `{chronicle=~".+"}`, "limit", "1"), result("vector", `[{"metric":{"chronicle":"loki"},"value":[1710504004,"57"]}]`)},
		{"volume over time", ranged("index/volume_range", "query", `{app="web"}`, "step", "2s"), result("matrix", `[{"metric":{"app":"web"},"values":[[1710504002,"38"],[1710504004,"19"]]}]`)},
		{"fields", ranged("detected_fields", "query", `{app="web"}`), `{"fields":[{"cardinality":2,"label":"detected_level","parsers":null,"type":"string"},` +
			`{"cardinality":2,"label":"level","parsers":["logfmt"],"type":"string"},{"cardinality":3,"label":"took","parsers":["logfmt"],"type":"duration"}],"limit":1000}`},
		{"a field's values", ranged("detected_field/level/values", "query", `{app="web"}`), `{"limit":1000,"values":["error","info"]}`},
		{
			"Explore's lines", ranged("query_range", "query", "{app=\"web\"} |= `` | logfmt took", "limit", "2", "direction", "backward", "step", "1000ms"),
			ok + `{"resultType":"streams","encodingFlags":["categorize-labels"],"result":[{"stream":{"app":"web"},"values":[` +
				`["` + at(2) + `","level=info took=4ms",{"structuredMetadata":{"detected_level":"info"},"parsed":{"took":"4ms"}}],` +
				`["` + at(1) + `","level=error took=1s",{"structuredMetadata":{"detected_level":"error"},"parsed":{"took":"1s"}}]]}],"stats":{}}}`,
		},
		{
			"Explore's chart", ranged("query_range", "query", "sum by (level, detected_level) (count_over_time({chronicle=~\".+\"} |= `` | drop __error__[2000ms]))", "step", "2000ms"),
			result("matrix", `[{"metric":{"detected_level":"error"},"values":[[1710504002,"2"]]},{"metric":{"detected_level":"info"},"values":[[1710504000,"1"],[1710504002,"1"]]}]`),
		},
		{
			"the context after a line", path("query_range", "query", `{chronicle="nodes",story="cn001"}`, "start", at(1), "end", at(7200), "limit", "10", "direction", "forward"),
			ok + `{"resultType":"streams","encodingFlags":["categorize-labels"],"result":[{"stream":{"chronicle":"nodes","story":"cn001"},"values":[` +
				`["` + at(1) + `","2024-03-15T12:00:01Z cn001 kernel: ERROR link down",{"structuredMetadata":{"detected_level":"error"}}]]}],"stats":{}}}`,
		},
		{"an alert", path("query", "query", `max_over_time({app="web"} | logfmt | unwrap duration(took) [5m]) by (app) > 0.5`, "time", at(60.5)), result("vector", `[{"metric":{"app":"web"},"value":[1710504060.5,"1"]}]`)},
		{"nothing", ranged("query_range", "query", `rate({app="none"}[1m])`), result("matrix", `[]`)},
	} {
		if got := s.get(c.path, flags); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, c.want)
		}
	}
	route, form, _ := strings.Cut(path("query", "query", "2^3^2", "time", "2024-03-15T13:00:00+01:00"), "?")
	same(t, s.want(s.Do("POST", route, form, "Content-Type: application/x-www-form-urlencoded"), 200), result("scalar", `[1710504000,"512"]`))
	for path, why := range map[string]string{
		ranged("query_range", "query", `{app="web"`): "parse error at line 1, col 11", ranged("query_range", "query", `{app="web"} |= ip("::1")`): "does not support ip()",
		ranged("query_range", "query", "vector(1)", "step", "0.0001"): "the limit is 11000", path("query_range", "query", "{}", "start", "today"): `"start" is "today"`,
		path("query", "query", `{app="web"}`): "query_range", path("query_range"): `"query" is missing`,
	} {
		has(t, s.want(s.Do("GET", path, ""), 400), why)
	}
	has(t, s.want(s.Do("GET", path("patterns"), ""), 404), "does not serve")
}

func TestTheShippedDashboardAndAlertRuleFindAnError(t *testing.T) {
	s := site(t)
	variables := strings.NewReplacer("$chronicle", "nodes", "$story", ".*", "$search", "LINK", "$__auto", "1m", "$__range", "21600s")
	queries := 0
	for _, file := range []string{"dashboards/tidemark-logs.json", "alerting/tidemark.yaml"} {
		text, err := os.ReadFile(filepath.Join("../../deploy/grafana", file))
		check(t, err)
		for _, found := range regexp.MustCompile(`(?m)expr"?: (.*?),?$`).FindAllStringSubmatch(string(text), -1) {
			query, err := strconv.Unquote(found[1])
			if err != nil {
				query = found[1]
			}
			answer := s.get(path("query_range", "query", variables.Replace(query), "start", at(0), "end", at(60), "step", "60"))
			if queries++; !strings.Contains(answer, `[1710504060,"1"]`) && !strings.Contains(answer, "link down") {
				t.Errorf("%s gives %s", query, answer)
			}
		}
	}
	same(t, queries, 4)
}

func TestAnAnswerThatMayLackEventsIsAnError(t *testing.T) {
	s := site(t, "player.keeper_timeout_secs=0.2", "keeper.tail_capacity=1", "keeper.archive_visibility_delay_secs=0")
	check(t, s.Client.Flush(t.Context()))
	for held := true; held; time.Sleep(10 * time.Millisecond) {
		members, err := s.Client.Status(t.Context())
		check(t, err)
		held = slices.ContainsFunc(members, func(m client.Member) bool { return m.HeldChunks > 0 })
	}
	files, err := s.Client.Files(t.Context(), "loki", "app=web")
	check(t, err)
	check(t, os.Remove(filepath.Join(files[0].Root, files[0].Path)))
	for _, query := range []string{`{app="web"}`, `sum(rate({app="web"}[1m]))`, `count_over_time({app="web"} | logfmt [1m])`} {
		has(t, s.want(s.Do("GET", path("query_range", "query", query, "start", at(0), "end", at(60)), ""), 502), "may lack events", files[0].Path)
	}
	s.want(s.Do("GET", path("index/stats", "query", `{app="web"}`, "start", at(0), "end", at(60)), ""), 502)
	s.want(s.Do("GET", "/v1/chronicles/loki/count", ""), 502)
	has(t, s.want(s.Do("GET", "/v1/chronicles/loki/count?state=1", ""), 200), `"state":"partial"`)
	same(t, len(s.lines(`{chronicle="nodes"}`)), 1)
	has(t, s.get(path("label/app/values", "start", at(1), "end", at(2))), `["web"]`)
}

func TestTailGivesTheNewestLinesAndThenLateOnesAndNewStreams(t *testing.T) {
	s := site(t)
	address := "ws" + strings.TrimPrefix(s.URL, "http") + path("tail", "query", `{app="web"} |= "took" | logfmt | level="info" | keep app`, "start", at(0), "limit", "1")
	conn, response, err := websocket.DefaultDialer.DialContext(t.Context(), address, http.Header{"Authorization": {"Bearer " + gatewaytest.Token}})
	check(t, err)
	defer response.Body.Close()
	defer conn.Close()
	next := func(want string) {
		t.Helper()
		var message tailJSON
		check(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
		check(t, conn.ReadJSON(&message))
		same(t, fmt.Sprint(len(message.Streams), *message.Streams[0]), "1 {map[app:web] [["+want+"]]}")
	}
	next(at(2) + " level=info took=4ms")
	s.push(pushOf(`{"app":"other"}`, "level=info took=1ms"), 204)
	s.push(pushOf(`{"app":"web","pod":"new"}`, "level=info took=5ms", "level=error took=6ms"), 204)
	next(at(0) + " level=info took=5ms")
	s.push(pushOf(`{"app":"web"}`, "level=info took=7ms"), 204, "X-Scope-OrgID: new")
	next(at(0) + " level=info took=7ms")
}
