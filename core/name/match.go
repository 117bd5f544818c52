package name

import (
	"path"
	"strings"

	"github.com/tidemark-log/tidemark/core/errs"
)

// To path.Match a slash is special, and to a name it is not.
var unslash = strings.NewReplacer("/", "\U0010FFFF").Replace

// Match returns the names that fit a pattern of *, ? and [a-z]. All fit the empty one.
func Match(pattern string, names []string) (fitting []string, err error) {
	if _, err := path.Match(unslash(pattern), ""); err != nil {
		return nil, errs.New(errs.InvalidArgument, "the pattern %q is malformed; put \\ before a [ or \\ that stands for itself", pattern)
	}
	for _, name := range names {
		if fits, _ := path.Match(unslash(pattern), unslash(name)); fits || pattern == "" {
			fitting = append(fitting, name)
		}
	}
	return fitting, nil
}
