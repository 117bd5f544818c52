package player

import (
	"errors"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/roster"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/hdf5"
)

// merge is one pass over a replay's pins and files. The merging is offloaded, so
// a run that needs the network, or time, stops it with a stall.
type merge struct {
	*replay
	merger  *event.Merger
	keepers []*keeperRun
	readers []*fileRun
	open    int // how many of those have a file descriptor
	events  largeEvents
	room    int // the bytes of the replay's claim, for offloaded work to go by

	from uint64
	// If it has started over, it passes over all up to this event.
	done      event.Record
	doneStory uint32
}

// stall is the error of a run that can go on once its replay's task has helped.
type stall interface {
	error
	overcome(*replay) error
}

// fileBufferBytes bounds the buffer for one file. A larger one outgrows the cache.
const fileBufferBytes = 256 << 10

// newMerge begins a pass from the given time on.
func (r *replay) newMerge(from uint64) (*merge, error) {
	m := &merge{replay: r, from: from, room: r.memory.Bytes()}
	if err := m.takeRoom(r.largeInPins()); err != nil {
		return nil, err
	}
	m.begin()
	return m, nil
}

func (m *merge) begin() {
	r, from := m.replay, m.from
	m.keepers, m.readers, m.open, m.events = nil, nil, 0, r.largeInPins()
	sources := make([]event.Source, 0, len(r.pins)+len(r.files))
	for _, p := range r.pins {
		if len(p.Weights) > 0 && r.missing[p.keeper.Id] == nil {
			run := &keeperRun{pin: p, request: &wire.PageRequest{Token: p.Token, Rewind: true, Start: from, Archived: r.archived}}
			run.ask(r)
			m.keepers, sources = append(m.keepers, run), append(sources, event.Source{Span: event.Always, Run: run})
		}
	}
	span := r.archiveSpan(from)
	spans := make([]event.Span, 0, len(r.files))
	for _, f := range r.files {
		if f.Span.Overlaps(span) {
			spans = append(spans, f.Span)
		}
	}
	bufferBytes := min(event.BufferShare(spans, replayBytes/4), fileBufferBytes)
	m.readers = make([]*fileRun, 0, len(spans))
	for _, f := range r.files {
		if !f.Span.Overlaps(span) {
			continue
		}
		run := &fileRun{merge: m, reader: archive.NewReader(r.archive, f.File, r.spanOf(f.story, span), bufferBytes), file: f}
		run.reader.Limit(min(max(bufferBytes, leastDeferredBytes), int(r.settings.PageBytes)))
		m.readers, sources = append(m.readers, run), append(sources, event.Source{Span: f.Span, Run: run})
	}
	m.merger = event.NewMerger(sources)
}

// archiveSpan returns the times from the given one on for which files are read:
// all of them, except what a playback finds whole in the tail indexes.
func (r *replay) archiveSpan(from uint64) event.Span {
	wholeFrom := r.settledUntil
	for _, p := range r.pins {
		wholeFrom = max(wholeFrom, p.WholeFrom)
	}
	if len(r.pins) == 0 || len(r.missing) > 0 {
		wholeFrom = math.MaxUint64
	}
	return event.Span{Start: from, End: min(r.span.End, wholeFrom)}
}

// drive offloads step, again after each stall, until it is done.
func (m *merge) drive(step func() error) error {
	for !m.ended {
		var err error
		m.onDisk(func() { err = env.Do(m.env, func() error { return m.catchUp(step) }) })
		s, stalled := errors.AsType[stall](err)
		if errors.Is(err, event.ErrSearchStopped) {
			break
		}
		if !stalled {
			return err
		}
		if err := s.overcome(m.replay); errors.Is(err, errStartOver) {
			m.startOver()
		} else if err != nil {
			return err
		}
	}
	return rpc.ErrLeaseLost
}

func (m *merge) catchUp(then func() error) error {
	if m.done != nil {
		if err := m.merger.SkipThrough(m.done, m.doneStory); err != nil {
			return err
		}
	}
	return then()
}

// errStartOver says that the replay's files have changed, or what it wants of the keepers.
var errStartOver = errors.New("the merge must start over")

// startOver has the merge go on where it stands, with new runs.
func (m *merge) startOver() {
	if last, story := m.merger.Last(); len(last) > 0 {
		m.from, m.done, m.doneStory = last.Time(), slices.Clone(last), story
	}
	m.close()
	m.begin()
}

func (m *merge) close() {
	for _, run := range m.keepers {
		if run.call != nil {
			run.call.Abandon()
		}
	}
	m.env.Offload(func() {
		for _, run := range m.readers {
			run.reader.Close()
		}
	})
}

// keeperRun is the pages of one pin. It always has the next one on its way.
type keeperRun struct {
	pin     *pin
	request *wire.PageRequest
	call    *rpc.Call[wire.PageReply]
	block   event.Block // fetched and not yet merged
	last    bool
}

func (k *keeperRun) Error() string { return "the next page of a keeper is needed" }

func (k *keeperRun) Next() (event.Block, error) {
	block := k.block
	if len(block.Records) == 0 && !k.last {
		return block, k
	}
	k.block = event.Block{}
	return block, nil
}

func (k *keeperRun) ask(r *replay) {
	k.pin.pages++
	k.request.Number = k.pin.pages
	k.call = wire.Page.Start(r.caller, k.pin.addr, k.request, nil)
}

func (k *keeperRun) overcome(r *replay) error {
	_, err := patiently(r.Player, func(deadline env.Instant) (struct{}, error) { return struct{}{}, k.fetch(r, deadline) })
	if err == nil && r.request.Newest > 0 && r.env.Unlucky("player gives up on a keeper in a playback") && r.canSpare(k.pin.keeper) {
		k.block, err = event.Block{}, errs.New(errs.Unavailable, "its page was overlooked")
	}
	switch {
	case err == nil && !k.last:
		k.request.Rewind, k.request.Archived = false, nil
		k.ask(r)
	case err == nil:
	case errs.CodeOf(err) == errs.Unavailable, errs.CodeOf(err) == errs.TimedOut && r.canSpare(k.pin.keeper):
		r.env.Probe("player cannot read a keeper's page")
		r.missing[k.pin.keeper.Id], k.last = err, true
		r.outcome.Absorb(roster.Verdict(r.rosters, r.missing))
	default:
		r.env.Probe("player loses a pin")
		// The client takes a new cut from its last key, which finds out what has become of the keeper.
		return errs.New(errs.Interrupted, "the pin on %s was lost: %v", k.pin.keeper.Label(), err)
	}
	return nil
}

func (k *keeperRun) fetch(r *replay, deadline env.Instant) error {
	call := k.call
	if k.call = nil; call == nil {
		call = wire.Page.Start(r.caller, k.pin.addr, k.request, nil)
	}
	reply, err := call.Wait(deadline)
	if err != nil {
		return err
	}
	body, floors := call.Body(), r.floors
	k.block, err = env.Get(r.env, func() (event.Block, error) {
		page, err := event.ParsePage(body, reply.Stories, len(floors))
		return page.Unexpired(floors), err
	})
	if err != nil {
		return errs.New(errs.Unavailable, "%w", err)
	}
	k.last = reply.Last
	return nil
}

// fileRun is the events of one file.
type fileRun struct {
	merge  *merge
	reader *archive.Reader
	file   storyFile
	due    bool // the merger has had the key of the next event, which is large
	held   int  // the size of the large event that the reader has

	fault    error
	faults   int // in a row
	deadline env.Instant
	backoff  rpc.Backoff
	givenUp  bool
}

func (f *fileRun) Error() string { return f.fault.Error() }

// maxOpenFiles bounds the file descriptors of one replay, however many files overlap.
const maxOpenFiles = 16

func (f *fileRun) Next() (event.Block, error) {
	f.merge.events.held -= f.held
	f.held = 0
	return f.read()
}

func (f *fileRun) read() (event.Block, error) {
	if f.reader.IsOpen() {
		f.merge.open--
	}
	records, err := f.reader.Next()
	if f.merge.open >= maxOpenFiles {
		f.reader.Park()
	} else if f.reader.IsOpen() {
		f.merge.open++
	}
	if large, ok := errors.AsType[*archive.Large](err); ok {
		return f.nextLarge(large.Key, large.Bytes)
	}
	if f.fault = err; err != nil {
		return event.Block{}, f
	}
	f.faults, f.due = 0, false
	return event.Block{Records: records, Story: f.file.story}, nil
}

// readTries is how often a file is read before it counts as damaged, since a
// read can go wrong by itself.
const readTries = 3

// overcome has a file that failed read again, for a while if NFS may be hiding
// it. In the end it makes the replay partial, and goes on with what is left.
func (f *fileRun) overcome(r *replay) error {
	if f.givenUp {
		f.reader.Skip()
		return nil
	}
	if f.faults++; f.faults == 1 {
		f.deadline, f.backoff = r.env.Now().Add(r.settings.KeeperTimeout), rpc.Backoff{}
	}
	alreadyPartial := r.outcome.State == wire.State_PARTIAL
	worthWaiting := !alreadyPartial && !errors.Is(f.fault, hdf5.ErrDamaged) && r.env.Now() < f.deadline
	if f.faults >= readTries && !r.catalogLost {
		if changed, err := r.chooseAgain(f.file); err != nil {
			return err
		} else if changed {
			return errStartOver
		}
	}
	switch {
	case f.faults < readTries:
	case worthWaiting:
		r.env.Probe("player waits for a file to show")
		r.env.Sleep(f.backoff.Next(r.env))
	default:
		r.outcome.Lower(wire.State_PARTIAL, "cannot read %v", f.fault)
		r.noteDamage(f.file, f.fault)
		if r.archived != nil {
			r.env.Probe("player turns to the keepers for a file's events")
			r.archived = nil // the keepers may have what this merge has left to the file
			return errStartOver
		}
		r.env.Probe("player does without a file")
		f.givenUp = true
		f.reader.Skip()
		return nil
	}
	r.onDisk(func() { r.env.Offload(func() { r.archive.Revalidate(f.file.Path) }) })
	return nil
}
