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
		if Fits(pattern, name) || pattern == "" {
			fitting = append(fitting, name)
		}
	}
	return fitting, nil
}

// Fits reports whether a name fits a pattern. None fits one that is malformed.
func Fits(pattern, name string) bool {
	fits, _ := path.Match(unslash(pattern), unslash(name))
	return fits
}

// IsPattern reports whether a text has a character that is special in a pattern.
func IsPattern(text string) bool { return strings.ContainsAny(text, `*?[\`) }

// CheckPatterns returns an error for the first that is empty or malformed.
func CheckPatterns(patterns ...string) error {
	for _, pattern := range patterns {
		if pattern == "" {
			return errs.New(errs.InvalidArgument, "a pattern is empty; * fits every name")
		}
		if _, err := Match(pattern, nil); err != nil {
			return err
		}
	}
	return Check(patterns...)
}
