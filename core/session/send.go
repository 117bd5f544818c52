package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// maxInFlight bounds the batches that one writer has sent and not heard of.
const maxInFlight = 16

// seal ends the batch that is gathering, and sends it if it can.
func (w *Writer) seal() {
	f := w.gathering
	f.batch = w.builder.Finish()
	w.gathering, w.flights = nil, append(w.flights, f)
	if !w.recovering {
		w.transmit()
	}
	if !w.sending {
		w.sending = true
		w.session.env.Go("writer", w.run)
	}
}

func (w *Writer) transmit() {
	s := w.session
	for _, f := range w.flights[:min(len(w.flights), maxInFlight)] {
		if f.call == nil && !f.done {
			request := &wire.AppendRequest{Keeper: w.keeper.Id, Story: w.story}
			f.call = wire.Append.Start(s.caller, w.keeper.Addr(s.visor()), request, f.batch)
		}
	}
}

// run sees every batch through. A batch has the same keys on every try and on
// every keeper, so sending it again can only make a duplicate, which collapses.
func (w *Writer) run() {
	s := w.session
	p, timeout := s.patience(), wire.CallTimeout
	var failed []uint64 // the keepers that have, since the last progress
	for len(w.flights) > 0 {
		w.transmit()
		err := w.collect(timeout)
		if w.flights[0].done {
			p.progress()
			failed, timeout = nil, wire.CallTimeout
		}
		if err != nil {
			if errs.CodeOf(err) == errs.TimedOut {
				timeout = min(2*timeout, time.Minute) // a slow disk must not be buried in copies
			}
			failed = append(failed, w.keeper.Id)
			w.recover(p, err, failed)
		}
		w.retire()
	}
	w.sending = false
}

// collect waits for the oldest batch. If that must be sent again it also hears
// out the others, and returns why.
func (w *Writer) collect(timeout time.Duration) (failure error) {
	deadline := w.session.env.Now().Add(timeout)
	for i := 0; i < len(w.flights) && (i == 0 || failure != nil); i++ {
		f := w.flights[i]
		if f.call == nil {
			continue
		}
		reply, err := f.call.Wait(deadline)
		sent := f.call.MaybeSent()
		if err == nil && w.session.env.Unlucky("client overlooks an acknowledgement") {
			err = errs.New(errs.TimedOut, "the keeper's answer was overlooked")
		}
		switch f.call = nil; {
		case err == nil && reply.RefusedFrom != 0:
			w.refuse(f, reply.RefusedFrom)
		case err == nil || !errs.Transient(err):
			f.settle(err)
		default:
			refused := errs.CodeOf(err) == errs.Busy || errs.CodeOf(err) == errs.NoKeepers
			f.doubt, w.recovering, failure = f.doubt || sent && !refused, true, cmp.Or(failure, err)
		}
	}
	return failure
}

// recover waits, and looks for a better keeper, or else gives up on every batch.
func (w *Writer) recover(p *patience, err error, failed []uint64) {
	defer func() { w.recovering = false }()
	// Back-pressure mostly passes sooner than a move would take.
	if (errs.CodeOf(err) != errs.Busy || len(failed)%4 == 0) && !p.exhausted() {
		if keeper, _ := w.acquireAgain(failed[max(len(failed)-2, 0):]); keeper != nil {
			if keeper.Id != w.keeper.Id {
				w.session.env.Probe("client moves to another keeper")
			}
			w.keeper = keeper
		}
	}
	if w.gone == nil && p.pause(err) {
		return
	}
	if w.gathering != nil {
		w.seal()
	}
	for _, f := range w.flights {
		if !f.done {
			f.settle(cmp.Or(w.gone, err))
		}
	}
	p.progress()
}

func (f *flight) settle(err error) {
	if f.done = true; err != nil && f.doubt {
		err = errs.Doubt(err)
	}
	f.err = err
}

// refuse fails the events that a keeper found too far ahead. The others go again.
func (w *Writer) refuse(f *flight, from uint64) {
	w.stamp = min(w.stamp, from-1) // a clock that has leapt and come back must not leave the stamps out there
	accepted, refused := f.batch.Records().Split(from)
	if f.refusedFrom, f.refusal = from, tooNew(from); f.doubt {
		f.refusal = errs.Doubt(f.refusal)
	}
	// Client and index rise with each append, so they tell which came first.
	byAppend := func(a, b event.Record) int {
		return cmp.Or(cmp.Compare(a.Key().Client, b.Key().Client), cmp.Compare(a.Key().Index, b.Key().Index))
	}
	var first event.Record
	for r := range refused.All() {
		if first == nil || byAppend(r, first) < 0 {
			first = r
		}
	}
	var rest event.Builder
	var earlier uint64
	for r := range accepted.All() {
		if rest.AddSorted(r); first == nil || byAppend(r, first) < 0 {
			earlier++
		}
	}
	f.count = min(f.count, earlier)
	f.batch = rest.Finish()
	if f.done = f.batch == nil; !f.done {
		w.session.env.Probe("client sends what is left of a refused batch")
	}
}

// retire takes the settled batches off the front, and seals the next if none is left.
func (w *Writer) retire() {
	n := 0
	for ; n < len(w.flights) && w.flights[n].done; n++ {
		f := w.flights[n]
		if f.err == nil && w.durable == f.before {
			w.durable += f.count
		}
		if f.async && w.failure == nil {
			w.failure = cmp.Or(f.err, f.refusal)
		}
		w.session.unsettled -= f.bytes
		f.batch = nil
	}
	w.flights = slices.Delete(w.flights, 0, n)
	if len(w.flights) == 0 && w.gathering != nil {
		w.seal()
	}
	w.settled.Broadcast()
	w.session.roomToSend.Broadcast()
}
