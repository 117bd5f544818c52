package wire

import (
	"math"

	"github.com/tidemark-log/tidemark/core/errs"
)

// Any reports whether the limits, which may be nil, have a rate.
func (l *Limits) Any() bool { return l.GetRate() > 0 || l.GetStoryRate() > 0 }

// Check returns an error if the limits, which may be nil, make no sense.
func (l *Limits) Check() error {
	if highest := max(l.GetRate(), l.GetStoryRate()); highest > math.MaxInt64 {
		return errs.New(errs.InvalidArgument, "a rate cannot be %d bytes a second", highest)
	}
	return nil
}
