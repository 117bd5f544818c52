package session

import (
	"math"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Writer appends to one incarnation of a story. A batch is whatever gathered
// while the last one was in flight, or while it waited for its turn.
type Writer struct {
	session   *Session
	story     *wire.Story
	keepers   []*wire.Member // each of which gets every batch
	placement uint64         // under which the visor chose them
	givenUpOn []uint64       // the keepers that failed its last batches

	hosts      uint32      // how many the keepers are on
	respreadAt env.Instant // before this it does not ask for keepers on more

	holder     uint64 // the client id that the hold has
	lease      int64  // that the hold is under
	unanswered int    // acquires that may yet land
	released   bool
	gone       error // the story was destroyed

	client uint64
	index  uint32
	stamp  uint64

	horizon uint64 // The keepers have taken, or would have, all times before it.

	builder      event.Builder
	gathering    *flight   // the builder's
	flights      []*flight // sealed and not finished, oldest first
	window       int       // how many of them may be sent
	attended     bool      // its own task runs
	recovering   bool      // and alone decides when to send
	watched      bool
	waitingSince env.Instant // for the oldest flight
	answered     func()      // takeAnswers, bound once
	inLine       bool
	finished     env.Cond

	appended, durable uint64          // counts of events; durable is the unbroken prefix
	failure           error           // the first that only Sync can report
	loadsNoted        map[uint64]bool // by client id: the loads that AppendKeyed has told the visor of
	skipped           *Skipped        // nil while an expired event is a failure like any other
}

// flight is one batch, from its first event until it is finished.
type flight struct {
	batch   event.Batch
	bytes   int
	before  uint64 // the events appended before it
	count   uint64 // its events, up to the first that was refused
	async   bool
	awaited bool

	sent   bool
	calls  []copyCall
	stored []uint64 // the keepers that have acknowledged it
	doubt  bool     // some keeper may have it

	done     bool
	err      error
	refusals []refusal
	refused  error   // that of the first event that any of them covers
	skipped  Skipped // its First counts from the flight's first event
}

// copyCall is a batch on its way to one keeper.
type copyCall struct {
	*rpc.Call[wire.AppendReply]
	keeper uint64
}

// Ack stands for one append.
type Ack struct {
	Key    event.Key
	flight *flight
}

// Stamp means now, as the time of an append.
const Stamp = math.MaxUint64

// The events that a session has been given and not finished are bounded by maxUnfinishedBytes,
// and writerBytes for each of its writers, so that thousands can each gather a fair batch.
const maxUnfinishedBytes, writerBytes = 16 << 20, 8 << 10

func newWriter(s *Session, reply *wire.AcquireReply, lease int64) *Writer {
	w := &Writer{
		session: s, story: reply.Story, keepers: reply.Keepers, placement: reply.Placement, hosts: reply.Hosts, holder: reply.Client, client: reply.Client,
		lease: lease, window: maxInFlight, finished: s.env.NewCond(),
	}
	w.answered = w.takeAnswers
	return w
}

// Incarnation returns the life of the story that the writer appends to.
func (w *Writer) Incarnation() uint64 { return w.story.Incarnation }

// Append starts an append, and blocks only for back-pressure. After an error,
// nothing was appended. If async, Sync reports a later failure as well as Wait.
func (w *Writer) Append(at uint64, payload []byte, async bool) (Ack, error) {
	if !w.sending() && w.session.env.Unlucky("client runs out of indexes") {
		w.index = math.MaxUint32
	}
	for {
		if err := w.admit(payload); err != nil {
			return Ack{}, err
		}
		if w.index < math.MaxUint32 {
			break
		}
		fresh, err := ask(w.session, wire.NewClient, &wire.Empty{})
		if err != nil {
			return Ack{}, err
		}
		if w.index == math.MaxUint32 {
			w.client, w.index = fresh.Client, 0
		}
	}
	if at == Stamp {
		at = w.nextStamp()
	}
	w.index++
	return w.add(event.Key{Time: at, Client: w.client, Index: w.index}, payload, async), nil
}

// maxStampLead is how far a writer's stamps stay ahead of a clock that has stepped back, to keep
// their order. Beyond it they came from a clock that had leapt, and keepers would refuse more of them.
const maxStampLead = uint64(24 * time.Hour)

func (w *Writer) nextStamp() uint64 {
	now := uint64(max(w.session.env.Wall(), 0))
	if w.stamp > now+maxStampLead {
		w.stamp = 0
	}
	w.stamp = max(now, w.stamp+1)
	return w.stamp
}

func (w *Writer) admit(payload []byte) error {
	if len(payload) > event.MaxPayloadBytes {
		return errs.New(errs.InvalidArgument, "the event has %d bytes, and the limit is 16 MiB", len(payload))
	}
	for w.mustWait() {
		w.session.roomToSend.Wait()
	}
	if w.released {
		return errs.New(errs.NotAcquired, "%s has been released", w.story.Label())
	}
	return w.gone
}

func (w *Writer) add(key event.Key, payload []byte, async bool) Ack {
	f := w.gathering
	if f == nil {
		f = &flight{before: w.appended}
		w.gathering = f
		if len(w.session.pace.line) > 0 {
			w.builder.Expect(writerBytes) // it may wait long, and thousands beside it
		}
	}
	w.builder.Add(key, payload)
	size := event.RecordOverhead + len(payload)
	f.bytes, w.session.unfinished = f.bytes+size, w.session.unfinished+size
	w.appended, f.count, f.async, f.awaited = w.appended+1, f.count+1, f.async || async, f.awaited || !async
	if w.builder.Size() >= w.session.options.BatchBytes {
		w.seal()
	} else if !w.sending() {
		w.offer()
	}
	return Ack{key, f}
}

// Wait blocks until an append is durable or has failed.
func (w *Writer) Wait(a Ack) error {
	if a.flight == w.gathering {
		w.hurry()
	}
	for !a.flight.done {
		w.finished.Wait()
	}
	for _, r := range a.flight.refusals {
		if err := r.of(a.Key.Time); err != nil {
			return err
		}
	}
	return a.flight.err
}

// Sync blocks until every append so far is finished, and returns the first
// failure of an async one since the last Sync.
func (w *Writer) Sync() error {
	w.hurry()
	for appended := w.appended; len(w.flights) > 0 && w.flights[0].before < appended; {
		w.finished.Wait()
	}
	failure := w.failure
	w.failure = nil
	return failure
}

// Progress returns how many appends are durable with all before them, and the
// failure that Sync would report so far.
func (w *Writer) Progress() (durable uint64, failure error) { return w.durable, w.failure }
