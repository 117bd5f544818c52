package scenarios

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/query/field"
)

// specimen is a line as programs write them, with its fields read by hand.
type specimen struct {
	payload string
	fields  map[string]string
}

// specimenFields are those that a specimen lists, if it has them.
var specimenFields = []string{"host", "app", "job", "level", "severity", "took", "req.user"}

var specimens = []specimen{
	{`<27>Mar  3 10:00:00 cn001 slurmd[41]: job=10007 failed, took=1m30s`,
		map[string]string{"host": "cn001", "app": "slurmd", "job": "10007", "severity": "err", "took": "1m30s"}},
	{`<14>1 2025-03-03T10:00:00Z cn002 agent 7 - [meta job="10014" note="a \"b\""] Rack3 is warm`,
		map[string]string{"host": "cn002", "app": "agent", "job": "10014", "severity": "info"}},
	{`<12>1 - cn001 - - - - took=200ms`, map[string]string{"host": "cn001", "severity": "warning", "took": "200ms"}},
	{`<30>Mar  3 2025 10:00:00 gpu1 is up (job=10000), level='warn'`,
		map[string]string{"host": "gpu1", "job": "10000", "level": "warn", "severity": "info"}},
	{`2025-03-03T10:00:00Z cn001 kernel: [error] rack0 took=2.5s`, map[string]string{"host": "cn001", "app": "kernel", "severity": "err", "took": "2.5s"}},
	{`2025-03-03 10:00:00,123 WARNING retry job=10007;`, map[string]string{"job": "10007", "severity": "warning"}},
	{`cron: fatal: no job`, map[string]string{"app": "cron", "severity": "crit"}},
	{`{"level":"debug","job":10007,"req":{"user":"ad\u00e9\t\ud83d\ude00","tags":["a","]"]},"took":null}`,
		map[string]string{"job": "10007", "level": "debug", "severity": "debug", "req.user": "ad\u00e9\t\U0001f600"}},
	{`@cee: {"j\u006fb":"1000\u0037","log":{"level":50},"req.user":"a\qb\u12","host":"cn001","took":"3KiB","cut`,
		map[string]string{"host": "cn001", "job": "10007", "severity": "err", "req.user": `a\qb\u12`, "took": "3KiB"}},
	{`{"level":40,"job":"10014", "took"`, map[string]string{"job": "10014", "level": "40", "severity": "warning"}},
	{"disk is slow\t" + `{"severity_number":17,"attributes":{"job":10007,"9took":1},"resource":{"host":"cn002"}}`,
		map[string]string{"host": "cn002", "job": "10007", "severity": "err"}},
	{"TRACE tick\t" + `{"attributes":{"level":"notice"},"took":"1500ms"}`, map[string]string{"level": "notice", "severity": "notice", "took": "1500ms"}},
	{"done\t" + `{"severity":"Critical","detected_level":"critical"}`, map[string]string{"severity": "crit"}},
}

func specimenOf(payload []byte) *specimen {
	if i := slices.IndexFunc(specimens, func(s specimen) bool { return s.payload == string(payload) }); i >= 0 {
		return &specimens[i]
	}
	return nil
}

// checkListed makes sure that a list of a payload's fields has them as a reading by hand does. One of a trailing object may have a longer name there.
func checkListed(payload []byte) error {
	listed := map[string]string{}
	new(field.Reader).Each(payload, func(name, value []byte) {
		if _, known := listed[string(name)]; !known {
			listed[string(name)] = string(value)
		}
	})
	for _, name := range specimenFields {
		if got, want := listed[name]+listed["attributes."+name]+listed["resource."+name], naiveField(payload, name); got != want {
			return violation(CheckInvented, "the fields of %q are listed with %s=%q, and not %q", payload, name, got, want)
		}
	}
	return nil
}
