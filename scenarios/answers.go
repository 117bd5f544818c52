package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A plan's replays are of different instants. So an answer is held between the events that were certainly
// stored before its question, and those that were possibly stored before its end.

// possible is an event that an answer may have been made from.
type possible struct {
	record           event.Record
	of               *subject
	certain, matches bool
	given            *given // nil unless it is in the answer
}

func (h *History) checkQuestions() error {
	if !h.hasOneCatalog() || len(h.questions) == 0 {
		return nil
	}
	lives := h.lives()
	for _, q := range h.questions {
		check := q.checkEvents
		if q.step.Op == AskCount {
			check = q.checkRows
		}
		if err := check(q.possibles(lives)); err != nil {
			return err
		}
	}
	return nil
}

// possibles returns them in the order of a merge.
func (q *question) possibles(lives []*life) (all []*possible) {
	for _, s := range q.subjects {
		i := slices.IndexFunc(lives, func(l *life) bool { return l.story == s.Story && l.incarnation == s.Incarnation })
		if i < 0 {
			continue
		}
		for _, e := range lives[i].events {
			stored := e.acked < s.Call && !e.optional && !e.unwitnessed
			if s.archived != nil {
				stored = s.archived[string(e.record)]
			}
			if payload := e.record.Payload(); e.call < s.Return {
				certain := stored && e.record.Time() >= s.Floor && s.State != wire.State_PARTIAL
				all = append(all, &possible{record: e.record, of: s, certain: certain, matches: s.Grep == nil || s.Grep.matchWith(payload, s.field)})
			}
		}
	}
	slices.SortFunc(all, func(a, b *possible) int {
		return cmp.Or(event.Compare(a.record, b.record), cmp.Compare(a.of.Story.Story, b.of.Story.Story))
	})
	return all
}

// field is naiveField for an event of the story.
func (s *subject) field(payload []byte, name string) string {
	if name == plan.StoryField {
		return cmp.Or(s.labels[name], s.Story.Story)
	}
	return cmp.Or(s.labels[name], naiveField(payload, name))
}

func (q *question) fail(check Check, format string, args ...any) error {
	return violation(check, "%s, in the answer to %+v: %v", fmt.Sprintf(format, args...), q.step, q.subjects[0].Operation)
}

func (q *question) checkEvents(all []*possible) error {
	newest, around, matches := q.step.Count, q.step.Before+q.step.After > 0, 0
	for i := range q.events {
		g := &q.events[i]
		at := slices.IndexFunc(all, func(p *possible) bool { return p.of.Story.Story == g.story && slices.Equal(p.record, g.record) })
		if at < 0 {
			return q.fail(CheckInvented, "%s of %q was not appended or not asked for", describe(g.record), g.story)
		}
		// The neighbours before a match come only with it, so then only each story is in order.
		if slices.ContainsFunc(all[at:], func(p *possible) bool { return p.given != nil && (!around || p.of == all[at].of) }) {
			return q.fail(CheckOrder, "%s comes twice, or too late", describe(g.record))
		}
		all[at].given = g
		if all[at].isMatch() {
			matches++
		}
		if err := checkListed(g.record.Payload()); err != nil {
			return err
		}
	}
	if newest > 0 && matches > newest && !around && q.subjects[0].State == wire.State_COMPLETE {
		return q.fail(CheckInvented, "there are %d matches", matches)
	}
	later := 0
	for _, p := range slices.Backward(all) {
		switch {
		case p.isMatch() && !p.matches:
			return q.fail(CheckInvented, "%s does not match", describe(p.record))
		case p.matches && p.certain && !p.isMatch() && (newest == 0 || later < newest):
			return q.fail(CheckLost, "%s is missing as a match", describe(p.record))
		case p.matches:
			later++
		}
	}
	for _, s := range q.subjects {
		if err := q.checkNeighbours(slices.DeleteFunc(slices.Clone(all), func(p *possible) bool { return p.of != s })); err != nil {
			return err
		}
	}
	return nil
}

func (p *possible) isMatch() bool { return p.given != nil && p.given.marks&plan.Neighbour == 0 }

// checkNeighbours is for the events of one story.
func (q *question) checkNeighbours(story []*possible) error {
	between := func(i, j int) (least, most int) {
		for _, p := range story[min(i, j)+1 : max(i, j)] {
			if most++; p.certain || p.given != nil {
				least++
			}
		}
		return least, most
	}
	previous := -1
	for i, p := range story {
		may, must := false, false
		for j, match := range story {
			reach := q.step.After
			if i < j {
				reach = q.step.Before
			}
			if match.isMatch() && i != j {
				least, most := between(i, j)
				may, must = may || least < reach, must || most < reach && p.certain
			}
		}
		switch {
		case p.given == nil && must:
			return q.fail(CheckLost, "%s is missing as a neighbour", describe(p.record))
		case p.given == nil:
			continue
		case !p.isMatch() && !may:
			return q.fail(CheckInvented, "%s is no neighbour of a match", describe(p.record))
		}
		least, most := between(previous, i)
		if gap := p.given.marks&plan.AfterGap != 0; q.step.Before+q.step.After > 0 && previous >= 0 && (gap && most == 0 || !gap && least > 0) {
			return q.fail(CheckOrder, "%s is wrongly said to follow a gap: %v", describe(p.record), gap)
		}
		previous = i
	}
	return nil
}

// checkRows holds each row to its bounds. With a top, it also makes sure that nothing larger has been left out.
func (q *question) checkRows(all []*possible) error {
	want, got := map[string]bounds{}, map[string]uint64{}
	for _, p := range all {
		if p.matches {
			var values []string
			for _, name := range q.step.by() {
				values = append(values, p.of.field(p.record.Payload(), name))
			}
			row := rowName(values, periodOf(p.record.Time(), q.step.Every))
			want[row] = want[row].with(p.certain)
		}
	}
	for _, row := range q.rows {
		got[rowName(row.Values, uint64(row.Start))] += row.Events
	}
	// A top ranks values over all periods, or periods if there are no values.
	rankOf := func(row string) string { return strings.SplitN(row, " ", 2)[len(q.step.by())] }
	shown, owed := map[string]uint64{}, map[string]uint64{}
	for _, row := range ordered.Keys(got) {
		if shown[rankOf(row)] += got[row]; got[row] > want[row].most {
			return q.fail(CheckInvented, "%s has %d events, not at most %d", row, got[row], want[row].most)
		}
	}
	top := q.step.Count
	if top > 0 && len(shown) > top {
		return q.fail(CheckInvented, "there are %d in the top", len(shown))
	}
	for _, row := range ordered.Keys(want) {
		if _, isShown := shown[rankOf(row)]; !isShown && top > 0 && len(shown) == top {
			owed[rankOf(row)] += want[row].least
		} else if got[row] < want[row].least {
			return q.fail(CheckLost, "%s has %d events, not at least %d", row, got[row], want[row].least)
		}
	}
	for _, left := range ordered.Keys(owed) {
		if owed[left] > slices.Min(slices.Collect(ordered.Values(shown))) {
			return q.fail(CheckLost, "%s has %d events, and is not in the top", left, owed[left])
		}
	}
	return nil
}

func rowName(values []string, start uint64) string { return fmt.Sprintf("%d %q", start, values) }
