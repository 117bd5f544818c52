package player

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// How a cursor moves on. The rule throughout is that a doubt may cause a repeat, which is marked, and never a gap.

// checkHistory makes the cursor one of the catalog's present history.
func (c *changes) checkHistory() error {
	cursor, now := &c.cursor, c.history()
	switch {
	case !cursor.Begun():
		cursor.First = true
		return nil
	case cursor.Chronicle != now.Chronicle:
		return errs.New(errs.InvalidArgument, "the cursor is of another chronicle than %q; each chronicle needs a cursor of its own", c.query.Chronicle)
	case cursor.Cluster != now.Cluster:
		if !c.descends() {
			return errs.New(errs.InvalidArgument, "the cursor is of another cluster, or this one was restored without the chronicle's events; "+
				"use the other cluster's address, or begin again without a cursor")
		}
		c.doubtAll("the cluster has been restored or rebuilt since the cursor was made")
		// The keepers that the new catalog does not know may have come after the cursor. Files without arrivals came before it.
		cursor.From, cursor.First = cursor.From.With(arrival.Entry{Seq: arrival.Unknown()[0].Seq}), true
		cursor.From.Departure, cursor.From.Drops = 0, 0
	case cursor.Epoch != now.Epoch:
		c.doubtAll("the archive has been restored or rebuilt since the cursor was made")
	case cursor.Inquiry != now.Inquiry: // Keepers that had departed may be back, and would seem new.
		cursor.From.RepeatsBefore = max(cursor.From.End, cmp.Or(cursor.To, &cursor.From).End)
	case !cursor.First && c.catalog.Untraced > cursor.From.Departure:
		c.lose("the cursor is so old that the catalog has forgotten which keepers have left since")
	}
	cursor.Cluster, cursor.Epoch, cursor.Inquiry = now.Cluster, now.Epoch, now.Inquiry
	return nil
}

// history returns what a cursor must have to be of this chronicle as it is now.
func (c *changes) history() arrival.Cursor {
	epoch := c.catalog.Epoch
	return arrival.Cursor{
		Cluster: c.catalog.Cluster, Chronicle: arrival.Hash(c.query.Chronicle),
		Epoch: arrival.Hash("", epoch.GetNumber(), epoch.GetAfterProcess()), Inquiry: arrival.Hash("", c.catalog.Inquiry),
	}
}

// descends reports whether the archive has events from one of the cursor's keepers.
func (c *changes) descends() bool {
	summaries, _ := c.index.Summaries(c.query.Chronicle)
	entries := c.cursor.From.Entries
	if c.cursor.To != nil {
		entries = c.cursor.To.Entries
	}
	return slices.ContainsFunc(entries, func(e arrival.Entry) bool {
		return e.Keeper != 0 && slices.ContainsFunc(summaries, func(s manifest.Summary) bool { return s.Arrivals.Greatest(e.Keeper) > 0 })
	})
}

// doubtAll is for a cursor that has seen a history which is gone. It gives up an answer that was under way.
func (c *changes) doubtAll(cause string) {
	c.env.Probe("player finds a cursor outrun by a restore")
	from := &c.cursor.From
	if c.cursor.To != nil {
		from.End = c.cursor.To.End
	}
	from.RepeatsBefore, from.Pending, c.cursor.To, c.cursor.Place = from.End, nil, nil, nil
	c.lose(cause)
}

// rewind takes the cursor back to where a keeper's WAL was put back to.
func (c *changes) rewind(keeper *wire.Member, sound uint64) {
	c.doubtAll(fmt.Sprintf("the WAL of %s has been restored since the cursor was made", keeper.Label()))
	entry := c.cursor.From.Entry(keeper.Id)
	if entry.Seq >= sound {
		entry = arrival.Entry{Keeper: keeper.Id, Seq: sound, HoleFrom: entry.HoleFrom, HoleTo: entry.HoleTo}
	}
	c.cursor.From = c.cursor.From.With(entry)
}

// advance returns the cursor with the cut that the answer leads to, and sets the window between its two.
func (c *changes) advance(summaries []manifest.Summary) arrival.Cursor {
	cursor, resumes := c.cursor, c.cursor.To != nil
	if !cursor.Begun() {
		cursor = c.history()
		cursor.First = true
	}
	from := &cursor.From
	if !resumes {
		cursor.To = new(c.newCut(summaries))
	}
	to := *cursor.To
	c.repeatsBefore = from.RepeatsBefore
	to.Entries, to.RepeatsBefore, cursor.To = slices.Clone(to.Entries), max(to.RepeatsBefore, c.repeatsBefore), &to
	c.window = &arrival.Window{Keepers: c.departed(from, &to), First: cursor.First}
	for i := range to.Entries {
		before, after := from.Entry(to.Entries[i].Keeper), &to.Entries[i]
		keeper := c.catalog.Keeper(after.Keeper)
		absent := c.missing[after.Keeper] != nil || keeper.Stage() == wire.Membership_FORGOTTEN
		skipped := max(c.replies[after.Keeper].GetSkippedTo(), lastWord(keeper).GetSkippedTo())
		holed := before.Seq < skipped && before.HoleTo < skipped
		if absent && resumes && after.Seq > max(before.Seq, lastWord(keeper).GetLastSeq()) {
			c.env.Probe("player goes on with a cursor's answer without a keeper")
			doWithout(before, after, &to)
		}
		if resumes && after.Ahead > after.Seq { // If its WAL has gone back since, those seqs have been given to later events.
			to.End = max(to.End, c.timeEnd(summaries))
			after.End = to.End
		}
		if holed {
			c.env.Probe("player takes a cursor over a hole")
			after.HoleFrom, after.HoleTo, to.RepeatsBefore = before.Seq, skipped, to.End
			if before.HoleTo > 0 {
				after.HoleFrom = before.HoleFrom
			}
		}
		if absent || holed {
			c.repeatsBefore = max(c.repeatsBefore, before.End)
		}
		c.window.Keepers[after.Keeper] = before.Toward(*after)
	}
	for _, e := range from.Entries {
		if e.Ahead > e.Seq {
			c.repeatsBefore = max(c.repeatsBefore, e.End)
		}
	}
	return cursor
}

// doWithout takes back a keeper's word for an answer that it cannot finish. The other keepers have copies of what it has acknowledged.
func doWithout(before arrival.Entry, after *arrival.Entry, to *arrival.Cut) {
	after.Seq, after.Start, after.Ahead, after.End = before.Seq, before.Start, after.Reach(), to.End
	to.Pending = nil // Some of those were to come from this keeper.
}

// newCut returns how far each keeper can be read now. An absent one stays where it was, or where it has last handed over.
func (c *changes) newCut(summaries []manifest.Summary) arrival.Cut {
	from := &c.cursor.From
	to := arrival.Cut{Departure: c.catalog.Departure, Drops: c.catalog.Drops, Losses: c.lostKeepers(), End: max(from.End, c.timeEnd(summaries)), Pending: c.pending()}
	if len(c.missing) > 0 && !c.cursor.First { // That keeper has yet to say what the destroys have taken from it.
		to.Drops, to.Losses = from.Drops, from.Losses
	}
	if c.outcome.State == wire.State_PARTIAL { // A later destroy may take what a forgotten keeper still owes.
		to.Losses = from.Losses
	}
	archived := arrivalsOf(summaries)
	for _, keeper := range c.catalog.Keepers {
		if m := keeper.GetMembership(); keeper.Id == wire.Departed || m.GetHole() != nil || m.GetDeparture() != 0 {
			continue
		}
		e := from.Entry(keeper.Id)
		switch reply, last := c.replies[keeper.Id], lastWord(keeper); {
		case reply != nil:
			e.Seq, e.Start, e.End = reply.Now.GetSeq(), reply.Now.GetStart(), to.End
		case last.GetLastSeq() > e.Seq:
			e.Seq, e.Start, e.End = last.LastSeq, last.Start, to.End
		}
		if (keeper.Stage() == wire.Membership_FORGOTTEN || c.wentBack(keeper, e.Seq)) && archived.Greatest(keeper.Id) > e.Reach() {
			e.Ahead, e.End = archived.Greatest(keeper.Id), to.End
		}
		if e.Ahead <= e.Seq {
			e.Ahead = 0
		}
		to.Entries = append(to.Entries, e)
	}
	return to
}

// wentBack reports whether a keeper has named a lower seq than the archive had from it. A WAL that is put back along with the catalog does.
func (c *changes) wentBack(keeper *wire.Member, seq uint64) bool {
	return (c.replies[keeper.Id] != nil || keeper.Resting() || keeper.Gone()) && c.filed.Greatest(keeper.Id) > seq
}

func arrivalsOf(summaries []manifest.Summary) (all arrival.Ranges) {
	for _, s := range summaries {
		all.Widen(s.Arrivals...)
	}
	return all
}

// timeEnd returns a time above that of every event that an answer can have now.
func (c *changes) timeEnd(summaries []manifest.Summary) (end uint64) {
	for _, s := range summaries {
		end = max(end, s.End)
	}
	for _, reply := range c.replies {
		end = max(end, reply.TimeEnd)
	}
	return end
}

// lastWord returns a keeper's latest handover, or nil. The archive has all its batches up to that seq.
func lastWord(keeper *wire.Member) *wire.Handover {
	return cmp.Or(keeper.GetMembership().GetRest(), keeper.GetMembership().GetHandover())
}

// departed returns the bounds of the keepers that the later cut does not name, as far as they differ from a window's default.
func (c *changes) departed(from, to *arrival.Cut) map[uint64]arrival.Bounds {
	bounds := map[uint64]arrival.Bounds{}
	all := arrival.Entry{Seq: math.MaxUint64}
	for _, e := range from.Entries {
		bounds[e.Keeper] = e.Toward(all)
	}
	note := func(keeper, departure uint64) {
		switch e := from.Entry(keeper); {
		case departure == 0 || departure > to.Departure: // It has joined since that cut.
			bounds[keeper] = e.Toward(e)
		case departure > from.Departure:
			c.env.Probe("player reads a departed keeper's events for a cursor")
			bounds[keeper] = e.Toward(all)
		}
	}
	for i, keeper := range c.catalog.Departed[:min(len(c.catalog.Departed), len(c.catalog.Departures))] {
		note(keeper, c.catalog.Departures[i])
	}
	for _, keeper := range c.catalog.Keepers {
		note(keeper.Id, keeper.GetMembership().GetDeparture())
	}
	return bounds
}

// pending returns the latest batches that the cut has on only some of their keepers. While a keeper is
// absent those of the cut before stay, since their copies may yet be sent elsewhere.
func (c *changes) pending() (ids []uint64) {
	type count struct {
		keepers, last uint64
		fresh         bool
		copies        uint32
	}
	seen := map[uint64]count{}
	for _, keeper := range ordered.Keys(c.replies) {
		for _, s := range c.replies[keeper].Sightings {
			if before := seen[s.Batch]; before.last != keeper {
				seen[s.Batch] = count{before.keepers + 1, keeper, before.fresh || s.Fresh, max(before.copies, s.Copies)}
			}
		}
	}
	if len(c.missing) > 0 {
		ids = slices.Clone(c.cursor.From.Pending)
	}
	for id, each := range seen {
		if each.fresh && each.keepers < uint64(each.copies) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	return ids[:min(len(ids), arrival.MaxPending)]
}
