package query_test

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
)

func searchFor(t *testing.T, pattern string, wanted func() bool) *query.Search {
	t.Helper()
	filter, err := query.NewFilter(pattern)
	if err != nil {
		t.Fatalf("%.40s: %v", pattern, err)
	}
	return filter.Search(wanted)
}

func eventWith(payload string) event.Record {
	return event.Records{}.Append(event.Key{}, []byte(payload)).First()
}

func TestAPatternIsBoundedWithItsRepeatsWrittenOut(t *testing.T) {
	for _, pattern := range []string{
		"(?:" + strings.Repeat("ab", 1500) + "){1000}", strings.Repeat("(?:.?){1000}", 20), `^\pL{900}$`, "(?:(?:0123456789){30}){30,}",
	} {
		if _, err := query.NewFilter(pattern); err == nil || !strings.Contains(err.Error(), "the limit is 8192") {
			t.Errorf("%.40s: %v", pattern, err)
		}
	}
	for _, pattern := range []string{strings.Repeat("a", query.MaxPatternBytes), strings.Repeat("node12|", 500), `.{0,1000}x`, `\pL{1,64}`} {
		searchFor(t, pattern, nil)
	}
}

func TestASearchAgreesWithPackageRegexpOnShortAndLongEvents(t *testing.T) {
	t.Parallel()
	// The tail makes each pattern so large that a long event is searched in strides.
	const tail = `(?:\x00{1000}\x00{1000})?`
	long := strings.Repeat("é\xff ", 1000)
	for _, pattern := range []string{`fan`, `^fan`, `fan$`, `(?i)(FAN|pump) (\d+)`, `\bfan\b`, `((a*)*|())n`, `(?m:^(f)an$)`, `\x{fffd} f`, `(?s)(n.)+3`, `(fa){2}`} {
		search, plain := searchFor(t, pattern+tail, func() bool { return true }), regexp.MustCompile(pattern)
		for _, text := range []string{"", "fan", "Fan 3", "fans", "a\nfan\n3", "fafa", "pump"} {
			for _, text := range []string{text, long + text, text + long} {
				if got, err := search.Passes(eventWith(text)); err != nil || got != plain.MatchString(text) {
					t.Errorf("%s in %.20q of %d bytes: %v, %v", pattern, text, len(text), got, err)
				}
			}
		}
	}
}

func TestASearchStopsInTheMiddleOfAnEvent(t *testing.T) {
	asked := 0
	// An event that is cut short would match this.
	search := searchFor(t, `x{1000}y|x$`, func() bool { asked++; return asked < 2 })
	for range 2 {
		passes, err := search.Passes(eventWith(strings.Repeat("x", 1<<20) + "z"))
		if passes || !errors.Is(err, query.ErrSearchStopped) || asked != 2 {
			t.Fatalf("%v, %v, after %d questions", passes, err, asked)
		}
	}
}

func TestASearchAgreesWithPackageRegexpWhenItsAutomatonIsFull(t *testing.T) {
	const pattern = `[a-m][a-z]{14}[0-4]\b` // whose automaton has thousands of states
	search, plain := searchFor(t, pattern, func() bool { return true }), regexp.MustCompile(pattern)
	random, found := rand.New(rand.NewPCG(1, 2)), 0
	for range 3000 {
		text := make([]byte, 60)
		for i := range text {
			text[i] = "azazazazazazazazazaz3 "[random.IntN(22)]
		}
		got, err := search.Passes(eventWith(string(text)))
		if err != nil || got != plain.Match(text) {
			t.Fatalf("%s: %v, %v", text, got, err)
		}
		if got {
			found++
		}
	}
	if found == 0 {
		t.Error("nothing has matched")
	}
}
