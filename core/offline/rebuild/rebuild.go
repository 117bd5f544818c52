package rebuild

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/keeper"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Options configure a rebuild or an adoption.
type Options struct {
	// AcceptLoss goes on where there would be a LossError.
	AcceptLoss bool
	Progress   Progress
	// WALs are for a rebuild. They are set aside from the last to the first.
	WALs []WAL
	// Manage is for an adoption, and lets its files be compacted, expired and cleaned.
	Manage bool
}

// Report says what an epoch has begun with.
type Report struct {
	Inventory     *wire.Inventory
	Files, Events int64 // an event counts once for each file that has it
	Salvaged      int64 // of those, from WALs
	// CatalogLost says that the stories come from the archive, and Inventoried that
	// this had an inventory.
	CatalogLost, Inventoried bool
	// Repeated says that the archive had been adopted already.
	Repeated bool
	// Classes are those that the stores had, or without an inventory seem to have had.
	Classes []*wire.Class
	Losses  []Finding // that were accepted
	Left    []string  // the files that stay where they are, without a record
	Notes   []string
}

func (r *Report) count(p plan) {
	r.Inventory, r.Losses, r.Left = p.roll, p.losses, p.left
	for _, files := range p.files {
		for _, f := range files {
			r.Files, r.Events = r.Files+1, r.Events+f.Events
		}
	}
}

// The counters of a lost catalog may have been ahead of all that is found, and clients
// may still hold what they gave out.
const (
	incarnationMargin = 1_000_000
	clientMargin      = 100_000_000
)

// rebuilder is one run of Rebuild.
type rebuilder struct {
	Site
	Options
	facts
	cluster  uint64
	head     *wire.Inventory    // the catalog's, before this run
	before   census             // the catalog's stories, if it is not lost
	told     manifest.Positions // that the catalog and its keepers know
	wrecks   []wreck
	founding *Founding
	report   Report
}

// Rebuild makes the manifest again from the files, and gives the catalog the stories
// that it lacks.
func Rebuild(site Site, o Options) (*Report, error) {
	r := &rebuilder{Site: site, Options: o, facts: facts{contents: contents{}}}
	err := r.prepare()
	if err != nil {
		return nil, err
	}
	r.founding, err = site.Begin(wire.Founding_REBUILD, r.used())
	if err != nil {
		return nil, err
	}
	if err := r.backEnd().fence(r.founding.head.Epoch.Number); err != nil {
		return nil, err
	}
	// Only now does nothing change any more.
	if err := r.survey(r.founding.Before); err != nil {
		return nil, err
	}
	if err := r.recallClasses(); err != nil {
		return nil, err
	}
	p, err := r.decide(max(r.founding.head.Incarnations, r.used().Incarnations))
	if err == nil {
		err = r.carryOut(&p)
	}
	if err != nil {
		return nil, err
	}
	if err := r.backEnd().tidy(r.founding.head.Epoch.Number, p.remnants); err != nil {
		r.notes = append(r.notes, "objects that are no longer needed stay on the stores: "+err.Error())
	}
	r.report.count(p)
	r.report.Classes = r.classes
	r.report.CatalogLost, r.report.Inventoried, r.report.Notes = r.catalog == nil, r.inventory != nil, append(r.notes, r.report.Notes...)
	return &r.report, nil
}

func (s Site) directory() (archive.Directory, error) {
	if d, ok := s.Archive.(archive.Directory); ok {
		return d, nil
	}
	return archive.Directory{}, errors.New("the cluster's archive is in stores, and this is for a directory; 'tidemark archive import' copies events in")
}

// prepare finds what would stop the run, before the cluster has been stopped for it.
func (r *rebuilder) prepare() error {
	if err := env.Do(r.Env, func() error { return refuseBackup(r.Archive) }); err != nil {
		return err
	}
	asked, err := r.Ask(wire.Founding_REBUILD)
	if err != nil {
		return err
	}
	r.head, r.cluster = asked.Inventory, asked.Inventory.Cluster
	if err := r.survey(asked.Founding); err != nil {
		return err
	}
	if err := r.readWALs(); err != nil {
		return err
	}
	if err := r.checkFit(); err != nil {
		return err
	}
	// A new catalog has no work to stop, and should take none. But it must not go by an archive that may be the wrong one.
	if r.catalog == nil && !r.inStores && len(r.index.Behind(r.witnessed())) == 0 {
		return nil
	}
	_, err = r.decide(r.used().Incarnations)
	return err
}

func (r *rebuilder) survey(before *wire.Founding) (err error) {
	r.catalog = nil
	if !before.Blank {
		r.catalog, err = r.Session.InventoryDespiteDoubt()
		if err != nil {
			return err
		}
		r.catalog.Incarnations = before.Incarnations
	}
	r.before, r.told, r.behind = censusOf(r.catalog, 0), before.Positions, before.Behind
	r.Progress.of("reading the old manifest", "")
	r.evidence, err = r.backEnd().gather(before, r.head)
	if err != nil {
		return err
	}
	r.emptied = before.Marked && r.markless
	r.listing, err = list(r.Env, r.Archive, r.Progress)
	return err
}

func (r *rebuilder) readWALs() error {
	progress := r.Progress.of("reading WALs", "keeper")
	for i, log := range r.WALs {
		w := wreck{WAL: log}
		offload(r.Env, func() { w.Remains, w.damage = keeper.Salvage(log.Disk) })
		switch own := w.Cluster == r.cluster || w.Cluster == 0 && r.catalog != nil && w.SetAside != nil; {
		case own:
			w.damage, w.SetAside = nil, nil // they are its keeper's to deal with
		case w.damage != nil && !lasting(w.damage):
			return fmt.Errorf("%s: %w", w.Name, w.damage)
		case w.Cluster == 0 && w.damage == nil && w.SetAside == nil:
			return fmt.Errorf("%s has no WAL; name a keeper's data directory", w.Name)
		case w.Cluster == 0 && w.damage == nil:
			continue
		case w.Cluster != 0 && !slices.Contains(r.clusters, w.Cluster) && slices.ContainsFunc(r.clusters, func(c uint64) bool { return c != r.cluster }):
			return fmt.Errorf("%s is of a cluster that never had this archive; leave it out, or name the right archive", w.Name)
		}
		for _, u := range w.Stories {
			r.held = append(r.held, lifeOf(u))
		}
		r.wrecks, r.drops = append(r.wrecks, w), append(r.drops, w.Memory.GetDrops()...)
		progress(int64(i+1), int64(len(r.WALs)))
	}
	return nil
}

// checkFit refuses an archive that the command was probably not meant for.
func (r *rebuilder) checkFit() error {
	traceless := r.logs == 0 && r.inventory == nil
	empty := traceless && !slices.ContainsFunc(r.listing.folders, func(f folder) bool { return len(f.files) > 0 })
	switch {
	case r.catalog != nil && r.owner != 0 && r.owner != r.cluster:
		return errors.New("the archive was written under another catalog, and this one has had chronicles of its own; " +
			"name this cluster's archive, or rebuild that one into a new data directory or cluster")
	case traceless && r.legacy.Found() && len(r.held) == 0 && r.catalog.GetEpoch().GetAdopted() == 0:
		if err := r.checkTheirs(r.legacy.Stories(), r.listing, r.Progress); errors.Is(err, errOurs) {
			return nil
		} else if err != nil {
			return err
		}
		return errors.New("the archive is ChronoLog's; 'tidemark archive adopt' takes it over")
	case empty && r.catalog == nil && len(r.held) == 0:
		return errors.New("the archive has no file, manifest or inventory to rebuild from; mount it, or name the right one")
	case empty && len(r.catalog.GetStories()) > 0 && !r.AcceptLoss:
		return LossError{{Missing, ".", "the catalog has stories, and the archive no file, manifest or inventory; it may not be mounted"}}
	default:
		return nil
	}
}

// used returns counters that are above every value found so far.
func (r *rebuilder) used() *wire.Inventory {
	used := r.listing.counters()
	used.Classes, used.Predecessors, used.RetentionLost = r.classes, r.inventory.GetPredecessors(), r.retentionLost()
	used.Layout = r.inventory.GetLayout()
	if r.inventory == nil {
		used.Layout = r.listing.layout()
	}
	if r.inventory.GetCluster() == r.cluster {
		used.Stamp = r.inventory.GetStamp()
	}
	raise(&used.Incarnations, r.inventory.GetIncarnations())
	raise(&used.Process, r.inventory.GetProcess())
	for _, life := range r.index.Lives() {
		raise(&used.Incarnations, life.Incarnation-1) // after a destroy it has not begun, and otherwise its files count
	}
	for _, life := range r.held {
		raise(&used.Incarnations, life.Incarnation)
	}
	if r.catalog == nil || used.Incarnations > r.catalog.Incarnations {
		used.Incarnations += incarnationMargin
		used.Clients = r.inventory.GetClients() + clientMargin
	}
	return used
}

// retentionLost reports whether the inventory lacks a change of retention.
func (r *rebuilder) retentionLost() bool {
	return r.inventory.GetRetentionLost() || slices.ContainsFunc(r.wrecks, func(w wreck) bool {
		return w.Cluster == r.inventory.GetCluster() && w.Memory.GetRetained().GetSerial() > r.inventory.GetStamp().GetSerial()
	})
}

// recallClasses gives a catalog that has gone back those of the inventory.
func (r *rebuilder) recallClasses() error {
	if !r.behind {
		return nil
	}
	return r.backEnd().prepare(r.founding, &wire.Inventory{Classes: wire.ClassChanges(r.catalog.GetClasses(), r.inventory.GetClasses())})
}

func (r *rebuilder) decide(incarnations uint64) (plan, error) {
	absent := slices.Concat(r.doubts, r.absentKeepers())
	if len(absent) > 0 && !r.AcceptLoss { // which is better known before every file has been read
		return plan{}, LossError(absent)
	}
	if err := r.contents.examine(r.Env, r.Archive, r.listing.paths(), r.Progress); err != nil {
		return plan{}, err
	}
	var p plan
	offload(r.Env, func() {
		var unfiled []Finding
		p = decide(r.facts, incarnations)
		unfiled, p.again = r.lostBatches(p)
		p.losses = slices.Concat(p.losses, r.lostRecords(r.witnessed(), manifest.Positions(r.listed), p), r.lostStories(p), unfiled, absent)
		r.dropHusks(&p)
	})
	p.roll.Keepers = r.catalog.GetKeepers()
	for _, w := range r.wrecks {
		if w.damage != nil {
			p.losses = append(p.losses, findingOf(w.Name, w.damage))
		}
	}
	if len(p.losses) > 0 && !r.AcceptLoss {
		return p, LossError(p.losses)
	}
	return p, nil
}

func (r *rebuilder) carryOut(p *plan) error {
	if err := r.salvage(p); err != nil {
		return err
	}
	if err := r.rescue(p); err != nil {
		return err
	}
	if p.roll.Clients > r.catalog.GetClients() {
		p.roll.Clients += clientMargin
	}
	if err := r.backEnd().secure(r.listing, r.Progress); err != nil {
		return err
	}
	if err := r.bury(p); err != nil {
		return err
	}
	r.Progress.of("writing the manifest", "")
	inventory, err := r.founding.write(p.roll, p.files)
	if err != nil {
		return err
	}
	// Before the end, so that a run which has finished leaves none that keeps serve from starting.
	for _, w := range slices.Backward(r.wrecks) {
		if w.SetAside != nil {
			if err := env.Do(r.Env, w.SetAside); err != nil {
				return fmt.Errorf("cannot set %s aside: %w", w.Name, err)
			}
		}
	}
	return r.founding.commit(inventory)
}

// bury comes before the end, since a later run would not know that the lost catalog had destroyed those stories.
func (r *rebuilder) bury(p *plan) error {
	buried, err := r.backEnd().bury(r.founding, p.dead)
	if buried {
		dead := slices.Sorted(slices.Values(p.dead))
		p.left = slices.DeleteFunc(p.left, func(file string) bool { _, found := slices.BinarySearch(dead, file); return found })
	}
	return err
}
