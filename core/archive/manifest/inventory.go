package manifest

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/wire"
)

const inventoryVersion, markVersion = 1, 1

// InventoryLine returns an inventory as it is kept in the archive: one line of
// JSON, with a checksum like a record's.
func InventoryLine(inventory *wire.Inventory) []byte {
	stored := proto.CloneOf(inventory)
	stored.Version = inventoryVersion
	return CheckedLine(stored)
}

// ParseInventory undoes InventoryLine.
func ParseInventory(line []byte) (*wire.Inventory, error) {
	return parseKept(line, &wire.Inventory{}, inventoryVersion)
}

// MarkLine returns an archive's mark in the same form as an inventory.
func MarkLine(mark *wire.ArchiveMark) []byte {
	stored := proto.CloneOf(mark)
	stored.Version = markVersion
	return CheckedLine(stored)
}

// ParseMark undoes MarkLine.
func ParseMark(line []byte) (*wire.ArchiveMark, error) {
	return parseKept(line, &wire.ArchiveMark{}, markVersion)
}

func parseKept[T interface{ GetVersion() uint32 }](line []byte, into T, version uint32) (none T, _ error) {
	switch err := ParseCheckedLine(line, into); {
	case err != nil:
		return none, err
	case into.GetVersion() > version:
		return none, fmt.Errorf("%w: a newer release wrote it, in version %d", ErrForeign, into.GetVersion())
	}
	return into, nil
}

// BaseCheckpoint returns the name of the checkpoint that has an epoch's base log and no more.
func BaseCheckpoint(epoch *wire.Epoch) Checkpoint {
	return Checkpoint{Epoch: epoch.Number, Records: epoch.BaseRecords, Process: epoch.AfterProcess}
}

// LifeOf returns that of a story in an inventory.
func LifeOf(s *wire.Inventory_Story) Life { return Life{s.Chronicle, s.Name, s.Incarnation} }
