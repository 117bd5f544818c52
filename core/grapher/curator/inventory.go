package curator

import (
	"fmt"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// readInventory brings the inventory up to date.
func (c *Curator) readInventory() (*wire.InventoryReply, error) {
	listing, err := c.fetchInventory()
	if err == nil {
		c.inventory = listing.Inventory
	}
	return listing, err
}

func (c *Curator) fetchInventory() (*wire.InventoryReply, error) {
	listing, err := wire.WholeInventory(c.inventory, func(request *wire.InventoryRequest) (*wire.InventoryReply, error) {
		return wire.ReadInventory.AskSoon(c.visors, request)
	})
	switch {
	case err != nil:
		return nil, err
	case listing.Inventory.Cluster != c.self.Cluster || c.self.Process <= listing.Inventory.Epoch.GetAfterProcess():
		return nil, errs.New(errs.WrongCluster, "the archive has been rebuilt since this grapher started")
	}
	return listing, nil
}

// keepInventoryAside writes a newer inventory than the round's, and touches nothing that the round uses.
func (c *Curator) keepInventoryAside() error {
	listing, err := c.fetchInventory()
	if err != nil || listing.Inventory.Changes == c.inventory.Changes || c.grapher.Barred() != nil {
		return err
	}
	filed := map[uint64]bool{}
	for _, s := range c.inventory.Stories {
		filed[s.Incarnation] = s.Filed
	}
	for _, s := range listing.Inventory.Stories {
		s.Filed = filed[s.Incarnation]
	}
	return c.grapher.Draft(func(draft archive.FileName) error { return c.archive.KeepInventory(listing.Inventory, draft) })
}

// keepInventory writes the inventory to the archive, if it has changed.
func (c *Curator) keepInventory() error {
	if c.markFiled() {
		c.kept = nil
	}
	inventory := c.inventory
	if c.kept != nil && *c.kept == inventory.Changes {
		return nil
	}
	if err := c.grapher.Draft(func(draft archive.FileName) error { return c.archive.KeepInventory(inventory, draft) }); err != nil {
		return fmt.Errorf("cannot keep the inventory: %w", err)
	}
	c.kept = &inventory.Changes
	return nil
}

// markFiled notes in the inventory which stories have had a file, and reports whether that is news.
// A rebuild then misses a story whose files were lost together with the manifest.
func (c *Curator) markFiled() (news bool) {
	if c.survey == nil {
		return false
	}
	for _, s := range c.inventory.Stories {
		if added, _ := c.index.Turnover(manifest.LifeOf(s)); added > 0 && !s.Filed {
			s.Filed, news = true, true
		}
	}
	return news
}
