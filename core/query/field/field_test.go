package field_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/query/field"
)

type fields = map[string]string

var examples = map[string]fields{
	"<27>Mar  3 10:00:00 cn001 slurmd[41]: job=7 failed": {
		"host": "cn001", "app": "slurmd", "pid": "41", "facility": "daemon", "severity": "err", "job": "7", "msg": "job=7 failed",
	},
	`<165>1 2003-10-11T22:14:15.003Z box.example su - ID47 [a@1 iut="3" note="x\]y z=1"][meta n="2"] ` + "\uFEFFdone": {
		"host": "box.example", "app": "su", "facility": "local4", "severity": "notice", "iut": "3", "note": `x\]y z=1`, "n": "2", "msg": "done",
	},
	"<14>Mar 13 2024 10:00:00 sw1 link is up": {"host": "sw1", "facility": "user", "severity": "info", "msg": "link is up"},
	"Jun 14 15:16:01 combo sshd(pam_unix)[19939]: failure; logname= (uid=0) rhost=218.188.2.4 host=other\r": {
		"host": "combo", "app": "sshd(pam_unix)", "pid": "19939", "uid": "0", "rhost": "218.188.2.4", "msg": "failure; logname= (uid=0) rhost=218.188.2.4 host=other\r",
	},
	`2025-03-03T00:00:01.5Z cn002 agent[1]: level=WARN msg="disk=full \"now\"" nodes=cn[1-4], url=/a?b=c`: {
		"host": "cn002", "app": "agent", "pid": "1", "level": "WARN", "severity": "warning", "msg": `disk=full "now"`, "nodes": "cn[1-4]", "url": "/a?b=c",
	},
	"kernel: oops":          {"app": "kernel", "msg": "oops"},
	`@cee: {"a":1}`:         {"a": "1"},
	`app[2]: @cee: {"a":1}`: {"app": "app", "pid": "2", "a": "1", "msg": `@cee: {"a":1}`},
	"2015-10-18 18:01:47,978 ERROR [main] a.B: no route": {"severity": "err"},
	"[Sun Dec 04 04:47:44 2005] [error] mod_jk":          {"severity": "err"},
	"error: it broke":         {"severity": "err"},
	"there was no error here": {},
	"\uFEFF" + ` { "level" : 50, "a": {"b": "\u00e9\ud83d\ude00\ud83d\n", "c": [1, "]"]}, "x.y": true, "no": null, "s": "k=v"}`: {
		"level": "50", "severity": "err", "a.b": "é😀\uFFFD\n", "a.c": `[1, "]"]`, "x.y": "true", "s": "k=v",
	},
	`{"PRIORITY":"2","cut":"sho`: {"PRIORITY": "2", "severity": "crit"},
	"fan 3 stopped\t" + `{"severity_number":13,"attributes":{"rpm":0},"resource":{"host.name":"n7"}}`: {
		"severity": "warning", "severity_number": "13", "attributes.rpm": "0", "resource.host.name": "n7", "msg": "fan 3 stopped",
	},
}

func TestFieldsOfRealLines(t *testing.T) {
	var r field.Reader
	for payload, want := range examples {
		got := fields{}
		r.Each([]byte(payload), func(name, value []byte) {
			if got[string(name)] == "" {
				got[string(name)] = string(value)
			}
		})
		if !maps.Equal(got, want) {
			t.Errorf("%s\nhas %q\nnot %q", payload, got, want)
		}
		for _, name := range append(strings.Fields("host app pid facility severity msg disk b k z logname no cut"), keys(want)...) {
			if value := string(r.Get([]byte(payload), name)); value != want[name] {
				t.Errorf("%s\nhas %s=%q, not %q", payload, name, value, want[name])
			}
		}
	}
}

func keys(m fields) (all []string) {
	for name := range m {
		all = append(all, name)
	}
	return all
}

func TestAttributesGoByTheirShortNamesToo(t *testing.T) {
	payload := []byte("a\tb\t" + `{"attributes":{"rpm":0},"resource":{"host.name":"n7"}}`)
	for name, want := range (fields{"rpm": "0", "host.name": "n7", field.Line: "a\tb", field.MetadataPrefix + "host_name": "n7"}) {
		if got := string(new(field.Reader).Get(payload, name)); got != want {
			t.Errorf("%s is %q", name, got)
		}
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	var r field.Reader
	for text, want := range examples {
		payload, names := []byte(text), append(keys(want), "absent", "severity", field.MetadataPrefix+"rpm")
		if n := testing.AllocsPerRun(3, func() {
			for _, name := range names {
				r.Get(payload, name)
			}
		}); n > 0 {
			t.Errorf("%s takes %v allocations", text, n)
		}
	}
}

// Whatever Each lists, Get finds.
func FuzzEachAgreesWithGet(f *testing.F) {
	for payload := range examples {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		var lister, getter field.Reader
		lister.Each(payload, func(name, _ []byte) {
			if !strings.HasPrefix(string(name), "__") && len(getter.Get(payload, string(name))) == 0 {
				t.Errorf("%q is listed, and not found", name)
			}
		})
		getter.Get(payload, field.MetadataPrefix+"a")
	})
}
