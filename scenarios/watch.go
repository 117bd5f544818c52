package scenarios

import (
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// watcher keeps a log of the frames that each keeper has sent and read.
type watcher struct {
	avoiding bool // a client has asked to be kept from a keeper
	cluster  *cluster
	keepers  map[*sim.Host]*keeperLog

	rates rateWatch

	envelope rpc.Envelope // of the frame in hand

	largest int // the bytes of any batch or chunk so far
}

// keeperLog is what has been seen at one keeper, over all its processes.
type keeperLog struct {
	batches    map[batchKey]*watchedBatch
	packs      map[batchKey][]*watchedBatch
	reports    map[uint64][]heardReport // by incarnation
	appends    map[callKey]*watchedBatch
	deliveries map[callKey]*delivery
	ends       map[[2]uint64]uint64 // of chunks, by their receipt's process and number

	synced  []syncedBatch
	acked   []event.Batch
	ackedAt []time.Duration
	buried  int // how many of those are known to have a later group behind them
}

// syncedBatch is one that has become durable in a keeper's WAL.
type syncedBatch struct {
	keeper, seq, incarnation uint64
	data                     event.Batch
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
	keepers     []uint64 // for each time that the host was sent it, the keeper that was meant
	ackedBefore int      // how many appends had been acknowledged when it first came
	deliveries  []*delivery
	inherited   bool            // from an earlier release, whose frames nobody has seen
	parts       []*watchedBatch // of a pack, as they were appended
}

// appended returns a pack's parts, or the batch itself.
func (b *watchedBatch) appended() []*watchedBatch {
	if b.parts != nil {
		return b.parts
	}
	return []*watchedBatch{b}
}

// named returns the batch and the packs that have a checksum. There are several if a load has brought the same events again.
func (l *keeperLog) named(key batchKey) []*watchedBatch {
	if b := l.batches[key]; b != nil {
		return append([]*watchedBatch{b}, l.packs[key]...)
	}
	return l.packs[key]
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
		if w.rates[from] != nil {
			cl.world.Fail(w.rates.sent(from, to, w.open(f)))
		}
		if log := w.keepers[from.Host()]; log != nil && writes(to) {
			w.sent(log, from, to, w.open(f))
		} else if cl.history.inTheDark() && w.keepers[to.Host()] != nil && strings.HasPrefix(from.Name(), "visor") {
			cl.noteVouch(to.Host(), w.open(f))
		}
	}
	cl.world.OnRecv = func(from, to *sim.Process, f env.Frame) {
		if w.rates != nil && w.keepers[to.Host()] != nil {
			w.rates.read(from, to, w.open(f), f.Body)
		}
		if log := w.keepers[to.Host()]; log != nil && writes(from) {
			w.largest = max(w.largest, len(f.Body))
			cl.world.Fail(log.read(from, moment{to, to.Host().Elapsed()}, w.open(f), f.Body))
		} else if cl.shelves != nil && strings.HasPrefix(from.Name(), "store") && strings.HasPrefix(to.Name(), "visor") {
			e := w.open(f)
			cl.shelves.orders.read(to, e, cl.world.Now())
			cl.world.Fail(cl.shelves.checkHangs(from, e))
		} else if strings.HasPrefix(from.Name(), "client") || strings.HasPrefix(to.Name(), "client") {
			cl.world.Fail(w.checkKeepersSpread(f))
		}
	}
	return w
}

// writes reports whether a keeper's peer is on the way of events to the archive.
func writes(p *sim.Process) bool {
	return strings.HasPrefix(p.Name(), "client") || strings.HasPrefix(p.Name(), grapherHost)
}

// open returns a frame's envelope, which is valid until the next call.
func (w *watcher) open(f env.Frame) *rpc.Envelope {
	if err := w.envelope.Open(f.Head); err != nil {
		panic(err) // the simulated network garbles no frame
	}
	return &w.envelope
}

// watch returns the Env for a keeper's process.
func (w *watcher) watch(p *sim.Process) env.Env {
	w.logOf(p.Host())
	return observer{p, w}
}

func (w *watcher) logOf(host *sim.Host) *keeperLog {
	if w.keepers[host] == nil {
		w.keepers[host] = &keeperLog{
			batches: map[batchKey]*watchedBatch{}, packs: map[batchKey][]*watchedBatch{}, reports: map[uint64][]heardReport{},
			appends: map[callKey]*watchedBatch{}, deliveries: map[callKey]*delivery{}, ends: map[[2]uint64]uint64{},
		}
	}
	return w.keepers[host]
}

// buried returns the acknowledged batches that are not in a keeper's last group.
func (w *watcher) buried(host *sim.Host) []event.Batch {
	if log := w.keepers[host]; log != nil {
		return log.acked[:log.buried]
	}
	return nil
}

func (w *watcher) sent(l *keeperLog, keeper, to *sim.Process, e *rpc.Envelope) {
	if reply, ok := wire.Append.ReplyIn(e); ok && reply.RefusedFrom == 0 {
		b := l.appends[callKey{to, e.Call}]
		l.acked, l.buried = append(l.acked, b.data), max(l.buried, b.ackedBefore)
		l.ackedAt = append(l.ackedAt, w.cluster.world.Now())
	}
	if request, ok := wire.Deliver.RequestIn(e); ok {
		d := &delivery{region: request.Region, end: request.End}
		l.deliveries[callKey{keeper, e.Call}] = d
		chunk := w.cluster.world.Exposed(request.Region)
		w.largest = max(w.largest, int(request.Bytes))
		for batch, rest, err := event.ParseFirst(chunk); err == nil; batch, rest, err = event.ParseFirst(rest) {
			for _, b := range l.named(batchKey{request.Story.Incarnation, batch.Sum()}) {
				for _, part := range b.appended() {
					part.deliveries = append(part.deliveries, d)
				}
			}
		}
	}
}

func (l *keeperLog) read(from *sim.Process, now moment, e *rpc.Envelope, body []byte) (err error) {
	if request, ok := wire.Append.RequestIn(e); ok {
		key := batchKey{request.Story.Incarnation, event.Batch(body).Sum()}
		if l.batches[key] == nil {
			l.batches[key] = &watchedBatch{data: body, ackedBefore: len(l.acked)}
		}
		l.batches[key].keepers = append(l.batches[key].keepers, request.Keeper)
		l.appends[callKey{from, e.Call}] = l.batches[key]
	}
	if receipt, ok := wire.Deliver.ReplyIn(e); ok {
		if d := l.deliveries[callKey{now.process, e.Call}]; d.receipt == nil {
			d.receipt, d.heard, l.ends[[2]uint64{receipt.Process, receipt.Number}] = receipt, now, d.end
		}
	}
	if report, ok := wire.Report.RequestIn(e); ok {
		for _, entry := range report.Entries {
			r, earlier := heardReport{report, entry, now}, l.reports[entry.Incarnation]
			if len(earlier) > 0 && err == nil {
				err = l.checkWatermark(earlier[len(earlier)-1], r)
			}
			l.reports[entry.Incarnation] = append(earlier, r)
		}
	}
	return err
}

// checkWatermark makes sure that the watermark has not passed, between two
// reports, a chunk that is unwritten in both.
func (l *keeperLog) checkWatermark(before, after heardReport) error {
	for _, receipt := range after.entry.Unwritten {
		end := l.ends[[2]uint64{after.Process, receipt}]
		if before.Process == after.Process && slices.Contains(before.entry.Unwritten, receipt) && before.entry.Watermark < end && end <= after.entry.Watermark {
			return violation(CheckWatermark, "it has gone from %s to %s, over the unwritten chunk of receipt %d, which ends at %s",
				describeTime(before.entry.Watermark), describeTime(after.entry.Watermark), receipt, describeTime(end))
		}
	}
	return nil
}
