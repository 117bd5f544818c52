// Package plan answers a question with as many replays as it takes. A replay has a limited number of stories, and its conditions speak
// only of payloads. So conditions on a story's name or labels are decided here, and the answers of the parts are put together.
//
// This package is implementation and may change.
package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/wire"
)

// The fields that every story has.
const (
	ChronicleField = "chronicle"
	StoryField     = "story"
)

// Story is a story with its labels.
type Story struct {
	Chronicle, Name string
	Labels          wire.Labels
	// Incarnation tells the story from the destroyed ones that had its name. It is 0 where that is not known.
	Incarnation uint64
}

// Among returns the story as some sorted stories of its chronicle have it, unless they have none of its name, or another incarnation.
func (s Story) Among(stories []Story) (_ Story, found bool) {
	i, found := slices.BinarySearchFunc(stories, s.Name, func(s Story, name string) int { return cmp.Compare(s.Name, name) })
	if !found || min(s.Incarnation, stories[i].Incarnation) != 0 && s.Incarnation != stories[i].Incarnation {
		return s, false
	}
	s.Labels = stories[i].Labels
	return s, true
}

// Listed returns a story that the catalog or an inventory has. One without labels that is named as a pushed stream is, such as
// app=web,env=prod, has the labels of its name. So a stream stays whole if only its events are known, as after the loss of a catalog.
func Listed(chronicle, name string, labels wire.Labels) Story {
	if len(labels) == 0 && strings.Contains(name, "=") && !strings.Contains(name, "#") {
		for pair := range strings.SplitSeq(name, ",") {
			label, value, _ := strings.Cut(pair, "=")
			labels = append(labels, &wire.Label{Name: label, Value: value})
		}
		if labels.Check() != nil {
			labels = nil
		}
	}
	return Story{Chronicle: chronicle, Name: name, Labels: labels}
}

// NewStory returns one with some labels.
func NewStory(chronicle, name string, labels map[string]string) Story {
	return Story{Chronicle: chronicle, Name: name, Labels: wire.LabelsOf(labels)}
}

// Field returns a field that is the same for all the story's events. It takes the place of any in their payloads.
func (s Story) Field(name string) (value string, has bool) {
	value, has = s.Labels.Get(name)
	switch {
	case name == ChronicleField:
		return s.Chronicle, true
	case name == StoryField && !has:
		return s.Name, true
	default:
		return value, has
	}
}

// Named returns one of some sorted stories of a chronicle, or else one without labels.
func Named(stories []Story, chronicle, name string) Story {
	story, _ := Story{Chronicle: chronicle, Name: name}.Among(stories)
	return story
}

// Source is a cluster or an archive. It keeps count of how far its answers can be trusted.
type Source interface {
	// Replay returns a stream whose blocks stay valid. It must be closed.
	Replay(q query.Query) Stream
	// Count may be given a nil grouping.
	Count(q query.Query, g *query.Grouping) (*query.Tally, error)
}

// Stream is the events of a replay.
type Stream interface {
	event.Run
	Close()
}

// Part is one replay of a plan.
type Part struct {
	query.Query
	// Places has the index of each of its stories among those of the plan.
	Places []uint32
}

// Plan is a question about some stories. Its blocks and histograms name a story by its index in Stories.
type Plan struct {
	Stories []Story
	// Parts has those of the stories whose events may pass.
	Parts []Part

	conditions conditions
}

// conditions are a query's, of which each story's own fields may decide some.
type conditions struct {
	query query.Query
	where []query.Where
}

func conditionsOf(q query.Query) (conditions, error) {
	c := conditions{query: q}
	for _, text := range q.Where {
		w, err := query.ParseWhere(text)
		if err != nil {
			return c, errs.New(errs.InvalidArgument, "%w", err)
		}
		c.where = append(c.where, w)
	}
	_, err := q.Compile()
	return c, err
}

// judge reports whether a story's own fields pass. Read has a bit for each condition that is left to its payloads.
func (c conditions) judge(story Story) (passes bool, read uint64) {
	passes = true
	for i, w := range c.where {
		if value, has := story.Field(w.Field()); has {
			passes = passes && w.Holds(value)
		} else {
			read |= 1 << i
		}
	}
	return passes, read
}

// leaving returns the query with only those of its conditions on fields that have a bit.
func (c conditions) leaving(read uint64) query.Query {
	q := c.query
	q.Where = nil
	for i, text := range c.query.Where {
		if read>>i&1 == 1 {
			q.Where = append(q.Where, text)
		}
	}
	return q
}

// New plans a query for stories in order of chronicle and name, which take the place of its own.
func New(q query.Query, stories []Story) (*Plan, error) {
	c, err := conditionsOf(q)
	if err != nil {
		return nil, err
	}
	p, places := &Plan{Stories: stories, conditions: c}, make([]uint32, len(stories))
	for place := range places {
		places[place] = uint32(place)
	}
	p.Parts = p.split(c, places)
	return p, nil
}

// split leaves out the stories that cannot pass. It puts others into one part if they are of one chronicle, and leave the same conditions to their payloads.
func (p *Plan) split(c conditions, places []uint32) (parts []Part) {
	type kind struct {
		chronicle string
		read      uint64
	}
	open := map[kind]int{}
	for _, place := range places {
		story := p.Stories[place]
		passes, read := c.judge(story)
		if !passes {
			continue
		}
		k := kind{story.Chronicle, read}
		i, known := open[k]
		if !known || len(parts[i].Stories) == wire.MaxStoriesAtOnce {
			part := Part{Query: c.leaving(read)}
			part.Chronicle, part.Stories = story.Chronicle, nil
			i, open[k], parts = len(parts), len(parts), append(parts, part)
		}
		parts[i].Stories, parts[i].Places = append(parts[i].Stories, story.Name), append(parts[i].Places, place)
	}
	return parts
}

// IsOneReplay reports whether the plan has one part with all its stories, which is then the whole answer.
func (p *Plan) IsOneReplay() bool {
	return len(p.Parts) == 1 && len(p.Parts[0].Stories) == len(p.Stories)
}

// narrowTo returns the same question about only those stories that keep is true of.
func (p *Plan) narrowTo(keep func(place uint32) bool) *Plan {
	var places []uint32
	for _, part := range p.Parts {
		places = append(places, part.Places...)
	}
	slices.Sort(places)
	narrow := *p
	narrow.Parts = p.split(p.conditions, slices.DeleteFunc(places, func(place uint32) bool { return !keep(place) }))
	return &narrow
}
