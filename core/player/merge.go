package player

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/roster"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// merge is the scan.Host of a replay: it adds the keepers' pages to the files, and deals with what cannot be read.
// The merging is offloaded, so a run that needs the network, or time, stops it with a stall.
type merge struct {
	*replay
	scan    *scan.Scan
	keepers []*keeperRun
	events  largeEvents
	buffers *budget.Claim // what its scan has been lent
	groups  *budget.Claim // for those of a count
	room    int           // the bytes of the replay's claim, for offloaded work to go by
}

// stall is the error of a run that can go on once its replay's task has helped.
type stall interface {
	error
	overcome(*replay) error
}

// maxOpenFiles bounds the file descriptors of one replay, however many files overlap.
const maxOpenFiles = 16

// openMerge returns a merge that stands before the replay's first event. It must be closed, even after an error.
func (r *replay) openMerge() (m *merge, err error) {
	m = &merge{replay: r, room: r.memory.Bytes(), buffers: r.large.NewClaim(func() {}), groups: r.large.NewClaim(func() {})}
	pageBytes := int(r.settings.PageBytes)
	options := scan.Options{
		Archive: r.archive, BufferBytes: r.env.Knob("bytes that a replay's files buffer", replayBytes/4, 1), OpenFiles: maxOpenFiles,
		Room: m, LargeBytes: pageBytes, Filter: r.filter, Wanted: r.stillWanted,
	}
	if r.changes != nil {
		options.Only = r.changes.window.New()
	}
	switch {
	case r.request.Counts:
		options.Whole, options.Grouping = table.Count, r.grouping
	case r.request.TakesPacked && r.query.Newest == nil:
		options.Whole = table.Pass
	}
	m.scan = scan.New(r.env, m, options, pageBytes, r.settings.PageEvents)
	if r.query.Newest == nil {
		return m, m.scan.Begin(r.span.Start)
	}
	r.full, err = m.scan.BeginAtNewest(r.span, *r.query.Newest, r.contents)
	return m, err
}

func (m *merge) nextEvents() (event.Page, error) {
	if m.changes != nil {
		return m.changes.nextPage(m.scan)
	}
	return m.scan.Next()
}

// contents returns the files that a playback may have to read, and what the keepers have pinned.
func (r *replay) contents() (files []*scan.File, weights []scan.Weight) {
	for _, p := range r.pins {
		for _, w := range p.Weights {
			weights = append(weights, scan.Weight{Start: w.Start, Events: w.Events})
		}
	}
	span := r.archiveSpan(r.span.Start)
	return slices.DeleteFunc(slices.Clone(r.files), func(f *scan.File) bool { return !f.Span.Overlaps(span) }), weights
}

// Plan asks each keeper for its pages from the given time on. The first of those shows up to when the files are alone.
func (m *merge) Plan(from uint64, _ bool) (scan.Plan, error) {
	m.abandonKeepers()
	m.buffers.Give(m.buffers.Bytes())
	m.events = m.largeInPins()
	if err := m.takeRoom(m.events); err != nil {
		return scan.Plan{}, err
	}
	plan := scan.Plan{Files: m.files, End: m.archiveSpan(from).End}
	for _, p := range m.pins {
		if len(p.Weights) > 0 && m.missing[p.keeper.Id] == nil {
			run := &keeperRun{pin: p, request: &wire.PageRequest{Token: p.Token, Rewind: true, Start: from, Archived: m.archived}}
			run.ask(m.replay)
			m.keepers = append(m.keepers, run)
		}
	}
	for _, run := range m.keepers {
		if err := run.overcome(m.replay); err != nil {
			return scan.Plan{}, err
		}
		plan.Sources = append(plan.Sources, event.Source{Span: run.span(), Run: run})
	}
	return plan, nil
}

// Lend implements scan.Host.
func (m *merge) Lend(bytes int) int { return m.buffers.TakeSpare(bytes) }

// payForGroups waits for the memory that a count's groups have taken beyond what any replay has. They take as much again as a message.
func (m *merge) payForGroups() error {
	owed := 2*(m.scan.GroupBytes()-scan.GroupStepBytes) - m.groups.Bytes()
	if owed > 0 && !m.groups.Take(owed, m.env.Now().Add(rpc.CallTimeout)) {
		return errs.New(errs.Busy, "other readers have the memory that the player's memory_cap_mb allows for the groups of this count")
	}
	return nil
}

// archiveSpan returns the times from the given one on for which files are read:
// all of them, except what a playback finds whole in the tail indexes.
func (r *replay) archiveSpan(from uint64) event.Span {
	wholeFrom := r.handedOverUntil
	for _, p := range r.pins {
		wholeFrom = max(wholeFrom, p.WholeFrom)
	}
	if len(r.pins) == 0 || len(r.missing) > 0 {
		wholeFrom = math.MaxUint64
	}
	return event.Span{Start: from, End: min(r.span.End, wholeFrom)}
}

// Offload implements scan.Host.
func (m *merge) Offload(step func()) error {
	if m.ended {
		return rpc.ErrLeaseLost
	}
	m.onDisk(func() { m.env.Offload(step) })
	return nil
}

// Overcome implements scan.Host.
func (m *merge) Overcome(err error) error {
	if s, stalled := errors.AsType[stall](err); stalled {
		return s.overcome(m.replay)
	}
	if f, ofFile := errors.AsType[*scan.Failure](err); ofFile {
		return m.overcomeFile(f)
	}
	if errors.Is(err, query.ErrSearchStopped) {
		return rpc.ErrLeaseLost
	}
	return err
}

func (m *merge) close() {
	m.abandonKeepers()
	m.scan.Close()
	m.buffers.Close()
	m.groups.Close()
}

func (m *merge) abandonKeepers() {
	for _, run := range m.keepers {
		if run.call != nil {
			run.call.Abandon()
		}
	}
	m.keepers = nil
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

// span holds all its events, once it has its first page.
func (k *keeperRun) span() event.Span {
	switch {
	case len(k.block.Records) > 0:
		return event.Span{Start: k.block.Records.First().Time(), End: event.Always.End}
	case k.last:
		return event.Span{}
	default:
		return event.Always
	}
}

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
	if err == nil && r.query.Newest != nil && r.env.Unlucky("player gives up on a keeper in a playback") && r.canSpare(k.pin.keeper) {
		k.block, err = event.Block{}, errs.New(errs.Unavailable, "its page was overlooked")
	}
	switch {
	case err == nil && !k.last:
		k.request.Rewind, k.request.Archived = false, nil
		k.ask(r)
	case err == nil:
	case r.changes != nil:
		k.last = true
		return r.changes.doWithoutKeeper(k.pin.keeper, err)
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
	k.call = nil
	if call == nil {
		call = wire.Page.Start(r.caller, k.pin.addr, k.request, nil)
	}
	reply, err := call.Wait(deadline)
	if err != nil {
		return err
	}
	body, floors, stories := call.Body(), r.floors, k.pin.stories
	k.block, err = env.Get(r.env, func() (event.Block, error) {
		page, err := event.ParsePage(body, reply.Stories, cmp.Or(len(stories), len(floors)))
		if len(stories) > 0 {
			page.Story = stories[0]
			for i, own := range page.Stories {
				page.Stories[i] = stories[own]
			}
		}
		return page.Unexpired(floors), err
	})
	if err != nil {
		return errs.New(errs.Unavailable, "%w", err)
	}
	k.last = reply.Last
	return nil
}

// readTries is how often a file is read before it counts as damaged, since a
// read can go wrong by itself.
const readTries = 3

// overcomeFile has a file that failed read again, for a while if NFS may be hiding
// it. In the end it makes the replay partial, and goes on with what is left.
func (r *replay) overcomeFile(f *scan.Failure) error {
	if f.Flaw {
		return r.doWithout(f)
	}
	if f.Tries == 1 {
		f.Deadline, f.Backoff = r.env.Now().Add(r.settings.KeeperTimeout), rpc.Backoff{}
	}
	r.outwaitedCaches = r.outwaitedCaches || r.env.Now() >= f.Deadline
	worthWaiting := r.outcome.State != wire.State_PARTIAL && !r.outwaitedCaches && !errors.Is(f.Err, table.ErrDamaged)
	tries := readTries
	if _, cached := archive.DirectoryOf(r.archive); r.skippedFile && !cached && errors.Is(f.Err, fs.ErrNotExist) {
		tries = 1 // Every store has been asked. A dead one makes that take a second, for each of what may be very many files.
	}
	if f.Tries >= tries && !r.catalogLost {
		if changed, err := r.chooseAgain(f.File); err != nil {
			return err
		} else if changed {
			return scan.ErrNewPlan
		}
	}
	switch {
	case f.Tries < tries:
	case worthWaiting:
		r.env.Probe("player waits for a file to show")
		r.env.Sleep(f.Backoff.Next(r.env))
	default:
		r.noteDamage(f.File, f.Err)
		if err := r.doWithout(f); err != nil {
			return err
		}
		if r.archived != nil {
			r.env.Probe("player turns to the keepers for a file's events")
			r.archived = nil // the keepers may have what this merge has left to the file
			return scan.ErrNewPlan
		}
		r.env.Probe("player does without a file")
		f.Skip()
		r.skippedFile = true
		return nil
	}
	r.onDisk(func() { r.env.Offload(func() { r.archive.Revalidate(f.File.Path) }) })
	return nil
}

// doWithout returns an error if the replay cannot go on without some of a file.
func (r *replay) doWithout(f *scan.Failure) error {
	if r.changes != nil {
		return r.changes.doWithoutFile(f)
	}
	r.outcome.Lower(wire.State_PARTIAL, "cannot read %v", f.Err)
	return nil
}
