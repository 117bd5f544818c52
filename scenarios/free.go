package scenarios

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// observer is a keeper's Env, and as a keeper.Observer judges each free. All that it
// is told is which batch goes. Why that may be, it works out for itself, from the
// watcher's log, the catalog, and what of the archive would survive a power cut.
type observer struct {
	*sim.Process
	watcher *watcher
}

func (w observer) Synced(keeper, seq uint64, story *wire.Story, sum uint32) {
	log := w.watcher.keepers[w.Host()]
	log.synced = append(log.synced, syncedBatch{keeper, seq, story.Incarnation, log.batches[batchKey{story.Incarnation, sum}].data})
}

// Packed makes sure that a pack has just the events of its parts, for which it then stands in all that is seen of it.
func (w observer) Packed(story *wire.Story, sums []uint32, data event.Batch) {
	log, pack := w.watcher.keepers[w.Host()], &watchedBatch{data: data}
	var want []event.Record
	for _, sum := range sums {
		part := log.named(batchKey{story.Incarnation, sum})[0]
		want, pack.parts = slices.AppendSeq(want, part.data.Records().All()), append(pack.parts, part.appended()...)
	}
	slices.SortFunc(want, event.Compare)
	if got := slices.Collect(data.Records().All()); !slices.EqualFunc(got, slices.CompactFunc(want, slices.Equal), slices.Equal) {
		w.watcher.cluster.world.Fail(violation(CheckFreed, "%s packs %s into %s", w.Name(), describeAll(want), describeAll(got)))
	}
	key := batchKey{story.Incarnation, data.Sum()}
	log.packs[key], w.watcher.largest = append(log.packs[key], pack), max(w.watcher.largest, len(data))
}

func (w observer) Freeing(story *wire.Story, sum uint32) {
	cl, log := w.watcher.cluster, w.watcher.keepers[w.Host()]
	life := lifeKey{StoryName{story.Chronicle, story.Name}, story.Incarnation}
	if cl.living(life.story) != life.incarnation || cl.otherCatalog != nil && markOn(cl.machine(w.Host().Name()).disk).Cluster != cl.root().Cluster {
		return
	}
	// Equal checksums mean equal events, so it is enough that one of them may go.
	var objection error
	for _, b := range log.named(batchKey{story.Incarnation, sum}) {
		objection = nil
		for _, part := range b.appended() {
			objection = cmp.Or(objection, w.judgeFree(life, part))
		}
		if objection == nil {
			return
		}
	}
	cl.world.Fail(objection)
}

func (w observer) judgeFree(life lifeKey, b *watchedBatch) error {
	cl, log := w.watcher.cluster, w.watcher.keepers[w.Host()]
	objection := b.objection(log.reports[life.incarnation], w.Process, cl)
	// What was durable stays so, and the archive is read again only for what was not.
	if objection == "" && !cl.archiveDamaged && missingFrom(cl.archived.events[life], b.data, cl.floors[life]) != "" {
		objection = missingFrom(cl.durable(life), b.data, cl.floors[life])
	}
	if objection != "" {
		return violation(CheckFreed, "%s frees %s of %v, although %s", w.Name(), describeAll(slices.Collect(b.data.Records().All())), life.story, objection)
	}
	return nil
}

func missingFrom(archived map[string]bool, batch event.Batch, floor uint64) string {
	for r := range batch.Records().All() {
		if r.Time() >= floor && !archived[string(r)] {
			return "no durable, recorded file has " + describe(r)
		}
	}
	return ""
}

// objection returns why the keeper cannot know that the batch may go, or "".
func (b *watchedBatch) objection(reports []heardReport, keeper *sim.Process, cl *cluster) string {
	// A keeper goes by the wall clock for what an earlier process heard, and that may have stepped.
	delay := cl.Shape.Keeper.VisibilityDelay
	old := func(m moment) bool { return m.process != keeper || keeper.Host().Elapsed()-m.at >= delay }
	anyAge := func(moment) bool { return true }
	underWay := func(d *delivery) bool { return cl.world.Exposed(d.region) != nil }
	switch {
	case b.inherited:
		return ""
	case !slices.ContainsFunc(b.deliveries, func(d *delivery) bool { return d.receipt != nil }):
		return "it has no receipt"
	case !b.written(reports, anyAge):
		return "the grapher process that gave a receipt has not said that it is written"
	case !b.passed(reports, anyAge):
		return "no reported watermark has reached the chunk's end"
	case !b.written(reports, old) || !b.passed(reports, old):
		return "its confirmation is younger than the visibility delay"
	case len(b.keepers) == 1 && slices.ContainsFunc(b.deliveries, underWay):
		return "it is being sent again"
	default:
		return ""
	}
}

func (b *watchedBatch) written(reports []heardReport, counts func(moment) bool) bool {
	return b.anyPair(reports, func(d *delivery, r heardReport) bool {
		return counts(d.heard) && counts(r.heard) && d.receipt.Process == r.Process &&
			d.receipt.Number <= r.HighestReceipt && !slices.Contains(r.entry.Unwritten, d.receipt.Number)
	})
}

func (b *watchedBatch) passed(reports []heardReport, counts func(moment) bool) bool {
	return b.anyPair(reports, func(d *delivery, r heardReport) bool { return counts(r.heard) && r.entry.Watermark >= d.end })
}

func (b *watchedBatch) anyPair(reports []heardReport, match func(*delivery, heardReport) bool) bool {
	for _, r := range slices.Backward(reports) {
		if slices.ContainsFunc(b.deliveries, func(d *delivery) bool { return d.receipt != nil && match(d, r) }) {
			return true
		}
	}
	return false
}
