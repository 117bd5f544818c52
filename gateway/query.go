package gateway

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// parameters are a route's query parameters. They are flags, so that a route and
// its command can register the same ones.
type parameters struct{ *pflag.FlagSet }

// newParameters takes - and _ in a name for the same.
func newParameters() parameters {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	return parameters{flags}
}

// ParseQuery sets flags from a request's query, for a route that is added by [Gateway.Handle].
func ParseQuery(r *http.Request, flags *pflag.FlagSet) error {
	p := newParameters()
	p.AddFlagSet(flags)
	return p.parse(r)
}

// parse refuses a parameter that is unknown or repeated, as it would have no effect.
func (p parameters) parse(r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return badRequest(fmt.Errorf("cannot read the query: %w; write %% as %%25, ; as %%3B and + as %%2B", err))
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range query[name] {
			if err := p.set(name, value); err != nil {
				return badRequest(err)
			}
		}
	}
	return nil
}

func (p parameters) set(name, value string) error {
	flag := p.Lookup(name)
	if len(name) == 1 {
		flag = p.ShorthandLookup(name)
	}
	switch {
	case flag == nil:
		return fmt.Errorf("the parameter %q is unknown; this route takes %s", name, p.names())
	case flag.Changed && flag.Value.Type() != "stringArray":
		return fmt.Errorf("the parameter %q is given twice; leave one out", name)
	case value == "":
		value = flag.NoOptDefVal
	case strings.HasPrefix(flag.Value.Type(), "int"):
		if n, err := strconv.ParseInt(value, 10, 64); err == nil {
			value = strconv.FormatInt(n, 10) // a flag would take 010 for eight
		}
	}
	if p.Set(flag.Name, value) != nil {
		return fmt.Errorf("the parameter %q is %q, and must be %s", name, value, spellings[flag.Value.Type()])
	}
	return nil
}

var spellings = map[string]string{"bool": "1 or 0", "int": "a whole number", "int64": "a whole number", "duration": "a duration such as 30s"}

func (p parameters) names() string {
	var names []string
	p.VisitAll(func(flag *pflag.Flag) { names = append(names, strings.Replace(flag.Name, "newest", "n", 1)) })
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

// badValue is the error for a parameter whose value makes no sense, often for want of encoding.
func badValue(r *http.Request, cause error) error {
	if strings.Contains(r.URL.RawQuery, "+") {
		cause = fmt.Errorf("%w; in a query + is a space, and a plus sign is %%2B", cause)
	}
	return badRequest(cause)
}

// scopeOf returns the names in the path: none, a chronicle, or a chronicle and a story.
func scopeOf(r *http.Request) (names []string) {
	for _, wildcard := range []string{"chronicle", "story"} {
		if name := r.PathValue(wildcard); name != "" {
			names = append(names, name)
		}
	}
	return names
}
