package logql

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// grammar gives the choices for each $name. A choice's tokens have spaces between them.
var grammar = map[string][]string{
	"$query":    {"$logs", "( $logs )", "$metric", "$metric", "$metric"},
	"$logs":     {"$selector", "$selector $stages", "$selector $stages"},
	"$selector": {"{ $matcher }", "{ $matcher , $matcher }"},
	"$matcher":  {"$name = $text", "$name != $text", "$name =~ $text", "$name !~ $text"},
	"$name":     {"app", "level", "_a1", "__error__"},
	"$text":     {`"a"`, "`b.*`", `"q\"\\d"`, `""`, `"é"`},
	"$stages":   {"$stage", "$stage $stages"},
	"$stage": {
		"|= $text", "!= $text", "|~ $text", "!~ $text", "|= $text or $text", `|> "<_>a<_>"`, `!> "a<_>"`,
		"| json", `| json a = "b.c[0]" , d`, "| logfmt", "| logfmt --strict", `| logfmt --strict a , b = "c"`, "| unpack", "| decolorize",
		"| regexp `(?P<a>b)`", `| pattern "<a>-<_>"`, `| line_format "{{.a|upper}}"`, `| label_format a = b , c = "{{.d}}"`,
		"| drop $name , $matcher", "| keep $name", "| $filter", "| $filter",
	},
	"$filter":  {"$matcher", "$name $compare $bound", "$name $compare $bound", "$filter and $filter", "$filter or $filter", "$matcher , $matcher", "( $filter )"},
	"$compare": {"==", "!=", ">", ">=", "<", "<="},
	"$bound":   {"5", "1.5", "250ms", "1h30m", "20MB", "1KiB"},
	"$range":   {"[ 5m ]", "[ 1d ]", "[ 500ms ] offset 1h"},
	"$lines":   {"$selector $range", "$selector $stages $range", "( $selector $stages ) $range", "$selector $range $stages"},
	"$numbers": {"$selector $stages $unwrap [ 5m ]", "$selector $unwrap [ 1d ]", "$selector $range $stages $unwrap"},
	"$unwrap":  {"| unwrap a", "| unwrap duration ( a )", "| unwrap bytes ( a ) | $matcher"},
	"$by":      {"by ( $name )", "without ( $name , $name )", "by ( )"},
	"$sum":     {"sum", "avg", "min", "max", "count", "stddev", "stdvar"},
	"$metric": {
		"count_over_time ( $lines )", "rate ( $lines )", "bytes_rate ( $lines )", "bytes_over_time ( $lines )", "absent_over_time ( $lines )",
		"sum_over_time ( $numbers )", "avg_over_time ( $numbers ) $by", "quantile_over_time ( 0.99 , $numbers )", "last_over_time ( $numbers )",
		"$sum ( $metric )", "$sum $by ( $metric )", "$sum ( $metric ) $by", "topk ( 3 , $metric )", "sort_desc ( $metric )", "vector ( 1 )", "( $metric )",
		"$metric $operator $metric", "( $metric ) * 2", "100 / ( $metric )", `label_replace ( $metric , "a" , "$1" , "b" , "(.*)" )`,
	},
	"$operator": {"+", "-", "/", "%", "^", ">", "== bool", "or", "and on ( app )", "unless", "/ ignoring ( app ) group_left ( level )"},
}

func generate(random *rand.Rand, symbol string) (tokens []string) {
	choices := grammar[symbol]
	if choices == nil {
		return []string{symbol}
	}
	for part := range strings.FieldsSeq(choices[random.IntN(len(choices))]) {
		tokens = append(tokens, generate(random, part)...)
	}
	return tokens
}

// outline lists a query's parts in the order of its text, under the names that Grafana's grammar has for them.
func outline(part any) (names []string) {
	of := func(name string, parts ...any) []string {
		all := strings.Fields(name)
		for _, each := range parts {
			all = append(all, outline(each)...)
		}
		return all
	}
	switch p := part.(type) {
	case *Query:
		if p.IsMetric() {
			return outline(p.metric)
		}
		return outline(p.logs)
	case *logQuery:
		names = append([]string{"Selector"}, slices.Repeat([]string{"Matcher"}, len(p.selector))...)
		for _, s := range p.stages {
			names = append(names, outline(s)...)
		}
	case junction:
		for _, each := range p.parts {
			names = append(names, outline(each)...)
		}
	case labelChoice:
		for _, m := range p.matchers {
			if m.pattern != nil || m.value != "" || !m.negated {
				names = append(names, "Matcher")
			}
		}
		return append([]string{map[bool]string{true: "Keep", false: "Drop"}[p.keep]}, names...)
	case labelFilter:
		return outline(p.predicate)
	case *binary:
		return of("", p.left, p.right)
	case *aggregation:
		return of("VectorAggregationExpr", p.of)
	case *rangeAggregation:
		return of("RangeAggregationExpr", p.logs)
	case *labelReplace:
		return of("LabelReplaceExpr", p.of)
	default:
		return of(leaves[strings.TrimLeft(strings.Replace(fmt.Sprintf("%T", p), "logql.", "", 1), "*")])
	}
	return names
}

var leaves = map[string]string{
	"matcher": "Matcher", "comparison": "Comparison", "lineFilter": "LineFilter", "jsonParser": "Json", "logfmtParser": "Logfmt", "unpacker": "Unpack",
	"decolorizer": "Decolorize", "regexpParser": "Regexp", "shape": "Pattern", "lineFormat": "LineFormat", "labelFormat": "LabelFormat",
	"unwrap": "Unwrap", "vector": "Vector",
}

func theirOutline(names []string) []string {
	known := append(slices.Collect(maps.Values(leaves)), strings.Fields("Selector Keep Drop VectorAggregationExpr RangeAggregationExpr LabelReplaceExpr")...)
	for i, name := range names {
		if name == "NumberFilter" || name == "UnitFilter" {
			names[i] = "Comparison"
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(known, name) })
}

// lenient finds what we take and the grammar does not: a label that is named like a stage, an offset after unwrap and a
// range, and a space in place of "and", of which Loki's documentation has the last two.
var lenient = regexp.MustCompile(`(json|logfmt|strict|empty|,) (json|logfmt|unpack|decolorize|keep|drop|unwrap) ?|unwrap.*offset|` +
	`(\d\w*|["` + "`" + `]|\)) (\( )*(app|level|_a1|__error__) [!=<>]`)

// Both parsers must take each generated query, and find the same parts in it. With a token left out, both or neither must find a fault of syntax.
func TestTheParserAgreesWithGrafanasGrammar(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var queries []string
	for len(queries) < 4000 {
		tokens := generate(random, "$query")
		if len(tokens) < 150 {
			gap := random.IntN(len(tokens))
			queries = append(queries, strings.Join(tokens, " "), strings.Join(slices.Delete(tokens, gap, gap+1), " "))
		}
	}
	input, _ := json.Marshal(queries)
	cmd := testtools.Node(t, "testdata/grammar.cjs")
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.Output()
	var theirs [][]string
	if err := errors.Join(err, json.Unmarshal(output, &theirs)); err != nil {
		t.Fatal(err)
	}
	refused := 0
	for i, text := range queries {
		q, err := Parse(text)
		switch whole := i%2 == 0; {
		case whole && (err != nil || theirs[i] == nil), err == nil && theirs[i] == nil && !lenient.MatchString(text), theirs[i] != nil && errors.As(err, new(*SyntaxError)):
			t.Errorf("%s\nours: %v; Grafana takes it: %v", text, err, theirs[i] != nil)
		case err != nil || theirs[i] == nil:
			refused++
		case !strings.Contains(text, `!= ""`) && !slices.Equal(outline(q), theirOutline(theirs[i])): // To drop, a!="" is the same as a.
			t.Errorf("%s\nours:   %v\ntheirs: %v", text, outline(q), theirOutline(theirs[i]))
		}
	}
	if refused < len(queries)/4 {
		t.Errorf("only %d queries were refused", refused)
	}
}

// No text may make the parser panic, nor the engine with what the parser takes.
func FuzzParse(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		f.Add(strings.Join(generate(random, "$query"), " "))
	}
	f.Add(strings.Repeat("(", 1000) + "{}")
	f.Fuzz(func(t *testing.T, text string) {
		q, err := Parse(text)
		if err == nil {
			engine := &Engine{Store: site}
			if q.IsMetric() {
				_, err = engine.Series(context.Background(), q, Steps{epoch, time.Second, 5})
			} else {
				_, err = engine.Lines(context.Background(), q, Window{End: epoch.Add(time.Hour), Start: epoch, Limit: 2})
			}
		}
		if err != nil && !errors.Is(err, errs.InvalidArgument) {
			t.Errorf("%q: %v", text, err)
		}
	})
}
