package client

import (
	"context"

	"github.com/tidemark-log/tidemark/core/wire"
)

func chronicleScope(chronicle string) *wire.Scope { return &wire.Scope{Chronicle: chronicle} }
func storyScope(chronicle, story string) *wire.Scope {
	return &wire.Scope{Chronicle: chronicle, Story: &story}
}

// CreateChronicle makes a chronicle, or fails with [ErrExists]. A name is any
// UTF-8 of up to 255 bytes, in which /, % and NUL count as three.
func (c *Client) CreateChronicle(ctx context.Context, chronicle string) error {
	return c.CreateChronicleWith(ctx, chronicle, CreateOptions{})
}

// CreateStory makes a story, and its chronicle if need be, or fails with [ErrExists].
func (c *Client) CreateStory(ctx context.Context, chronicle, story string) error {
	return c.CreateStoryWith(ctx, chronicle, story, CreateOptions{})
}

// DestroyOptions modify a destroy.
type DestroyOptions struct {
	// Force destroys stories that clients have acquired, which otherwise fails
	// with ErrAcquired. Those clients' appends then fail with ErrNotExist.
	Force bool
}

// DestroyChronicle removes a chronicle with all its stories.
func (c *Client) DestroyChronicle(ctx context.Context, chronicle string, o DestroyOptions) error {
	return c.change(ctx, func() error { return c.session().Destroy(chronicleScope(chronicle), o.Force) })
}

// DestroyStory removes a story with all its events. A story that is made again
// under the name has none of them.
func (c *Client) DestroyStory(ctx context.Context, chronicle, story string, o DestroyOptions) error {
	return c.change(ctx, func() error { return c.session().Destroy(storyScope(chronicle, story), o.Force) })
}

// Chronicles returns the names of all chronicles, sorted.
func (c *Client) Chronicles(ctx context.Context) ([]string, error) {
	return get(ctx, c, func() ([]string, error) { return c.session().List(nil) })
}

// Stories returns the names of a chronicle's stories, sorted.
func (c *Client) Stories(ctx context.Context, chronicle string) ([]string, error) {
	return get(ctx, c, func() ([]string, error) { return c.session().List(&chronicle) })
}

// Flush returns when every event that was acknowledged before it is in the
// archive. Events are durable and replayable without it.
func (c *Client) Flush(ctx context.Context) error {
	return c.flush(ctx, nil)
}

// FlushChronicle is Flush for one chronicle.
func (c *Client) FlushChronicle(ctx context.Context, chronicle string) error {
	return c.flush(ctx, chronicleScope(chronicle))
}

// FlushStory is Flush for one story.
func (c *Client) FlushStory(ctx context.Context, chronicle, story string) error {
	return c.flush(ctx, storyScope(chronicle, story))
}

func (c *Client) flush(ctx context.Context, scope *wire.Scope) error {
	return c.do(ctx, func() error {
		_, err := c.session().Flush(scope)
		return err
	})
}
