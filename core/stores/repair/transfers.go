package repair

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/stores/class"
)

// Position is a transfer's reason, and the place of its caps in their lists,
// from 1.
type Position int

// The positions.
const (
	Rescue Position = 1 + iota
	Repair
	NarrowGap
	WideGap
	Client
)

func (q queue) position() Position {
	switch {
	case q == clientWaits:
		return Client
	case q.urgent():
		return Rescue
	}
	return Repair
}

// Weight is what a piece adds to the count of the store that makes it or is read
// for it.
func Weight(part class.Part) float64 {
	if part == class.Copy {
		return 1
	}
	return 0.5
}

// drawJitter lets a cap with a fraction admit one more transfer in that share of
// the seconds.
func (p *Planner) drawJitter() {
	for _, s := range p.stores {
		s.jitter = p.fraction()
	}
}

func (p *Planner) canWrite(s *store, at Position) bool {
	return s.writes+s.jitter < p.settings.WriteCaps[at-1]
}

func (p *Planner) canRead(s *store, at Position) bool {
	return s.reads+s.jitter < p.settings.ReadCaps[at-1]
}

// saturated reports whether q's entries need transfers and those in flight leave
// room for none. Then examining them would only shuffle them.
func (p *Planner) saturated(q queue) bool {
	if q == converting || q == surplus || q == condemned {
		return false
	}
	busy := false
	for _, s := range p.stores {
		if s.takes() && (q.urgent() || !s.restricted(p.now)) {
			if p.canWrite(s, q.position()) {
				return false
			}
			busy = busy || s.writes > 0
		}
	}
	return busy
}

// send orders a wished piece, or the deletion that has to come first.
func (p *Planner) send(v *survey, q queue, w wish) verdict {
	at := q.position()
	if p.settings.WriteCaps[at-1] <= 0 || p.settings.ReadCaps[at-1] <= 0 {
		return hopeless
	}
	to, result := p.destination(v, q, w)
	if to == nil {
		return result
	}
	if i := v.invalidAt(to, w.part); i >= 0 {
		return p.remove(v.object, q, v.invalid[i], false)
	}
	sources := p.sources(v, w.part, at, to)
	if sources == nil {
		return blocked
	}
	p.transfer(v.object, q, at, held{to.diskFor(w.part.Bytes(v.object.size)), w.part}, sources)
	return underWay
}

// eligible reports whether a store could grant a wish, were it idle.
func (v *survey) eligible(w wish, s *store) bool {
	return s.takes() && !v.seated(s) && v.grants(w, s) && s.diskFor(w.part.Bytes(v.object.size)) != nil &&
		(w.crowd == 0 || v.seatedOnHostOf(s) < w.crowd)
}

func (v *survey) invalidAt(s *store, part class.Part) int {
	return slices.IndexFunc(v.invalid, func(h held) bool { return h.store == s && h.part == part })
}

// drawback ranks the eligible stores. An object waits for the best of them
// sooner than go to a worse one that is idle.
func (v *survey) drawback(s *store, part class.Part) int {
	onMarkedDisk := slices.ContainsFunc(v.valid, func(h held) bool { return h.store == s && h.part == part })
	return v.trouble.blame(s)<<2 | one(v.invalidAt(s, part) >= 0)<<1 | one(onMarkedDisk)
}

// destination chooses the store for a wish. If there is none, the verdict says why.
func (p *Planner) destination(v *survey, q queue, w wish) (*store, verdict) {
	var best [6]int
	var equals []*store
	result := hopeless
	for _, s := range p.stores {
		if !v.eligible(w, s) {
			continue
		}
		result = blocked
		restricted := s.restricted(p.now)
		if restricted && !q.urgent() {
			continue
		}
		rank := [...]int{
			v.drawback(s, w.part), v.seatedOnHostOf(s), one(!p.canWrite(s, q.position())), one(restricted), one(p.offRack(v, s)), p.busyness(s.writes),
		}
		switch order := slices.Compare(rank[:], best[:]); {
		case equals == nil || order < 0:
			best, equals = rank, append(equals[:0], s)
		case order == 0:
			equals = append(equals, s)
		}
	}
	if equals == nil || !p.canWrite(equals[0], q.position()) {
		return nil, result
	}
	return equals[p.random()%uint64(len(equals))], underWay
}

func (p *Planner) busyness(count float64) int {
	if p.settings.Strict {
		return 0
	}
	return int(2 * count)
}

// offRack reports whether racks matter, and the store's has nothing of the object.
func (p *Planner) offRack(v *survey, s *store) bool {
	return p.settings.Topology >= 2 && !slices.ContainsFunc(v.valid, func(h held) bool { return distance(h.store, s) <= 1 })
}

func distance(a, b *store) int {
	if sameHost(a, b) {
		return 0
	}
	from, to := a.location, b.location
	for from != "" && to != "" {
		fromHead, fromRest, _ := strings.Cut(from, "|")
		toHead, toRest, _ := strings.Cut(to, "|")
		if fromHead != toHead {
			break
		}
		from, to = fromRest, toRest
	}
	steps := func(path string) int { return strings.Count(path, "|") + one(path != "") }
	return 1 + max(steps(from), steps(to))
}

// sources chooses what a store reads to make a piece, or returns nil if too few
// sources have room. The same piece is cheapest, then a copy, then parts; but a
// way that has failed comes after those that have not.
func (p *Planner) sources(v *survey, part class.Part, at Position, to *store) (best []held) {
	ranked := p.rankSources(v, at, to)
	blame := func(way []held) int { return v.trouble.blame(way[len(way)-1].store) }
	consider := func(need int, suits func(class.Part) bool) {
		var way []held
		for _, h := range ranked {
			if len(way) < need && suits(h.part) && !slices.ContainsFunc(way, func(g held) bool { return g.part == h.part }) {
				way = append(way, h)
			}
		}
		if len(way) == need && (best == nil || blame(way) < blame(best)) {
			best = way
		}
	}
	consider(1, func(c class.Part) bool { return c == part })
	consider(1, func(c class.Part) bool { return c == class.Copy })
	for _, width := range class.Widths {
		consider(width, func(c class.Part) bool { return c.Width() == width })
	}
	return best
}

// rankSources returns the valid pieces whose stores have room, the best first.
func (p *Planner) rankSources(v *survey, at Position, to *store) (ranked []held) {
	for _, h := range v.valid {
		if p.canRead(h.store, at) {
			ranked = slices.Insert(ranked, int(p.random()%uint64(len(ranked)+1)), h)
		}
	}
	far := func(h held) int {
		if p.settings.Topology == 0 {
			return 0
		}
		return distance(h.store, to)
	}
	slices.SortStableFunc(ranked, func(a, b held) int {
		return cmp.Or(
			v.trouble.blame(a.store)-v.trouble.blame(b.store),
			one(a.Marked)-one(b.Marked),
			far(a)-far(b),
			p.busyness(a.store.reads)-p.busyness(b.store.reads),
		)
	})
	return ranked
}
