package scenarios

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A catalog that goes back may forget an empty story, so the model of a name's lives does not hold for it.
// These checks take its place. A life with an acknowledged event goes on until it is destroyed, and no longer.

// CheckUnique fails when an incarnation or a client id is given out twice.
const CheckUnique Check = "no id twice"

// watchLives notes each life of a story, and each destroy, as the catalog takes it.
func (cl *cluster) watchLives(writes []env.Write) {
	h := cl.history
	for _, w := range writes {
		if w.Op == env.Put && strings.HasPrefix(w.Key, "drop/") {
			drop, _ := wire.Unmarshal[wire.Drop](w.Value)
			cl.drops = append(cl.drops, drop)
		}
	}
	if !slices.ContainsFunc(writes, func(w env.Write) bool { return w.Op == env.Put && strings.HasPrefix(w.Key, "story/") }) {
		return
	}
	for _, n := range Stories {
		life := lifeKey{n, cl.incarnation(n)}
		if _, known := h.births[life]; known || life.incarnation == 0 {
			continue
		}
		for _, earlier := range h.everLived() {
			if earlier.incarnation == life.incarnation {
				cl.world.Fail(violation(CheckUnique, "%v gets incarnation %d, which %v has had", n, life.incarnation, earlier.story))
			}
		}
		h.births[life] = h.tick()
	}
}

// checkClientID is told of the id in each append's key. Those of a load are meant to repeat, and another catalog counts for itself.
func (cl *cluster) checkClientID(step Step, w *session.Writer, id uint64) error {
	if step.Op == Load || len(cl.history.absences) > 0 {
		return nil
	}
	if other := cl.writerOf[id]; other != nil && other != w {
		return violation(CheckUnique, "two writers have the client id %x", id)
	}
	cl.writerOf[id] = w
	return nil
}

// living returns the story's incarnation, or 0 if a destroy has covered that which the catalog has since forgotten.
func (cl *cluster) living(n StoryName) uint64 {
	life := &wire.Story{Chronicle: n.Chronicle, Name: n.Story, Incarnation: cl.incarnation(n)}
	if len(cl.history.rollbacks) > 0 && slices.ContainsFunc(cl.drops, func(d *wire.Drop) bool { return d.Covers(life) }) {
		return 0
	}
	return life.Incarnation
}

// everLived returns the lives in the order of their births.
func (h *History) everLived() []lifeKey {
	return slices.SortedFunc(maps.Keys(h.births), func(a, b lifeKey) int { return cmp.Compare(h.births[a], h.births[b]) })
}

// dark reports whether a stretch of ticks overlaps a time in which the catalog could not know better.
func (h *History) dark(from, to int64) bool {
	return slices.ContainsFunc(slices.Concat(h.rollbacks, h.absences), func(r *rollback) bool { return r.troubled && r.to < to && from < r.noticed })
}

// excuseTheDark takes from the operations in the dark all that they claim of a story.
func (h *History) excuseTheDark() {
	for _, o := range h.Operations {
		o.Dark = h.dark(o.Call, o.Return)
	}
}

func (h *History) bornInTheDark() bool {
	return slices.ContainsFunc(h.everLived(), func(l lifeKey) bool { return h.dark(h.births[l], h.births[l]) })
}

// forgot returns the rollbacks that have lost some of a stretch of ticks.
func (h *History) forgot(from, to int64) (lost []*rollback) {
	return slices.DeleteFunc(slices.Clone(h.rollbacks), func(r *rollback) bool { return to < r.from || r.to < from })
}

func (o *Operation) destroys() bool { return o.Op == Destroy || o.Op == DestroyChronicle }

// mustLive reports whether nothing that was called before a tick can have ended a life, or taken all that knew of it.
func (h *History) mustLive(life lifeKey, tick int64) bool {
	born := h.births[life]
	for _, other := range h.everLived() {
		if at := h.births[other]; other.story == life.story && other != life && (h.dark(at, at) || h.dark(born, born)) {
			return false
		}
	}
	ends := func(o *Operation) bool {
		// A catalog that goes back forgets its answers, so the retry of a destroy may find its own work done.
		unanswered := o.doubtful() || slices.ContainsFunc(slices.Concat(h.rollbacks, h.absences), func(r *rollback) bool { return o.Call < r.to && r.to < o.Return })
		return o.Story == life.story && o.destroys() && o.Call < tick && (o.Err == nil && o.Return > born || unanswered)
	}
	return !slices.ContainsFunc(h.Operations, ends) && (len(h.forgot(born, born)) == 0 || !h.keeperLost)
}

// says returns the incarnation that an operation has found living, which is 0 for none, and whether it says.
func (o *Operation) says() (incarnation uint64, telling bool) {
	switch {
	case o.Dark || o.Among || o.Op == Append || o.Op == Follow || o.Op == Expire || o.Op == DestroyChronicle:
		return 0, false
	case errors.Is(o.Err, errs.NotExist), o.Op == Create && o.Err == nil:
		return 0, o.Op != Flush
	default:
		return o.Incarnation, o.Op == Acquire && o.Err == nil || o.finished(wire.State_DEGRADED)
	}
}

// checkLives stands in for checkModel.
func (h *History) checkLives(name StoryName, lives []*life) error {
	for _, l := range lives {
		key := lifeKey{l.story, l.incarnation}
		if _, born := h.births[key]; l.story != name || !born {
			continue
		}
		first := l.firstAcknowledged()
		for _, o := range h.Operations {
			living, telling := o.says()
			switch {
			case o.Story != name || !telling:
			case living != l.incarnation && first != nil && first.Return < o.Call && h.mustLive(key, o.Return):
				return violation(CheckLost, "nobody has destroyed the story of the first, and the second does not find it:\n\t%v\n\t%v", first, o)
			case living == l.incarnation && h.endOf(key, o.Call) != nil:
				return violation(CheckInvented, "the first has destroyed the story that the second finds:\n\t%v\n\t%v", h.endOf(key, o.Call), o)
			}
		}
	}
	return nil
}

// firstAcknowledged returns the first append whose event must be kept, or nil.
func (l *life) firstAcknowledged() (first *Operation) {
	for _, e := range l.events {
		if o := e.append; o.Err == nil && !e.frail && !e.unwitnessed && (first == nil || o.Return < first.Return) {
			first = o
		}
	}
	return first
}

// endOf returns a destroy that has ended a life for good before a tick, or nil. One that
// the catalog has forgotten counts unless a fault may have kept it from the witnesses.
func (h *History) endOf(life lifeKey, tick int64) *Operation {
	born := h.births[life]
	for _, o := range h.Operations {
		if o.Story != life.story || !o.destroys() || o.Err != nil || o.Dark || o.Call < born || o.Return > tick {
			continue
		}
		if !slices.ContainsFunc(slices.Concat(h.forgot(o.Call, o.Return), h.forgot(born, born)), func(r *rollback) bool { return r.troubled }) {
			return o
		}
	}
	return nil
}

// checkNoLifeLost makes sure that, at rest, every life that must go on does.
func (cl *cluster) checkNoLifeLost() error {
	h := cl.history
	if len(h.rollbacks) == 0 {
		return nil
	}
	cl.markFrail()
	cl.markUnwitnessed()
	for _, l := range h.lives() {
		key, first := lifeKey{l.story, l.incarnation}, l.firstAcknowledged()
		if _, born := h.births[key]; born && first != nil && h.mustLive(key, never) && cl.incarnation(l.story) != l.incarnation {
			return violation(CheckLost, "nobody has destroyed the story of this, and it is gone: %v", first)
		}
	}
	return nil
}
