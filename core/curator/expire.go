package curator

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// expire raises floors in the catalog, which is all that readers go by, and then
// retires the files that lie wholly below them.
func (c *Curator) expire(now int64, exact bool) error {
	var due []*wire.Inventory_Story
	if wards, x := wardsOf(c.inventory), c.index; len(wards) > 0 {
		c.env.Offload(func() {
			for _, w := range wards {
				due = append(due, w.due(x, now, exact)...)
			}
		})
	}
	for stories := range slices.Chunk(due, wire.MaxExpiries) {
		env.Dawdle(c.env, "curator is slow to raise a floor", time.Second)
		if _, err := wire.Expire.AskSoon(c.visors, &wire.ExpireRequest{Stories: stories}); err != nil {
			break // the next round tries again
		}
	}
	if len(due) > 0 {
		_, _ = c.takeStock() // or else the next round sees the new floors
	}
	for _, s := range c.inventory.Stories {
		life, floor := manifest.LifeOf(s), s.Floor
		if floor <= c.index.Floor(life) || c.stopped {
			continue
		}
		if !frees(c.index, s, event.Span{End: floor}) {
			continue
		}
		c.env.Probe("curator retires expired files")
		if err := c.record(manifest.Expiry(life, floor, c.self.Process)); err != nil {
			return fmt.Errorf("cannot record an expiry: %w", err)
		}
	}
	return nil
}
