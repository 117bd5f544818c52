package client

import (
	"context"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Retention is how much of a story or chronicle is kept. The zero value keeps
// everything. An event goes when either limit says so.
//
// It works by raising each story's floor: replays begin there, and appends below
// it fail with [ErrExpired], as do appends that are older than the age. A floor never
// comes down again.
type Retention struct {
	// Age, unless 0, is how long an event is kept, counted from its own time.
	Age time.Duration
	// Bytes, unless 0, is how much of the newest archive files is kept, at least. A
	// chronicle's is for the stories that inherit it together.
	Bytes int64
	// Inherit has a story go by its chronicle's retention, as a new story does. The
	// limits are then ignored when it is set, and are the chronicle's when it is read.
	Inherit bool
}

func (r Retention) forScope(scope *wire.Scope) (*wire.Retention, error) {
	switch {
	case r.Inherit && scope.Story == nil:
		return nil, errs.New(errs.InvalidArgument, "only a story can inherit a retention")
	case r.Inherit:
		return nil, nil
	case r.Bytes < 0:
		return nil, errs.New(errs.InvalidArgument, "a retention's size cannot be %d bytes", r.Bytes)
	default:
		return &wire.Retention{AgeNs: int64(r.Age), Bytes: uint64(r.Bytes)}, nil
	}
}

// CreateOptions modify a create.
type CreateOptions struct {
	// Retention, unless nil, applies from the start. It takes the Admin right.
	Retention *Retention
}

// CreateChronicleWith is CreateChronicle with options.
func (c *Client) CreateChronicleWith(ctx context.Context, chronicle string, o CreateOptions) error {
	return c.setRetention(ctx, c.session().Create, chronicleScope(chronicle), o.Retention)
}

// CreateStoryWith is CreateStory with options. They do not apply to a chronicle that it makes.
func (c *Client) CreateStoryWith(ctx context.Context, chronicle, story string, o CreateOptions) error {
	return c.setRetention(ctx, c.session().Create, storyScope(chronicle, story), o.Retention)
}

// RetainChronicle sets the retention of a chronicle's stories that have none of their
// own. What it does not keep is deleted, soon after the call and for good.
func (c *Client) RetainChronicle(ctx context.Context, chronicle string, r Retention) error {
	return c.setRetention(ctx, c.session().Retain, chronicleScope(chronicle), &r)
}

// RetainStory is RetainChronicle for one story.
func (c *Client) RetainStory(ctx context.Context, chronicle, story string, r Retention) error {
	return c.setRetention(ctx, c.session().Retain, storyScope(chronicle, story), &r)
}

func (c *Client) setRetention(ctx context.Context, call func(*wire.Scope, *wire.Retention) error, scope *wire.Scope, r *Retention) (err error) {
	var retention *wire.Retention
	if r != nil {
		retention, err = r.forScope(scope)
		if err != nil {
			return err
		}
	}
	return c.change(ctx, func() error { return call(scope, retention) })
}

// ChronicleRetention returns what a chronicle's stories inherit.
func (c *Client) ChronicleRetention(ctx context.Context, chronicle string) (Retention, error) {
	r, _, err := c.retention(ctx, chronicleScope(chronicle))
	return r, err
}

// StoryRetention returns the retention that applies to a story, and its floor, which
// is the zero time if that has never been raised.
func (c *Client) StoryRetention(ctx context.Context, chronicle, story string) (r Retention, floor time.Time, err error) {
	return c.retention(ctx, storyScope(chronicle, story))
}

func (c *Client) retention(ctx context.Context, scope *wire.Scope) (Retention, time.Time, error) {
	reply, err := get(ctx, c, func() (*wire.RetentionReply, error) { return c.session().Retention(scope) })
	limits := reply.GetRetention()
	return Retention{time.Duration(limits.GetAgeNs()), int64(limits.GetBytes()), reply.GetInherited()}, timeOrZero(reply.GetFloor()), err
}

func timeOrZero(t uint64) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(t)).UTC()
}
