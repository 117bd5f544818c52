package name

import (
	"slices"
	"testing"
)

func TestAClassIsNegatedAsInAShell(t *testing.T) {
	names := []string{"job-x1", "job-y1", "job-!1", "job-[!x]"}
	for pattern, want := range map[string][]string{
		"job-[!x]1": {"job-y1", "job-!1"}, "job-[^x]1": {"job-y1", "job-!1"}, "job-[x!]1": {"job-x1", "job-!1"}, `job-\[!x]`: {"job-[!x]"},
	} {
		if got, err := Match(pattern, names); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s matches %q, %v", pattern, got, err)
		}
	}
}

func TestAClassThatWouldMisleadIsRefused(t *testing.T) {
	for _, pattern := range []string{"job[+-/]*", "job[/-9]", "[[:digit:]]", "[z-a]", "[a"} {
		if CheckPatterns(pattern) == nil {
			t.Errorf("%s is taken", pattern)
		}
	}
}
