package rebuild

import (
	"iter"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/stores"
	"github.com/tidemark-log/tidemark/core/wire"
)

// backEnd is all that a founding does in one way for a directory, and in another for
// stores. Its methods block, as a task of the site's Env.
type backEnd interface {
	// gather reads what is left of the manifest and the inventory from before a founding.
	// The catalog is that of the cluster now, without its lists.
	gather(before *wire.Founding, catalog *wire.Inventory) (*evidence, error)
	// prepare readies the archive for the objects of a founding that has just begun. The
	// inventory has the classes that they should have.
	prepare(f *Founding, inventory *wire.Inventory) error
	// fence sees to it that no log of an earlier epoch gets another record.
	fence(epoch uint64) error
	// secure makes the listed files durable, and fails if a grapher has been at work since the fence.
	secure(there listing, progress Progress) error
	// writeBase stores the records that an epoch begins with, and completes its inventory.
	writeBase(f *Founding, inventory *wire.Inventory, records iter.Seq[manifest.Record]) error
	// bury has the files of destroyed stories deleted once the founding has finished, if an operator
	// could not remove them. It reports whether it has.
	bury(f *Founding, dead []string) (bool, error)
	// tidy does the same for what a finished founding has outdated, and for objects that have too few pieces.
	tidy(epoch uint64, remnants []string) error
}

func (s Site) backEnd() backEnd {
	if tree, ok := s.Archive.(*stores.Tree); ok {
		return inStores{s, tree}
	}
	return inDirectory{s, s.Archive.(archive.Directory)}
}
