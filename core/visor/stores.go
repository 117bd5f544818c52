package visor

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Where pieces are is not in the catalog: the stores tell each new planner. It has what
// operators have decided, and the deletes that some store may yet have to hear of.
const (
	storePrefix     = "store/"     // StoreEntry
	markPrefix      = "mark/"      // StoreDisk, by its id, since a disk may move
	classPrefix     = "class/"     // Class, by its chronicle and a slash; the default under the prefix alone
	tombstonePrefix = "tombstone/" // Tombstone
)

func classKey(chronicle *string) string {
	if chronicle == nil {
		return classPrefix
	}
	return classPrefix + name.Escape(*chronicle) + "/"
}

// checkBackEnd holds a cluster to the kind of archive that its first grapher had.
func checkBackEnd(t *txn, inStores bool) error {
	if t.root.Process == 0 {
		t.root.InStores = inStores
	}
	switch {
	case t.root.InStores && !inStores:
		return errs.New(errs.InvalidArgument, "the cluster's archive is in stores, and this grapher has a directory; set archive=stores")
	case !t.root.InStores && inStores:
		return errs.New(errs.InvalidArgument, "the cluster's archive is a directory; to move it to stores, start a new cluster and run 'tidemark archive import'")
	default:
		return nil
	}
}

func (v *Visor) discard(request *wire.Tombstone) (*wire.Empty, error) {
	if len(request.Names) > wire.MaxTombstoneNames {
		return nil, errs.New(errs.InvalidArgument, "one request discards at most %d objects", wire.MaxTombstoneNames)
	}
	reply, err := change(v, func(t *txn) (*wire.Empty, error) {
		if err := checkDiscard(t, request.Process); err != nil {
			return nil, err
		}
		bury(t, request.Dir, request.Names...)
		return &wire.Empty{}, nil
	})
	v.promptPlanner()
	return reply, err
}

func bury(t *txn, dir string, names ...string) {
	t.root.Tombstones++
	t.put(numberKey(tombstonePrefix, t.root.Tombstones), &wire.Tombstone{Number: t.root.Tombstones, Dir: dir, Names: names}, 0)
}

// setClass makes the chronicle if it is new, so that it can have its class from its first file on.
// Graphers must hear of it, since the inventory has the classes.
func (v *Visor) setClass(request *wire.SetClassRequest) (*wire.Empty, error) {
	given := cmp.Or(request.Class, &wire.Class{})
	if err := name.Check(given.GetChronicle()); err != nil {
		return nil, err
	}
	if given.Expression != "" {
		c, err := class.Parse(given.Expression, given.Mode)
		if err != nil {
			return nil, errs.New(errs.InvalidArgument, "%w", err)
		}
		given.Expression, given.Mode = c.String(), c.Mode.String()
	}
	return v.decide(request.Nonce, graphersAlone, func(t *txn) error {
		if inDirectory(t.root) {
			return errs.New(errs.InvalidArgument, "classes are for an archive in stores, and this cluster's is a directory")
		}
		if given.Chronicle != nil && t.fetch(chronicleKey(*given.Chronicle)).Revision == 0 {
			if given.Expression == "" {
				return notExist(&wire.Scope{Chronicle: *given.Chronicle})
			}
			t.root.Changes++
			t.put(chronicleKey(*given.Chronicle), &wire.ChronicleEntry{}, 0)
		}
		putClass(t, given)
		return nil
	})
}

// putClass takes a class without an expression as the order to have none.
func putClass(t *txn, c *wire.Class) {
	if c.Expression == "" {
		t.remove(env.Delete, classKey(c.Chronicle))
	} else {
		t.put(classKey(c.Chronicle), c, 0)
	}
}

// dropClass removes the class of a chronicle that is being destroyed.
func dropClass(t *txn, chronicle string) {
	if t.root.Standing > 0 && t.fetch(classKey(&chronicle)).Revision != 0 {
		t.root.Standing++
		t.remove(env.Delete, classKey(&chronicle))
	}
}

// decide records an operator's decision, and as a rule returns once the planner knows of it.
func (v *Visor) decide(nonce uint64, audience []wire.Role, step func(*txn) error) (*wire.Empty, error) {
	reply, err := announce(v, nonce, audience, func(t *txn) (*wire.Empty, error) {
		if err := step(t); err != nil {
			return nil, err
		}
		t.root.Standing++
		return &wire.Empty{}, nil
	})
	if call := v.callPlanner(); call != nil {
		_, _ = call.Wait(v.env.Now().Add(rpc.CallTimeout / 3)) // or else it learns within a second
	}
	return reply, err
}

func (v *Visor) listClasses(*wire.Empty) (*wire.Classes, error) {
	return view(v, func(t *txn) (*wire.Classes, error) { return classes(t), nil })
}

func classes(t *txn) *wire.Classes {
	set := all[wire.Class](t, classPrefix)
	if len(set) == 0 || set[0].Chronicle != nil {
		set = slices.Insert(set, 0, &wire.Class{Expression: wire.DefaultClass, Mode: class.Standard.String()})
	}
	return &wire.Classes{Classes: set}
}

func (v *Visor) tend(request *wire.TendRequest) (*wire.Empty, error) {
	at := v.readClock()
	return v.decide(request.Nonce, nil, func(t *txn) error {
		key := numberKey(storePrefix, request.Store)
		entry := get[wire.StoreEntry](t, key)
		if entry == nil {
			return errs.New(errs.NotExist, "store %x does not exist", request.Store)
		}
		switch request.Step {
		case wire.TendRequest_MARK, wire.TendRequest_UNMARK:
			return mark(t, entry, request)
		case wire.TendRequest_REPLACE:
			entry.Absent = slices.DeleteFunc(entry.Absent, func(d *wire.StoreDisk) bool { return slices.Contains(request.Paths, d.Path) })
			t.put(key, entry, 0)
			return nil
		case wire.TendRequest_FORGET:
			t.remove(env.Delete, key)
			return nil
		}
		entry.MaintenanceSteps++
		entry.Maintenance, entry.MaintenanceUntil, entry.MaintenanceNs = request.Step == wire.TendRequest_BEGIN_MAINTENANCE, 0, 0
		if request.ForNs > 0 {
			entry.MaintenanceUntil, entry.MaintenanceNs = t.elapsed(at)+request.ForNs, request.ForNs
		}
		t.put(key, entry, 0)
		return nil
	})
}

func mark(t *txn, entry *wire.StoreEntry, request *wire.TendRequest) error {
	for _, id := range request.Disks {
		if !slices.ContainsFunc(entry.Disks, func(d *wire.StoreDisk) bool { return d.Id == id }) {
			return errs.New(errs.NotExist, "store %x has no disk %x", entry.Id, id)
		}
	}
	for _, d := range entry.Disks {
		switch key := numberKey(markPrefix, d.Id); {
		case len(request.Disks) > 0 && !slices.Contains(request.Disks, d.Id):
		case request.Step == wire.TendRequest_MARK:
			t.put(key, d, 0)
		default:
			t.remove(env.Delete, key)
		}
	}
	return nil
}

// plannersCatalog implements planner.Catalog.
type plannersCatalog struct{ *Visor }

func (v plannersCatalog) News(standing, drops, tombstones uint64) (*wire.PlannerNews, error) {
	at := v.readClock()
	return view(v.Visor, func(t *txn) (*wire.PlannerNews, error) {
		news := &wire.PlannerNews{Cluster: t.root.Cluster}
		if standing != t.root.Standing+1 {
			news.Standing = &wire.Standing{Changes: t.root.Standing + 1, Classes: classes(t), Stores: all[wire.StoreEntry](t, storePrefix)}
			news.Standing.Founding, news.Standing.Elapsed = checkNoFounding(t) != nil, t.elapsed(at)
			for _, d := range all[wire.StoreDisk](t, markPrefix) {
				news.Standing.Marked = append(news.Standing.Marked, d.Id)
			}
		}
		if drops < t.root.Drops {
			news.Drops = decodeAll[wire.Drop](t, t.page(dropPrefix, numberKey(dropPrefix, drops), t.sizes().listPage))
		}
		if tombstones < t.root.Tombstones {
			news.Tombstones = decodeAll[wire.Tombstone](t, t.page(tombstonePrefix, numberKey(tombstonePrefix, tombstones), t.sizes().tombstonesPage))
		}
		news.More = len(news.Drops) == t.sizes().listPage || len(news.Tombstones) == t.sizes().tombstonesPage
		return news, nil
	})
}

// Enrol also removes a store whose disks this one now has, as after a change of address.
func (v plannersCatalog) Enrol(store *wire.StoreEntry) error {
	return v.update(func(t *txn) error {
		entry, known := proto.CloneOf(store), (*wire.StoreEntry)(nil)
		for _, other := range all[wire.StoreEntry](t, storePrefix) {
			elsewhere := func(d *wire.StoreDisk) bool {
				return !slices.ContainsFunc(entry.Disks, func(own *wire.StoreDisk) bool { return own.Id == d.Id })
			}
			if other.Id == entry.Id {
				known = other
			} else if len(other.Disks) > 0 && len(other.Absent) == 0 && !slices.ContainsFunc(other.Disks, elsewhere) {
				t.remove(env.Delete, numberKey(storePrefix, other.Id))
			}
		}
		entry.Inherit(known)
		if !proto.Equal(entry, known) {
			t.put(numberKey(storePrefix, entry.Id), entry, 0)
		}
		if len(t.writes) > 0 {
			t.root.Standing++
		}
		return nil
	})
}

func (v plannersCatalog) Clear(tombstones []uint64) error {
	return v.update(func(t *txn) error {
		for _, number := range tombstones {
			t.remove(env.Delete, numberKey(tombstonePrefix, number))
		}
		return nil
	})
}
