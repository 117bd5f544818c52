package manifest

import (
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
	return CheckedLine(stored)
}

// ParseInventory undoes InventoryLine.
func ParseInventory(line []byte) (*wire.Inventory, error) {
	inventory := &wire.Inventory{}
	switch err := ParseCheckedLine(line, inventory); {
	case err != nil:
		return nil, err
	case inventory.Version > inventoryVersion:
		return nil, fmt.Errorf("%w: a newer release wrote it, in version %d", ErrForeign, inventory.Version)
	}
	return inventory, nil
}

// BaseCheckpoint returns the name of the checkpoint that has an epoch's base log and no more.
func BaseCheckpoint(epoch *wire.Epoch) Checkpoint {
	return Checkpoint{Epoch: epoch.Number, Records: epoch.BaseRecords, Process: epoch.AfterProcess}
}

// LifeOf returns that of a story in an inventory.
func LifeOf(s *wire.Inventory_Story) Life { return Life{s.Chronicle, s.Name, s.Incarnation} }
