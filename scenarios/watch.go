package scenarios

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// watcher judges each free. All that a keeper tells it is which batch goes. Why
// that may be, it works out for itself, from the frames that the keeper has sent
// and read, the catalog, and what of the archive would survive a power cut.
type watcher struct {
	cluster *cluster
	keepers map[*sim.Host]*keeperLog

	largestChunk int // in bytes
}

// keeperLog is what has been seen at one keeper, over all its processes.
type keeperLog struct {
	batches    map[batchKey]*watchedBatch
	reports    map[uint64][]heardReport // by incarnation
	appends    map[callKey]*watchedBatch
	deliveries map[callKey]*delivery

	acked  []event.Batch
	buried int // how many of those are known to have a later group behind them
}

type batchKey struct {
	incarnation uint64
	sum         uint32
}

// callKey is a call, by the process that made it.
type callKey struct {
	caller *sim.Process
	number uint64
}

type watchedBatch struct {
	data        event.Batch
	copies      int // how often the keeper was sent it
	ackedBefore int // how many appends had been acknowledged when it first came
	deliveries  []*delivery
}

type delivery struct {
	region  env.Region
	end     uint64
	receipt *wire.Receipt
	heard   moment // of the receipt
}

type heardReport struct {
	*wire.ReportRequest
	entry *wire.ReportRequest_Entry
	heard moment
}

// moment is when a process read a frame, by its host's monotonic clock.
type moment struct {
	process *sim.Process
	at      time.Duration
}

func newWatcher(cl *cluster) *watcher {
	w := &watcher{cluster: cl, keepers: map[*sim.Host]*keeperLog{}}
	cl.world.OnSend = func(from, to *sim.Process, f env.Frame) {
		if log := w.keepers[from.Host()]; log != nil {
			w.sent(log, from, to, envelopeOf(f))
		}
	}
	cl.world.OnRecv = func(from, to *sim.Process, f env.Frame) {
		if log := w.keepers[to.Host()]; log != nil {
			log.read(from, moment{to, to.Host().Elapsed()}, envelopeOf(f), f.Body)
		}
	}
	return w
}

func envelopeOf(f env.Frame) *wire.Envelope {
	e, err := wire.Unmarshal[wire.Envelope](f.Head)
	if err != nil {
		panic(err) // the simulated network garbles no frame
	}
	return e
}

// watch returns the Env for a keeper's process.
func (w *watcher) watch(p *sim.Process) env.Env {
	if w.keepers[p.Host()] == nil {
		w.keepers[p.Host()] = &keeperLog{
			batches: map[batchKey]*watchedBatch{}, reports: map[uint64][]heardReport{},
			appends: map[callKey]*watchedBatch{}, deliveries: map[callKey]*delivery{},
		}
	}
	return witness{p, w}
}

// buried returns the acknowledged batches that are not in a keeper's last group.
func (w *watcher) buried(host *sim.Host) []event.Batch {
	if log := w.keepers[host]; log != nil {
		return log.acked[:log.buried]
	}
	return nil
}

func (w *watcher) sent(l *keeperLog, keeper, to *sim.Process, e *wire.Envelope) {
	if reply, ok := wire.Append.ReplyIn(e); ok && reply.RefusedFrom == 0 {
		b := l.appends[callKey{to, e.Call}]
		l.acked, l.buried = append(l.acked, b.data), max(l.buried, b.ackedBefore)
	}
	if request, ok := wire.Deliver.RequestIn(e); ok {
		d := &delivery{region: request.Region, end: request.End}
		l.deliveries[callKey{keeper, e.Call}] = d
		chunk := w.cluster.world.Exposed(request.Region)
		w.largestChunk = max(w.largestChunk, int(request.Bytes))
		for batch, rest, err := event.ParseFirst(chunk); err == nil; batch, rest, err = event.ParseFirst(rest) {
			b := l.batches[batchKey{request.Story.Incarnation, batch.Sum()}]
			b.deliveries = append(b.deliveries, d)
		}
	}
}

func (l *keeperLog) read(from *sim.Process, now moment, e *wire.Envelope, body []byte) {
	if request, ok := wire.Append.RequestIn(e); ok {
		key := batchKey{request.Story.Incarnation, event.Batch(body).Sum()}
		if l.batches[key] == nil {
			l.batches[key] = &watchedBatch{data: body, ackedBefore: len(l.acked)}
		}
		l.batches[key].copies++
		l.appends[callKey{from, e.Call}] = l.batches[key]
	}
	if receipt, ok := wire.Deliver.ReplyIn(e); ok {
		if d := l.deliveries[callKey{now.process, e.Call}]; d.receipt == nil {
			d.receipt, d.heard = receipt, now
		}
	}
	if report, ok := wire.Report.RequestIn(e); ok {
		for _, entry := range report.Entries {
			l.reports[entry.Incarnation] = append(l.reports[entry.Incarnation], heardReport{report, entry, now})
		}
	}
}

// witness is a keeper's Env, and a keeper.Witness.
type witness struct {
	*sim.Process
	watcher *watcher
}

func (w witness) Freeing(story *wire.Story, sum uint32) {
	cl, log := w.watcher.cluster, w.watcher.keepers[w.Host()]
	life := lifeKey{StoryName{story.Chronicle, story.Name}, story.Incarnation}
	if cl.incarnation(life.story) != life.incarnation {
		return
	}
	b := log.batches[batchKey{story.Incarnation, sum}]
	objection := b.objection(log.reports[story.Incarnation], w.Process, cl)
	if objection == "" && !cl.archiveDamaged() {
		objection = missingFrom(cl.durable(life), b.data)
	}
	if objection != "" {
		cl.world.Fail(violation(CheckFreed, "%s frees %s of %v, although %s", w.Name(), describeAll(slices.Collect(b.data.Records().All())), life.story, objection))
	}
}

func missingFrom(archived map[string]bool, batch event.Batch) string {
	for r := range batch.Records().All() {
		if !archived[string(r)] {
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
	case !slices.ContainsFunc(b.deliveries, func(d *delivery) bool { return d.receipt != nil }):
		return "it has no receipt"
	case !b.written(reports, anyAge):
		return "the grapher process that gave a receipt has not said that it is written"
	case !b.passed(reports, anyAge):
		return "no reported watermark has reached the chunk's end"
	case !b.written(reports, old) || !b.passed(reports, old):
		return "its confirmation is younger than the visibility delay"
	case b.copies == 1 && slices.ContainsFunc(b.deliveries, underWay):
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
