package archive

import (
	"fmt"
	"io"
	"io/fs"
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
	return a.Put(InventoryPath(inventory.Epoch.GetNumber()), draft, func(w io.Writer) error {
		_, err := w.Write(manifest.InventoryLine(inventory))
		return err
	})
}

// ReadInventory returns that of the newest epoch. If there is none, its error wraps fs.ErrNotExist.
func ReadInventory(a Tree) (*wire.Inventory, error) {
	names, err := a.List(InventoryDir)
	if err != nil {
		return nil, err
	}
	newest, found := uint64(0), false
	for _, name := range names {
		if epoch, err := strconv.ParseUint(strings.TrimSuffix(name, inventorySuffix), 10, 63); err == nil {
			newest, found = max(newest, epoch), true
		}
	}
	if !found {
		return nil, fmt.Errorf("%s has no inventory: %w", InventoryDir, fs.ErrNotExist)
	}
	return ReadInventoryOf(a, newest)
}

// ReadInventoryOf returns an epoch's inventory.
func ReadInventoryOf(a Reader, epoch uint64) (inventory *wire.Inventory, err error) {
	err = Stream(a, InventoryPath(epoch), func(r *io.SectionReader) error {
		line, err := io.ReadAll(r)
		if err == nil {
			inventory, err = manifest.ParseInventory(line)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", InventoryPath(epoch), err)
	}
	return inventory, nil
}
