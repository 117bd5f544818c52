package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// maxInFlight bounds the batches that one writer has sent and not heard of. Full ones
// make several of a keeper's groups, so that the next is there when a sync ends.
const maxInFlight = 64

// seal ends the batch that is gathering, and sends it if it can.
func (w *Writer) seal() {
	f := w.gathering
	f.batch = w.builder.Finish()
	w.gathering, w.flights = nil, append(w.flights, f)
	if len(w.flights) == 1 {
		w.waitingSince = w.session.env.Now()
	}
	if !w.recovering {
		w.transmit()
	}
	w.watch()
}

// sending reports whether the next batch would have to wait for an earlier one.
func (w *Writer) sending() bool { return w.attended || len(w.flights) > 0 }

// transmit sends each batch to those of the writer's keepers that lack it.
func (w *Writer) transmit() {
	if w.outdated() {
		return
	}
	s := w.session
	for _, f := range w.flights[:min(len(w.flights), w.window)] {
		if f.sent || f.done {
			continue
		}
		f.sent = true
		request := &wire.AppendRequest{Story: w.story}
		if len(w.keepers) > 1 {
			request.Keepers = idsOf(w.keepers)
		}
		for _, keeper := range w.keepers {
			request.Keeper = keeper.Id
			if !slices.Contains(f.stored, keeper.Id) {
				call := wire.Append.Start(s.caller, s.visors.Resolve(keeper.Address), request, f.batch)
				call.Then(w.answered)
				f.calls = append(f.calls, copyCall{call, keeper.Id})
			}
		}
	}
}

// respreadAfter is the least time between two requests for keepers on more hosts. The visor
// may hear from a host that is of no use to this client.
const respreadAfter = time.Minute

// outdated reports whether the writer must ask for keepers before it sends more. It must when the placement has
// changed, when it has given up on its keepers, and when its copies share a host and another has come or come back.
func (w *Writer) outdated() bool {
	s := w.session
	return w.placement != s.placement || len(w.givenUpOn) > 0 || w.hosts < s.hosts && s.env.Now() >= w.respreadAt
}

func idsOf(keepers []*wire.Member) []uint64 {
	ids := make([]uint64, len(keepers))
	for i, keeper := range keepers {
		ids[i] = keeper.Id
	}
	return ids
}

// run sees every batch through once something has gone amiss. A batch has the same keys on every try and on
// every keeper, so sending it again can only make a duplicate, which collapses.
func (w *Writer) run() {
	s := w.session
	p, timeout := s.patience(), rpc.CallTimeout
	var tries int       // that have failed since the last progress
	var failed []uint64 // the keepers that were to blame for them, the latest last
	for since := w.waitingSince; len(w.flights) > 0; since = s.env.Now() {
		w.transmit()
		culprits, err := w.collect(since.Add(timeout))
		w.noteRate(err)
		if w.flights[0].done {
			p.progress()
			tries, failed, timeout = 0, nil, rpc.CallTimeout
		}
		if err == nil && w.outdated() {
			s.env.Probe("client asks for keepers under a new placement")
			err = w.move(w.givenUpOn)
		}
		if err != nil {
			if errs.CodeOf(err) == errs.TimedOut {
				timeout = min(2*timeout, time.Minute) // a slow disk must not be buried in copies
			}
			tries, failed = tries+1, append(slices.DeleteFunc(failed, func(id uint64) bool { return slices.Contains(culprits, id) }), culprits...)
			w.recover(p, err, tries, failed)
		}
		w.recovering = false
		w.retire()
	}
	w.noteRate(nil) // Nothing waits any longer, even if the writer has given up.
	w.attended = false
}

// collect waits for the oldest batch. If that must be sent again it also hears
// out the others, and returns the keepers that failed and why. So no call is open
// when a writer asks for other keepers, which the keepers' handovers count on.
func (w *Writer) collect(deadline env.Instant) (culprits []uint64, failure error) {
	for i := 0; i < len(w.flights) && (i == 0 || failure != nil || w.outdated()); i++ {
		if f := w.flights[i]; f.sent {
			w.hearOut(f, deadline, func(keeper uint64, err error) {
				w.recovering, failure = true, cmp.Or(failure, err)
				if !slices.Contains(culprits, keeper) {
					culprits = append(culprits, keeper)
				}
			})
		}
	}
	return culprits, failure
}

// hearOut waits for every copy of a batch, and finishes it if it can. It tells
// failed of each keeper that may do better another time.
func (w *Writer) hearOut(f *flight, deadline env.Instant, failed func(keeper uint64, err error)) {
	var final error
	allowed, whole := event.Always, true
	for _, call := range f.calls {
		reply, err := call.Wait(deadline)
		if err == nil && w.session.env.Unlucky("client overlooks an acknowledgement") {
			err = errs.New(errs.TimedOut, "the keeper's answer was overlooked")
		}
		switch {
		case err == nil && reply.RefusedFrom != 0:
			allowed.End = min(allowed.End, reply.RefusedFrom)
		case err == nil && reply.RefusedBelow != 0:
			allowed.Start = max(allowed.Start, reply.RefusedBelow)
		case err == nil:
			f.stored, f.doubt = append(f.stored, call.keeper), true
			if reply.Crowding > 0 {
				w.session.env.Probe("client slows its turns for a crowded keeper")
				w.session.pace.hear(reply.Crowding, w.session.env.Now())
			}
		case !errs.Transient(err):
			final = err
		default:
			refused := slices.Contains([]errs.Code{errs.Busy, errs.RateLimited, errs.NoKeepers}, errs.CodeOf(err))
			f.doubt, whole = f.doubt || call.MaybeSent() && !refused, false
			failed(call.keeper, err)
		}
	}
	f.sent, f.calls = false, nil
	switch {
	case final != nil:
		f.finish(final)
	case allowed != event.Always:
		w.refuse(f, allowed)
	case whole:
		f.finish(nil)
	}
}

// recover waits, and looks for better keepers, or else gives up on every batch.
func (w *Writer) recover(p *patience, err error, tries int, failed []uint64) {
	// Without a visor, it tries the same keepers again. Back-pressure mostly passes sooner
	// than a move would take, and strikes all writers at once, who must not swamp the visor.
	switch s := w.session; {
	case errs.CodeOf(err) == errs.RateLimited: // Other keepers share the same rate.
	case p.exhausted():
		// These batches fail at once. If one try takes all its patience, only the next append can get the writer away.
		if errs.CodeOf(err) != errs.Busy {
			w.givenUpOn = failed
		}
	case errs.CodeOf(err) != errs.Busy:
		_ = w.move(failed)
	case tries%4 == 0 && s.seekingRoom < turnstileWidth:
		s.seekingRoom++
		_ = w.move(failed)
		s.seekingRoom--
	}
	if w.gone == nil && p.pause(err) {
		return
	}
	if w.gathering != nil {
		w.seal()
	}
	for _, f := range w.flights {
		if !f.done {
			f.finish(cmp.Or(w.gone, err))
		}
	}
	p.progress()
}

// move asks the visor for keepers.
func (w *Writer) move(avoid []uint64) error {
	w.recovering, w.respreadAt, w.givenUpOn = true, w.session.env.Now().Add(respreadAfter), nil
	reply, err := w.acquireAgain(avoid)
	if err == nil {
		if !slices.Equal(idsOf(reply.Keepers), idsOf(w.keepers)) {
			w.session.env.Probe("client moves to another keeper")
		}
		w.keepers, w.placement, w.session.placement = reply.Keepers, reply.Placement, reply.Placement
		w.story, w.hosts = reply.Story, reply.Hosts // a seal goes with the keepers that got their seats under it
	}
	return err
}

func (f *flight) finish(err error) {
	f.done = true
	if err != nil && f.doubt {
		err = errs.Doubt(err)
	}
	f.err = err
}

// retire takes the finished batches off the front, and offers the next if none is left.
func (w *Writer) retire() {
	n := 0
	for ; n < len(w.flights) && w.flights[n].done; n++ {
		f := w.flights[n]
		if f.err == nil && w.durable == f.before {
			w.durable += f.count
			w.skipped.add(f)
		}
		if f.async {
			w.failure = cmp.Or(w.failure, f.err, f.refused)
		}
		w.session.unfinished -= f.bytes
		f.batch = nil
	}
	w.flights = slices.Delete(w.flights, 0, n)
	if len(w.flights) == 0 && w.gathering != nil {
		w.offer()
	}
	w.finished.Broadcast()
	w.session.roomToSend.Broadcast()
}
