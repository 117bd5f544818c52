package session

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Label gives a story labels, in place of any that it has.
func (s *Session) Label(chronicle, story string, labels wire.Labels) error {
	scope := &wire.Scope{Chronicle: chronicle, Story: &story}
	if err := cmp.Or(scope.Check(), labels.Check()); err != nil {
		return err
	}
	_, err := change(s, wire.SetLabels, &wire.LabelRequest{Nonce: s.env.Random(), Scope: scope, Labels: labels}, always)
	return err
}

// Stories returns those of a chronicle with their labels, sorted. If some are named, it may leave out the others.
func (s *Session) Stories(chronicle string, only ...string) ([]plan.Story, error) {
	return s.stories(s.patience(), chronicle, only)
}

// StoriesNow is Stories for a follower, which has its own way to wait. It tries once, and finds none in a chronicle that does not exist.
func (s *Session) StoriesNow(chronicle string, only ...string) ([]plan.Story, error) {
	stories, err := s.stories(&patience{env: s.env}, chronicle, only)
	if errors.Is(err, errs.NotExist) {
		return nil, nil
	}
	return stories, err
}

func (s *Session) stories(p *patience, chronicle string, only []string) (stories []plan.Story, _ error) {
	if err := name.Check(append([]string{chronicle}, only...)...); err != nil {
		return nil, err
	}
	if len(only) > wire.MaxListedByName {
		only = nil
	}
	for request := (&wire.ListRequest{Chronicle: &chronicle, Labels: true, Only: only}); ; {
		reply, _, err := askOnce(s, wire.List, request)
		if err != nil && p.pause(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		p.progress()
		for i, each := range reply.Names {
			var entry *wire.LabelList
			if i < len(reply.Labels) {
				entry = reply.Labels[i]
			}
			story := plan.Listed(chronicle, each, entry.GetLabels())
			story.Incarnation = entry.GetIncarnation()
			stories = append(stories, story)
		}
		request.Cursor = reply.Cursor
		if reply.Cursor == "" {
			slices.SortFunc(stories, func(a, b plan.Story) int { return cmp.Compare(a.Name, b.Name) })
			return stories, nil
		}
	}
}

// describe returns the stories of some events that have been acknowledged, with their labels if those are wanted. It asks anew
// each time, so the labels are no older than the events. Gone has the indexes of the stories that have been destroyed meanwhile.
func (c *Changes) describe(names []string, incarnations []uint64) (stories []plan.Story, gone []uint32, err error) {
	var listed []plan.Story
	if c.WithLabels && len(names) > 0 {
		listed, err = c.session.StoriesNow(c.query.Chronicle, slices.Compact(slices.Sorted(slices.Values(names)))...)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		story, found := plan.Story{Chronicle: c.query.Chronicle, Name: names[i], Incarnation: incarnations[i]}.Among(listed)
		stories = append(stories, story)
		if c.WithLabels && !found {
			gone = append(gone, uint32(i))
		}
	}
	return stories, gone, err
}

// leaveOutGone takes the events of destroyed stories out of an answer's batch, since their labels went with them. That is
// a loss, as it would be had the destroy come a moment sooner, unless the answer is the reader's first.
func (c *Changes) leaveOutGone(batch *Batch, first bool) {
	all := batch.Block
	batch.Block = event.Block{}
	for len(all.Records) > 0 {
		r, story := all.Pop()
		if _, gone := slices.BinarySearch(c.gone, story); !gone {
			batch.Block.Records, batch.Block.Stories = append(batch.Block.Records, r...), append(batch.Block.Stories, story)
		}
	}
	if !first {
		batch.Lost = true
		c.outcome.Lower(wire.State_PARTIAL, "events that the cursor had yet to reach may be gone: story %q has been destroyed", batch.Stories[c.gone[0]])
	}
}
