package logql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/plan"
)

var epoch = time.Unix(0, 0)

// memory is a Store of one chronicle, with the real filters and tallies.
type memory struct {
	stories []plan.Story
	events  []stored // in order
	read    int      // how many events it has sent
}

type stored struct {
	story   int
	second  uint64
	payload string
}

var site = &memory{
	stories: []plan.Story{
		plan.NewStory("loki", "api", map[string]string{"app": "api", "env": "prod"}), plan.NewStory("loki", "web", map[string]string{"app": "web", "env": "prod"}),
	},
	events: []stored{
		{0, 1, `{"status":200,"took":"1s","req":{"path":"/a","tags":["x"]},"app":"inner"}`},
		{1, 1, `level=info status=200 size=1KB msg="a \"b\"" bare`},
		{0, 2, `{"status":500,"took":"3s"}`},
		{1, 3, "level=error status=503 size=3KB\t" + `{"trace.id":"t1"}`},
		{0, 4, "\x1b[31m10.0.0.1 - GET /b\x1b[0m"},
	},
}

func (m *memory) Chronicles(context.Context) ([]string, error) { return []string{"loki"}, nil }

func (m *memory) Stories(context.Context, string) ([]plan.Story, error) {
	return slices.Clone(m.stories), nil
}

func (m *memory) passing(q query.Query) (block event.Block, _ error) {
	filter, err := q.Compile()
	for i, e := range m.events {
		story, key := slices.Index(q.Stories, m.stories[e.story].Name), event.Key{Time: e.second * 1e9, Index: uint32(i)}
		if story >= 0 && q.Span.Contains(key.Time) {
			block.Records, block.Stories = block.Records.Append(key, []byte(e.payload)), append(block.Stories, uint32(story))
		}
	}
	block, _ = filter.Search(func() bool { return true }).Of(block)
	for q.Newest != nil && uint64(len(block.Stories)) > *q.Newest {
		block.Pop()
	}
	return block, err
}

func (m *memory) Read(_ context.Context, parts []plan.Part, yield func(event.Block) bool) error {
	for _, part := range parts {
		block, err := m.passing(part.Query)
		if err != nil {
			return err
		}
		for i, story := range block.Stories {
			block.Stories[i], m.read = part.Places[story], m.read+1
		}
		yield(block)
	}
	return nil
}

func (m *memory) Replay(query.Query) plan.Stream { panic("a tally replays nothing") }

func (m *memory) Count(q query.Query, g *query.Grouping) (*query.Tally, error) {
	block, err := m.passing(q)
	tally := query.NewTally(g)
	for len(block.Records) > 0 {
		r, story := block.Pop()
		tally.Add(story, r.Time(), r.Payload())
	}
	return tally, err
}

func (m *memory) Tally(_ context.Context, p *plan.Plan, g *query.Grouping) (*query.Tally, error) {
	return p.Tally(m, g)
}

// run returns each line after its labels, or each series with its values.
func (m *memory) run(text string, steps Steps, w Window) string {
	q, err := Parse(text)
	var rows []string
	switch engine := (&Engine{Store: m}); {
	case err != nil:
	case q.IsMetric():
		var all []Series
		all, err = engine.Series(context.Background(), q, steps)
		for _, s := range all {
			rows = append(rows, strings.ReplaceAll(fmt.Sprintf("%v %.4g", s.Labels, s.values), "NaN", "_"))
		}
	default:
		var lines []Line
		lines, err = engine.Lines(context.Background(), q, w)
		for _, l := range lines {
			rows = append(rows, l.Labels.String()+" "+l.Text)
		}
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.NewReplacer(`"`, "", ", env=\"prod\"", "").Replace(strings.Join(rows, "; "))
}

func TestQueries(t *testing.T) {
	const short = ` | line_format ""`
	for text, want := range map[string]string{
		`{app="api"} |= "200" | json` + short:                                                          "{app=api, app_extracted=inner, req_path=/a, status=200, took=1s} ",
		`{app="api"} | json t="req.tags[0]", status | t="x"` + short:                                   "{app=api, status=200, t=x} ",
		`{app="web"} | logfmt | size < 2KB` + short:                                                    `{app=web, level=info, msg=a \b\, size=1KB, status=200} `,
		`{app=~"a.i|w"} |~ "0{2}" != "req" # a comment`:                                                "{app=api} {status:500,took:3s}",
		`{env="prod", app!="api"} | trace_id="t1"`:                                                     "{app=web, trace_id=t1} level=error status=503 size=3KB",
		`{app="web"} |= "t1"`:                                                                          "",
		`{story="web"} != "info" or "none" | keep story`:                                               "{story=web} level=error status=503 size=3KB",
		`{app="api"} |> "<_> - <_>" | decolorize | pattern "<ip> - <_> <path>" | drop app, env="prod"`: "{ip=10.0.0.1, path=/b} 10.0.0.1 - GET /b",
		`{app="api"} | regexp "(?P<verb>GET)" | verb != "" | label_format v=verb, app="{{.app | upper}}-{{.verb | trunc 1}}"` + short: "{app=API-G, v=GET} ",
		`{app="api"} | json | took >= 2s or status = 200 and took > 1h | line_format "{{div .status 100}}xx" |= "5x" | keep app`:      "{app=api} 5xx",
		`{app="api"} | json | __error__ != "" | keep app | drop __error_details__` + short:                                            "{__error__=JSONParserErr, app=api} ",
		`{} | detected_level="error" | keep app` + short:                                                                              "{app=web} ",

		`{} |= "info" | keep app | line_format "{{add 3 2 5}} {{mul 5 2 3}} {{divf 10 2 4}}"`: "{app=web} 10 30 1.25",

		// The steps are at 0, 2 and 4 s.
		`count_over_time({app="api"}[2s])`:                                                                                                   "{app=api} [_ 2 1]",
		`sum(rate({env="prod"}[2s] offset 1s))`:                                                                                              "{} [_ 1 1]",
		`sum without (env) (bytes_over_time({app="web"} |= "error" [1m]))`:                                                                   "{app=web, trace_id=t1} [_ _ 31]",
		`sum by (status) (count_over_time({} | json | __error__="" [1m]))`:                                                                   "{status=200} [_ 1 1]; {status=500} [_ 1 1]",
		`avg_over_time({app="web"} | logfmt | unwrap bytes(size) [1m]) by (app)`:                                                             "{app=web} [_ 1000 2000]",
		`stddev_over_time({app="web"} | logfmt | unwrap status [1m]) by ()`:                                                                  "{} [_ 0 151.5]",
		`quantile_over_time(0.25, {app="api"} | json | unwrap duration(took) | __error__="" [1m]) by (app)`:                                  "{app=api} [_ 1.5 1.5]",
		`last_over_time({app="web"} | logfmt | unwrap status [1m]) by () - first_over_time({app="web"} | logfmt | unwrap status [1m]) by ()`: "{} [_ 0 303]",
		`absent_over_time({app="web"}[1s])`:                                                                                                  "{app=web} [1 1 1]",
		`topk(1, sum by (app) (count_over_time({}[3s])))`:                                                                                    "{app=api} [_ 2 2]",
		`sum by (app) (count_over_time({}[1m])) / on () group_left sum(count_over_time({}[1m])) * 100`:                                       "{app=api} [_ 66.67 60]; {app=web} [_ 33.33 40]",
		`sum(count_over_time({}[1m])) > 3 or vector(0)`:                                                                                      "{} [0 0 5]",
		`2 < bool sum(count_over_time({}[2s]))`:                                                                                              "{} [_ 1 0]",
		`sum by (app) (count_over_time({}[1m])) unless on (app) count_over_time({app="web"}[1m])`:                                            "{app=api} [_ 2 3]",
		`label_replace(sum by (app) (count_over_time({app="web"}[1m])), "x", "$1!", "app", "w(.*)")`:                                         "{app=web, x=eb!} [_ 1 2]",
		`1 + 2 * 3 - 4 - 1 % 2`: "{} [2 2 2]",

		`count_over_time({app="api"} | json [1m])`:                                    "error: pipeline error: JSONParserErr",
		`sum by (app) (count_over_time({}[1m])) / on () sum(count_over_time({}[1m]))`: "error: the query gives several series",
		`rate_counter({} | unwrap a [1m])`:                                            "error: Tidemark's LogQL does not support the function rate_counter",
		`{} | logfmt --strict --keep-empty`:                                           "error: Tidemark's LogQL does not support logfmt --keep-empty",
		`{} | distinct a`:                                                             "error: Tidemark's LogQL does not support the stage distinct",
		`{} | line_format "{{range 99999999999}}{{end}}"`:                             "error: Tidemark's LogQL does not support range",
		`{} | line_format "{{fromJson .a}}"`:                                          `error: template: :1: function "fromJson" not defined`,
		`sum_over_time({}[1m])`:                                                       "error: sum_over_time needs numbers",
		`{} |~ "\d"`:                                                                  "error: parse error at line 1, col 7: a string has an unknown escape",
		strings.Repeat("(", 100) + "1":                                                "error: the query is too large",
	} {
		got := site.run(text, Steps{epoch, 2 * time.Second, 3}, Window{epoch, epoch.Add(time.Hour), 10, true})
		if got != want && (!strings.HasPrefix(want, "error") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

// A stage that changes nothing, but that no player can do, has the engine do all the stages after it itself.
func TestWhatPlayersDoChangesNoAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		of := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		m := &memory{stories: append(slices.Clone(site.stories), plan.NewStory("loki", "x", map[string]string{of("level", "id", "other"): "warn"}))}
		for second := range uint64(12) {
			for range rapid.IntRange(0, 4).Draw(t, "events") {
				payload := of("level=error id=7", `{"id":"\u0037"}`, "<11>id=70", "it's 7") + of("", "", "\t"+`{"id":"7"}`, "\t"+`{"level":"info","detected_level":"odd"}`)
				m.events = append(m.events, stored{rapid.IntRange(0, 2).Draw(t, "story"), second, payload})
			}
		}
		stages := of("", `|= "7"`, `!= "id"`, `|~ "7$" !~ "'s"`, `| detected_level="error"`, `| detected_level!~"warn|odd"`) +
			of("", "", ` | drop __error__`, ` | id="7"`, ` | json | drop __error__ | id="7"`, ` | logfmt | id="7"`)
		form := of("%s", "sum by (app) (count_over_time(%s [3s]))", "sum by (id, level) (bytes_rate(%s [4s] offset 1s))", "sum by (detected_level) (rate(%s [1500ms]))")
		steps := Steps{epoch.Add(time.Second), time.Duration(rapid.IntRange(1, 5).Draw(t, "step")) * time.Second, rapid.IntRange(1, 6).Draw(t, "steps")}
		w := Window{epoch.Add(time.Second), epoch.Add(11 * time.Second), rapid.IntRange(1, 6).Draw(t, "limit"), rapid.Bool().Draw(t, "forward")}
		got := m.run(fmt.Sprintf(form, "{} "+stages), steps, w)
		if form != "%s" && !strings.Contains(stages, `id="7"`) && !strings.Contains(stages, LevelLabel) && m.read > 0 {
			t.Errorf("%d events were read, and not counted by the players", m.read)
		}
		limit := w.Limit
		w.Limit = len(m.events) + 1
		want := m.run(fmt.Sprintf(form, "{} | decolorize "+stages), steps, w)
		if all := strings.Split(want, "; "); form == "%s" && w.Forward {
			want = strings.Join(all[:min(limit, len(all))], "; ")
		} else if form == "%s" {
			want = strings.Join(all[max(len(all)-limit, 0):], "; ")
		}
		if got != want || strings.HasPrefix(got, "error") {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}
