package lines

import (
	"fmt"
	"regexp"

	"github.com/tidemark-log/tidemark/core/query"
)

// Any HTTP request may bring a pattern, so the work and the memory for one line are bounded.
const (
	maxSearchedBytes = 64 << 10
	maxGroups        = 32
)

// parseRegex returns nil for the empty pattern. Its limits are those of --grep.
func parseRegex(flag, pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	if _, err := query.NewFilter(pattern); err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	re, err := regexp.Compile(pattern)
	if err == nil && re.NumSubexp() > maxGroups {
		return nil, fmt.Errorf("%s has over %d groups; write those that are not needed as (?:...)", flag, maxGroups)
	}
	return re, err
}

func searched(line []byte) []byte { return line[:min(len(line), maxSearchedBytes)] }

// firstGroup returns the place of the first group that takes part in a match, or else an empty place.
func firstGroup(re *regexp.Regexp, line []byte) (start, end int) {
	places := re.FindSubmatchIndex(searched(line))
	for i := 2; i < len(places); i += 2 {
		if start, end = places[i], places[i+1]; start >= 0 && end < maxSearchedBytes { // A group at the bound may be cut short.
			return start, end
		}
	}
	return 0, 0
}
