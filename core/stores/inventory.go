package stores

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// inventoryName is what the name of an inventory's object says. Objects never change, so each
// is a new one. They lie beside the checkpoints, and so have the highest of the classes.
type inventoryName struct {
	epoch, changes uint64
	// These make the name unique. Of two with the same contents, the later stays.
	written, salt uint64
}

const inventoryFormat = "%d.%d.%d.%d.inventory"

func (n inventoryName) String() string {
	return fmt.Sprintf(inventoryFormat, n.epoch, n.changes, n.written, n.salt)
}

func (n inventoryName) path() string { return manifest.Dir + "/" + n.String() }

func (n inventoryName) compare(other inventoryName) int {
	return cmp.Or(cmp.Compare(n.epoch, other.epoch), cmp.Compare(n.changes, other.changes), cmp.Compare(n.written, other.written))
}

// inventoriesIn returns those among the names in the manifest's directory, the newest first.
func inventoriesIn(names []string) (found []inventoryName) {
	for _, base := range names {
		var n inventoryName
		if _, err := fmt.Sscanf(base, inventoryFormat, &n.epoch, &n.changes, &n.written, &n.salt); err == nil {
			found = append(found, n)
		}
	}
	slices.SortStableFunc(found, func(a, b inventoryName) int { return b.compare(a) })
	return found
}

// KeptInventory gives the stores time to report what they have.
func (a *Archive) KeptInventory(epoch uint64) (*wire.Inventory, error) {
	return archive.ReadInventoryOf(&Tree{Archive: a}, epoch)
}

// KeepInventory stores it, and removes the older ones. That of a catalog which has had
// nothing, or is half way through a founding, would only mislead a rebuild.
func (a *Archive) KeepInventory(inventory *wire.Inventory, draft archive.FileName) error {
	blank := inventory.Incarnations == 0 && len(inventory.Chronicles) == 0
	if blank || inventory.Epoch.GetFounding() {
		return nil
	}
	name, err := a.putInventory(inventory, draft)
	if err != nil {
		return err
	}
	names, _ := resumed(a, func() ([]string, error) { // if it fails, the next inventory's turn removes them
		a.kept = inventory
		reply, err := askPlanner(a, wire.ListObjects, &wire.ListObjectsRequest{Dir: manifest.Dir}, rpc.CallTimeout)
		return reply.GetNames(), err
	})
	var older []string
	for _, other := range inventoriesIn(names) {
		if other.compare(name) < 0 {
			older = append(older, other.String())
		}
	}
	_ = a.Remove(manifest.Dir, older...) // likewise
	return nil
}

func (a *Archive) putInventory(inventory *wire.Inventory, draft archive.FileName) (name inventoryName, _ error) {
	a.env.Resume(func() {
		name = inventoryName{inventory.Epoch.GetNumber(), inventory.Changes, uint64(max(a.env.Wall(), 0)), a.env.Random()}
	})
	return name, archive.PutAll(a, name.path(), draft, manifest.InventoryLine(inventory))
}

// keepPresentInventory brings the stores' inventory up to date now, and not at the curator's next round.
func (a *Archive) keepPresentInventory() error {
	var kept *wire.Inventory
	listing, err := resumed(a, func() (*wire.InventoryReply, error) {
		kept = a.kept
		return wire.WholeInventory(kept, func(request *wire.InventoryRequest) (*wire.InventoryReply, error) {
			return wire.ReadInventory.AskSoon(a.visors, request)
		})
	})
	if err != nil || kept != nil && kept.Changes == listing.Inventory.Changes {
		return err
	}
	return a.KeepInventory(listing.Inventory, archive.FileName{})
}
