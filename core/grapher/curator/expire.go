package curator

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// present returns the time from which ages count back. A floor never comes down again, so
// that is the catalog's reckoning, unless the curator's own clock is behind even that. An
// operator who asks for a compaction need not wait for a downtime to be believed.
func (c *Curator) present(listing *wire.InventoryReply, asked bool) int64 {
	now := listing.Now
	if asked {
		now = max(now, listing.Presumed)
	}
	return min(now, c.env.Wall())
}

var errRetentionLost = errors.New("a change of retention was lost with the catalog's last changes, so nothing expires; " +
	"check each with 'tidemark retain CHRONICLE', and then run 'tidemark archive compact --trust-retentions'")

// checkExpiry returns an error if a lost change of retention, or a leap of the clock, holds any expiry back.
func (c *Curator) checkExpiry(listing *wire.InventoryReply) error {
	if listing.LeapNs == 0 && !c.inventory.RetentionLost || len(wardsOf(c.inventory)) == 0 {
		return nil
	}
	if c.inventory.RetentionLost {
		c.env.Probe("curator holds expiry back for a retention that is lost")
		return errRetentionLost
	}
	c.env.Probe("curator holds expiry back for a clock that has leapt")
	text := func(t int64) string { return time.Unix(0, t).UTC().Format(time.RFC3339) }
	return fmt.Errorf("the visor's clock has leapt ahead, or the cluster was long stopped: the clock says %s, and events expire as if it were %s; "+
		"set the clock right, or if it is right run 'tidemark archive compact --trust-clock'", text(listing.Presumed+listing.LeapNs), text(listing.Presumed))
}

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
		_, _ = c.readInventory() // or else the next round sees the new floors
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
