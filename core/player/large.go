package player

import (
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
)

const (
	// spareBytes is the part of a replay's turn that large events may use. It takes more from the player's budget.
	spareBytes = replayBytes * 3 / 4
	// A large event is in its file's reader twice, or in a keeper's page and the one that follows.
	runCopies = 2
	// The largest is also in the merger, in the page that is being made, and in the reader's.
	pageCopies = 3
	// tiedEvents is how many of the largest events with equal keys any player can compare.
	tiedEvents = 4
)

// largeEvents is what a merge holds beyond its buffers.
type largeEvents struct {
	held    int // the sizes of those that its runs have now
	largest int // since the merge began
}

func (l largeEvents) with(size int) largeEvents {
	return largeEvents{l.held + size, max(l.largest, size)}
}

// room returns what they need of the player's budget, beyond the spare bytes of their replay's turn.
func (l largeEvents) room(spare int) int { return max(runCopies*l.held+pageCopies*l.largest-spare, 0) }

// largeInPins assumes the worst of the keepers' pages, since they are asked for ahead.
func (r *replay) largeInPins() (l largeEvents) {
	for _, p := range r.pins {
		if p.Largest > scan.MaxFileBuffer*2 {
			l = l.with(int(p.Largest))
		}
	}
	return l
}

// lack is the stall of a file whose next event needs more room than the replay has.
type lack struct {
	merge *merge
	large largeEvents
}

func (lack) Error() string { return "room for a large event is needed" }

func (l lack) overcome(r *replay) error {
	inFiles := l.large.held - r.largeInPins().held
	if inFiles > int(r.settings.MemoryCap)/runCopies+tiedEvents*event.MaxPayloadBytes {
		return errs.New(errs.InvalidArgument, "%d MiB of events have the same key, which is more than the player's memory_cap_mb "+
			"lets it compare; replay fewer stories at once", inFiles>>20)
	}
	return l.merge.takeRoom(l.large)
}

// takeRoom waits until the replay has room for the events. Meanwhile it may lose its turn, like one whose reader has paused.
func (m *merge) takeRoom(l largeEvents) error {
	lacking := l.room(m.spare) - m.memory.Bytes()
	if lacking <= 0 {
		return nil
	}
	m.idleSince = m.env.Now()
	taken := m.memory.Take(lacking, budget.Never)
	m.idleSince, m.roomSince = 0, m.env.Now()
	if !taken {
		return rpc.ErrLeaseLost
	}
	m.room = m.memory.Bytes()
	return nil
}

// shareRoom gives up the room for large events that have passed, if others wait for it. The
// merge starts over, since that drops every buffer that has grown. So it does this only now and then.
func (m *merge) shareRoom(lastWasLarge bool) error {
	needed := m.largeInPins().room(m.spare)
	if m.memory.Bytes() <= needed || m.large.Waiting() == 0 || lastWasLarge || m.request.Counts || m.env.Now().Sub(m.roomSince) < idleAfter {
		return nil
	}
	err := m.scan.Resume()
	m.memory.Give(m.memory.Bytes() - needed)
	m.room = m.memory.Bytes()
	return err
}

// keepLastPages has the budget pay for the pages that outlast the replay's turn, until their reader leaves.
func (r *replay) keepLastPages() {
	bytes := len(r.current.body)
	for _, p := range r.ahead {
		bytes += len(p.body)
	}
	r.idleSince = r.env.Now()
	r.memory.Give(max(r.memory.Bytes()-bytes, 0))
	r.memory.SetIdle(true)
	if lacking := bytes - r.memory.Bytes(); lacking > budget.FreeBytes {
		r.memory.Take(lacking, budget.Never) // which fails only once the reader has left
		r.memory.SetIdle(true)
	}
}

func (p *Player) isLarge(next page) bool {
	return next.reply.Packed == nil && len(next.body) > 2*int(p.settings.PageBytes)
}

// Take implements scan.Room.
func (m *merge) Take(bytes int) error {
	large := m.events.with(bytes)
	if large.room(m.spare) > m.room {
		return lack{m, large}
	}
	m.events = large
	return nil
}

// Give implements scan.Room.
func (m *merge) Give(bytes int) { m.events.held -= bytes }
