package sim

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
)

// DiskSnapshot is what was durable on a disk at one moment. It never changes.
type DiskSnapshot struct{ root *node }

// Snapshot copies what is durable on the disk, as a volume manager does. It leaves no mark on the history.
func (d *Disk) Snapshot() *DiskSnapshot { return &DiskSnapshot{d.root.copyStored(map[*node]*node{})} }

// Restore replaces the disk's contents with a snapshot, which may be of another disk. Files that were open fail from now on.
func (d *Disk) Restore(s *DiskSnapshot) {
	d.count("disk.restore")
	d.boot, d.openFiles = d.boot+1, 0
	d.root = s.root.copyStored(map[*node]*node{})
	d.reload()
}

// copyStored copies the durable part of a tree. A file with two names stays one file.
func (n *node) copyStored(copies map[*node]*node) *node {
	if known := copies[n]; known != nil {
		return known
	}
	c := &node{kind: n.kind}
	if n.kind == directory {
		c = newDirectory()
	}
	copies[n] = c
	c.size, c.storedSize, c.stored = n.storedSize, n.storedSize, maps.Clone(n.stored)
	for _, number := range slices.Sorted(maps.Keys(c.stored)) {
		c.stored[number] = bytes.Clone(c.stored[number])
	}
	for _, name := range n.storedEntries.names() {
		c.storedEntries.nodes[name] = n.storedEntries.nodes[name].copyStored(copies)
	}
	return c
}

// Truncate cuts a file short, for good. Bytes that were not yet synced go too.
func (d *Disk) Truncate(name string, size int64) error {
	n, err := (&mount{disk: d}).find(name, regular)
	if err == nil && (size < 0 || size > n.storedSize) {
		err = fs.ErrInvalid
	}
	if err != nil {
		return &fs.PathError{Op: "truncate", Path: name, Err: err}
	}
	d.count("disk.truncate")
	kept := make([]byte, size)
	n.stored.read(kept, 0)
	d.used -= n.size - size
	n.content = content{size: size}
	n.store(extent{0, kept})
	return nil
}

// CatalogSnapshot is what a catalog had at one moment. It never changes.
type CatalogSnapshot struct {
	items    []storedItem
	revision int64
}

// Snapshot copies the catalog, without the keys that go with a lease. It leaves no mark on the history.
func (c *Catalog) Snapshot() *CatalogSnapshot {
	items := slices.DeleteFunc(slices.Clone(c.store.items), func(i storedItem) bool { return i.lease != 0 })
	return &CatalogSnapshot{items, c.store.revision}
}

// Restore puts the catalog back to a snapshot, revisions and all, as starting from a member that lagged does.
// Every lease is gone, and so is every commit that was still on its way. The zero snapshot is an empty catalog.
func (c *Catalog) Restore(s *CatalogSnapshot) {
	c.store.world.fault("catalog", "catalog.restore")
	for _, id := range slices.Sorted(maps.Keys(c.store.leases)) {
		c.store.lapse(id)
	}
	c.store.items, c.store.revision = slices.Clone(s.items), s.revision
	c.restores++
}
