package visor

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A store's disk names the catalog under which it was first used, and is never relabelled.
// So a visor that has only lost its own mount does the disks no harm. A catalog that has had
// no chronicle inherits the disks of any other, and then does nothing until a rebuild has
// given it their stories.

var errOrphaned = errs.New(errs.InvalidArgument,
	"the stores have the archive of another catalog, and this one is new; start the visors on their own data, or if that is lost run '%s'",
	commandFor(wire.Founding_REBUILD))

func isBlank(t *txn) bool { return t.root.Drops == 0 && len(t.page(chroniclePrefix, "", 1)) == 0 }

// orphaned reports whether the catalog has inherited disks, and no rebuild has begun.
func orphaned(root *wire.CatalogRoot) bool { return wire.Orphaned(root.Predecessors, root.Epoch) }

// inherit lets a store use the disks of another catalog, or refuses.
func (v *Visor) inherit(request *wire.InheritRequest) (*wire.Empty, error) {
	return change(v, func(t *txn) (*wire.Empty, error) {
		root := t.root
		if slices.Contains(root.Predecessors, request.Cluster) {
			return &wire.Empty{}, nil
		}
		unused := root.Epoch == nil && isBlank(t) && !inDirectory(root)
		if !unused && !orphaned(root) {
			return nil, errs.New(errs.WrongCluster, "only a catalog that has had no chronicle can take its place, by '%s'", commandFor(wire.Founding_REBUILD))
		}
		root.Predecessors, root.InStores, t.changed = append(root.Predecessors, request.Cluster), true, true
		root.Standing++
		return &wire.Empty{}, nil
	})
}

// inDirectory reports whether a grapher or a founding has chosen a directory.
func inDirectory(root *wire.CatalogRoot) bool { return !root.InStores && root.Process > 0 }

// checkFoundingKind refuses a founding that is for the other kind of archive.
func checkFoundingKind(root *wire.CatalogRoot, request *wire.FoundingRequest) error {
	switch {
	case request.Kind == wire.Founding_ADOPTION && (root.InStores || request.InStores):
		return errs.New(errs.InvalidArgument, "the cluster's archive is in stores, and '%s' is for a directory; 'tidemark archive import' copies events in", commandFor(request.Kind))
	case root.InStores && !request.InStores:
		return errs.New(errs.InvalidArgument, "the cluster's archive is in stores; name no directory")
	case inDirectory(root) && request.InStores:
		return errs.New(errs.InvalidArgument, "the cluster's archive is a directory; name it with --archive")
	case orphaned(root) && request.Kind != wire.Founding_REBUILD:
		return errOrphaned
	default:
		return nil
	}
}

// addHeritage stores the classes that a lost catalog had, and lets in the disks of the catalogs
// before that. A class that an operator has set meanwhile stays, unless the catalog has only gone back.
func addHeritage(t *txn, given *wire.Inventory) error {
	classes := given.Classes
	if len(classes) > 0 && !get[wire.Founding](t, foundingKey).GetBehind() {
		classes = slices.DeleteFunc(slices.Clone(classes), func(c *wire.Class) bool { return t.fetch(classKey(c.Chronicle)).Revision != 0 })
	}
	if err := recallClasses(t, classes); err != nil {
		return err
	}
	for _, cluster := range given.Predecessors {
		if !slices.Contains(t.root.Predecessors, cluster) {
			t.root.Predecessors, t.changed = append(t.root.Predecessors, cluster), true
		}
	}
	return nil
}

// recallClasses puts back the classes of an inventory.
func recallClasses(t *txn, classes []*wire.Class) error {
	for _, c := range classes {
		if err := name.Check(c.GetChronicle()); err != nil {
			return err
		}
		if _, err := class.Parse(c.Expression, c.Mode); err != nil && c.Expression != "" {
			return errs.New(errs.InvalidArgument, "%w", err)
		}
		if known := get[wire.Class](t, classKey(c.Chronicle)); known.GetExpression() != c.Expression || known.GetMode() != c.Mode {
			putClass(t, c)
			t.root.Standing++
		}
	}
	return nil
}

// listHeritage adds what the next catalog would have to know of the stores.
func listHeritage(t *txn, into *wire.Inventory) {
	if !t.root.InStores {
		return
	}
	into.Classes = classes(t).Classes
	for _, entry := range all[wire.StoreEntry](t, storePrefix) {
		store := &wire.Inventory_Store{Address: entry.Address}
		for _, d := range slices.Concat(entry.Disks, entry.Absent) {
			if d.Id != 0 { // or else it has never been in use
				store.Disks = append(store.Disks, d.Id)
			}
		}
		into.Stores = append(into.Stores, store)
	}
}
