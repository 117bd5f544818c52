package archive

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// InventoryDir has a recent copy of the catalog's inventory for each epoch. It is for
// the day that the catalog is lost, and no daemon goes by it.
const InventoryDir = "%catalog"

const inventorySuffix = ".json"

// InventoryPath returns where an epoch's inventory lies.
func InventoryPath(epoch uint64) string {
	return InventoryDir + "/" + strconv.FormatUint(epoch, 10) + inventorySuffix
}

// WriteInventory replaces that of its epoch.
func WriteInventory(a Objects, inventory *wire.Inventory, draft FileName) error {
	if err := MakeDirs(a, InventoryDir); err != nil {
		return err
	}
	return PutAll(a, InventoryPath(inventory.Epoch.GetNumber()), draft, manifest.InventoryLine(inventory))
}

// InventoryEpochs returns the epochs that have an inventory, the newest first.
func InventoryEpochs(a Tree) (epochs []uint64, err error) {
	names, err := a.List(InventoryDir)
	for _, base := range names {
		epoch, _ := strconv.ParseUint(strings.TrimSuffix(base, inventorySuffix), 10, 62) // A bad number fails the comparison.
		if InventoryPath(epoch) == InventoryDir+"/"+base {
			epochs = append(epochs, epoch)
		}
	}
	slices.Sort(epochs)
	slices.Reverse(epochs)
	return epochs, err
}

// ReadInventory returns that of the newest epoch. If there is none, its error wraps fs.ErrNotExist.
func ReadInventory(a Tree) (*wire.Inventory, error) {
	epochs, err := InventoryEpochs(a)
	if err != nil {
		return nil, err
	}
	if len(epochs) == 0 {
		return nil, fmt.Errorf("%s has no inventory: %w", InventoryDir, fs.ErrNotExist)
	}
	return ReadInventoryOf(a, epochs[0])
}

// ReadInventoryOf returns an epoch's inventory.
func ReadInventoryOf(a Reader, epoch uint64) (inventory *wire.Inventory, err error) {
	line, err := ReadAll(a, InventoryPath(epoch))
	if err == nil {
		inventory, err = manifest.ParseInventory(line)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", InventoryPath(epoch), err)
	}
	return inventory, nil
}
