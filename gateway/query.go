package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// ParseQuery sets a route's parameters from the request, and returns a function that tells which were
// given. It refuses a parameter that is unknown or repeated, as that would have no effect.
func ParseQuery(r *http.Request, known ...lines.Parameter) (func(name string) bool, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, Errorf(http.StatusBadRequest, "cannot read the query: %w; write %% as %%25, ; as %%3B and + as %%2B", err)
	}
	var given []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		long := strings.ReplaceAll(name, "_", "-")
		i := slices.IndexFunc(known, func(p lines.Parameter) bool { return p.Name == long || name != "" && p.Short == name })
		if i < 0 {
			return nil, Errorf(http.StatusBadRequest, "the parameter %q is unknown; this route takes %s", name, namesOf(known))
		}
		for _, text := range query[name] {
			if _, isList := known[i].Value.(*[]string); !isList && slices.Contains(given, known[i].Name) {
				return nil, Errorf(http.StatusBadRequest, "the parameter %q is given twice; leave one out", name)
			}
			if form, err := set(known[i].Value, text); err != nil {
				return nil, Errorf(http.StatusBadRequest, "the parameter %q is %q, and must be %s", name, text, form)
			}
			given = append(given, known[i].Name)
		}
	}
	return func(name string) bool { return slices.Contains(given, name) }, nil
}

// set parses text into a parameter's variable, and returns the form that the text must have.
func set(variable any, text string) (form string, err error) {
	switch v := variable.(type) {
	case *string:
		*v = text
	case *[]string:
		*v = append(*v, text)
	case *bool:
		*v, err = strconv.ParseBool(cmp.Or(text, "true"))
		form = "1 or 0"
	case *int64:
		*v, err = strconv.ParseInt(text, 10, 64)
		if err != nil { // Go's prefixes come second, or 010 would be eight.
			*v, err = strconv.ParseInt(text, 0, 64)
		}
		form = "a whole number"
	case *int:
		var n int64
		form, err = set(&n, text)
		*v = int(n)
	case *time.Duration:
		*v, err = time.ParseDuration(text)
		form = "a duration such as 30s"
	default:
		panic(fmt.Sprintf("a parameter cannot be a %T", variable))
	}
	return form, err
}

func namesOf(known []lines.Parameter) string {
	var names []string
	for _, p := range known {
		names = append(names, strings.Replace(p.Name, "newest", "n", 1))
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(names, ", "), "none")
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
