package client

import (
	"context"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Limits are how fast a chronicle takes events, in bytes a second. A rate of 0 is no limit.
//
// Appends beyond a rate wait, and fail with [ErrRateLimited] only if none has been
// taken for all of [Options.RetryFor].
type Limits struct {
	// Rate is for all the chronicle's stories together, and StoryRate for each of them.
	Rate, StoryRate int64
}

// LimitChange names the rates to set. A rate that is nil stays as it is.
type LimitChange struct{ Rate, StoryRate *int64 }

func limitsOf(l *wire.Limits) Limits { return Limits{int64(l.GetRate()), int64(l.GetStoryRate())} }

// LimitChronicle changes a chronicle's limits, and returns them. It takes the Admin right.
func (c *Client) LimitChronicle(ctx context.Context, chronicle string, change LimitChange) (Limits, error) {
	var rates [2]*uint64
	for i, rate := range []*int64{change.Rate, change.StoryRate} {
		switch {
		case rate == nil:
		case *rate < 0:
			return Limits{}, errs.New(errs.InvalidArgument, "a rate cannot be %d bytes a second", *rate)
		default:
			rates[i] = new(uint64(*rate))
		}
	}
	var limits *wire.Limits
	err := c.change(ctx, func() (err error) {
		limits, err = c.session().Limit(chronicle, rates[0], rates[1])
		return err
	})
	return limitsOf(limits), err
}

// ChronicleLimits returns a chronicle's limits.
func (c *Client) ChronicleLimits(ctx context.Context, chronicle string) (Limits, error) {
	limits, err := get(ctx, c, func() (*wire.Limits, error) { return c.session().Limits(chronicle) })
	return limitsOf(limits), err
}

// RateLimited returns an [ErrRateLimited] while one of this client's appends to a story waits for
// a limit, and otherwise nil. It asks no server, and is for a program that would rather not wait.
func (c *Client) RateLimited(chronicle, story string) error {
	refusal, _ := get(context.Background(), c, func() (error, error) { return c.session().RateLimited(chronicle, story), nil }) // A closed client has no refusal.
	return refusal
}
