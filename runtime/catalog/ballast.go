package catalog

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Members that start need some changes to the catalog before they can move events off a full
// disk. So a file reserves room for that, and a catalog that starts on a full disk takes from it.
const (
	ballastName  = "ballast"
	ballastBytes = 2 * startBytes
	// startBytes is what one start takes. It leaves as much again as checkRoom asks for.
	startBytes = 2 * reserveBytes
	// ampleBytes must be free for the ballast to be made, so that it never fills a disk itself.
	ampleBytes = 6 * ballastBytes
)

// spendBallast makes room for a start, if the disk has none.
func (h *home) spendBallast() error {
	free, err := h.dir.Free()
	if size := h.fileBytes(ballastName); err == nil && free < startBytes && size > 0 {
		return os.Truncate(filepath.Join(h.path, ballastName), max(size-startBytes, 0))
	}
	return err
}

// fillBallast makes the ballast if there is ample room. With less it still fills the holes in etcd's database.
// A write to one would end etcd if the disk had just filled, and on tmpfs they would take a start's room.
func (h *home) fillBallast() error {
	free, err := h.dir.Free()
	if size := h.databaseBytes(); err == nil && free >= size+startBytes {
		err = h.allocate(databaseName, size)
	}
	return cmp.Or(err, h.refillBallast())
}

func (h *home) refillBallast() error {
	free, err := h.dir.Free()
	if err != nil || free < ampleBytes {
		return err
	}
	return h.allocate(ballastName, ballastBytes)
}

func (h *home) allocate(name string, size int64) error {
	file, err := h.dir.Edit(name)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = h.dir.Create(name)
	}
	if err != nil {
		return err
	}
	return errors.Join(file.Allocate(size), file.Close())
}
