package manifest

import (
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/wire"
)

const inventoryVersion = 1

// InventoryLine returns an inventory as it is kept in the archive: one line of
// JSON, with a checksum like a record's.
func InventoryLine(inventory *wire.Inventory) []byte {
	stored := proto.CloneOf(inventory)
	stored.Version = inventoryVersion
	return appendChecksum(openObject(stored))
}

// ParseInventory undoes InventoryLine.
func ParseInventory(line []byte) (*wire.Inventory, error) {
	inventory := &wire.Inventory{}
	switch err := json.Unmarshal(line, inventory); {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	case !checksumHolds(line):
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	case inventory.Version > inventoryVersion:
		return nil, fmt.Errorf("%w: a newer release wrote it, in version %d", ErrForeign, inventory.Version)
	}
	return inventory, nil
}

// LifeOf returns that of a story in an inventory.
func LifeOf(s *wire.Inventory_Story) Life { return Life{s.Chronicle, s.Name, s.Incarnation} }
