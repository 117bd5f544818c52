package plan

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
)

const (
	// MaxAround bounds the neighbours on each side of a match.
	MaxAround = 10_000
	// maxWaitingBytes bounds the events that are kept in case a match follows them.
	maxWaitingBytes = 256 << 20
	// storyBytes is about what a Sieve takes for a story, beside its events. It may take slackBytes for stories that are gone.
	storyBytes, slackBytes = 256, 64 << 10
)

// Around asks for so many of a story's events before and after each that matches.
type Around struct{ Before, After int }

// Check returns an error if a number is out of range.
func (a Around) Check() error {
	if min(a.Before, a.After) < 0 || max(a.Before, a.After) > MaxAround {
		return errs.New(errs.InvalidArgument, "a match can come with from 0 to %d events on each side", MaxAround)
	}
	return nil
}

// A Sieve adds these to the index by which a block names an event's story.
const (
	// Neighbour marks an event that does not match itself.
	Neighbour uint32 = 1 << (31 - iota)
	// AfterGap marks one that does not directly follow the last of its story that was given.
	AfterGap
	// Marks has all the marks.
	Marks = Neighbour | AfterGap
)

// Sieve applies a query's conditions in the reader, where a player cannot: to stories that are made later, whose labels
// are not known in advance, and to find the neighbours of matches. Those before a match come only with that match.
type Sieve struct {
	// From, unless it is nil, keeps the events before it from matching.
	From *event.Place

	conditions conditions
	around     Around
	wanted     func() bool
	searches   map[uint64]*query.Search // by the conditions that are left to the payloads
	judged     map[uint32]*sifted       // by the index in a block
	stories    map[life]*sifted         // It stays empty unless neighbours are wanted.
	waiting    int                      // bytes
	pruned     int                      // the size after the last Prune
}

type life struct {
	name        string
	incarnation uint64
}

// sifted is where a Sieve stands in one story.
type sifted struct {
	passes  bool // Its own fields do.
	search  *query.Search
	waiting []event.Record
	owed    int // neighbours after the last match
	joined  bool
}

// NewSieve returns a sieve for stories of one chronicle. It asks wanted now and then whether to go on.
func NewSieve(q query.Query, around Around, wanted func() bool) (*Sieve, error) {
	c, err := conditionsOf(q)
	if err == nil {
		err = around.Check()
	}
	return &Sieve{conditions: c, around: around, wanted: wanted, searches: map[uint64]*query.Search{}, stories: map[life]*sifted{}}, err
}

// Renumber says that the indexes of the next blocks stand for other stories, or for the same with other labels.
func (s *Sieve) Renumber() { s.judged = nil }

// Owns reports whether a story has a field of its own that a condition is about.
func (s *Sieve) Owns(story Story) bool {
	return slices.ContainsFunc(s.conditions.where, func(w query.Where) bool {
		_, has := story.Field(w.Field())
		return has
	})
}

// Crowded reports whether the sieve has grown enough for a Prune: to twice its size, or half of the way to its limit.
func (s *Sieve) Crowded() bool {
	return s.size()-s.pruned > slackBytes+min(s.pruned, max(maxWaitingBytes-s.pruned, 0)/2)
}

func (s *Sieve) size() int { return s.waiting + storyBytes*len(s.stories) }

// Prune forgets where the sieve stands in the stories that have been destroyed. A story that lives may have a match at any time, so it stays.
func (s *Sieve) Prune(lives func(Story) bool) {
	for life, story := range s.stories {
		if !lives(Story{Name: life.name, Incarnation: life.incarnation}) {
			s.release(story)
			delete(s.stories, life)
		}
	}
	s.judged, s.pruned = nil, s.size()
}

// release drops the events that wait for a match.
func (s *Sieve) release(story *sifted) {
	for _, r := range story.waiting {
		s.waiting -= len(r)
	}
	story.waiting = nil
}

// Sift returns a copy of the events that match, and of their neighbours. StoryOf returns the story that an index of the block stands for.
func (s *Sieve) Sift(block event.Block, storyOf func(index uint32) Story) (kept event.Block, _ error) {
	for len(block.Records) > 0 {
		r, index := block.Pop()
		story, err := s.storyFor(index, storyOf)
		if err != nil {
			return kept, err
		}
		matches := story.passes && (s.From == nil || cmp.Or(event.Compare(r, s.From.Last), cmp.Compare(index, s.From.Story)) >= 0)
		if matches {
			matches, err = story.search.Passes(r)
		}
		keep := func(r event.Record, marks uint32) {
			if !story.joined && s.around != (Around{}) {
				marks |= AfterGap
			}
			kept.Records, kept.Stories, story.joined = append(kept.Records, r...), append(kept.Stories, index|marks), true
		}
		switch {
		case err != nil:
		case matches:
			for _, before := range story.waiting {
				keep(before, Neighbour)
			}
			s.release(story)
			story.owed = s.around.After
			keep(r, 0)
		case story.owed > 0:
			story.owed--
			keep(r, Neighbour)
		default:
			err = s.hold(story, r)
		}
		if err != nil {
			return kept, err
		}
	}
	return kept, nil
}

// hold keeps an event in case a match follows, in the memory of the one that is then too far back.
func (s *Sieve) hold(story *sifted, r event.Record) error {
	if s.around.Before == 0 || !story.passes {
		s.release(story) // They are from before its labels changed, and would no longer be neighbours.
		story.joined = false
		return nil
	}
	var spare event.Record
	if len(story.waiting) == s.around.Before {
		spare, story.waiting, story.joined = story.waiting[0], story.waiting[1:], false
		s.waiting -= len(spare)
	}
	if cap(spare) > 4*len(r) {
		spare = nil
	}
	story.waiting, s.waiting = append(story.waiting, append(spare[:0], r...)), s.waiting+len(r)
	if s.waiting > maxWaitingBytes {
		return errs.New(errs.InvalidArgument, "the events before possible matches take over %d MiB, which is the limit; ask for fewer, or of fewer stories", maxWaitingBytes>>20)
	}
	return nil
}

func (s *Sieve) storyFor(index uint32, storyOf func(uint32) Story) (*sifted, error) {
	if known := s.judged[index]; known != nil {
		return known, nil
	}
	story := storyOf(index)
	passes, read := s.conditions.judge(story)
	if _, compiled := s.searches[read]; !compiled {
		filter, err := s.conditions.leaving(read).Compile()
		if err != nil {
			return nil, err
		}
		s.searches[read] = filter.Search(s.wanted)
	}
	life := life{story.Name, story.Incarnation}
	state := cmp.Or(s.stories[life], &sifted{})
	state.passes, state.search = passes, s.searches[read]
	if s.around != (Around{}) {
		s.stories[life] = state
	}
	if s.judged == nil {
		s.judged = map[uint32]*sifted{}
	}
	s.judged[index] = state
	return state, nil
}

// Events returns the plan's events, each with the neighbours that are asked for. Its stories must be of one chronicle.
func (p *Plan) Events(source Source, around Around, wanted func() bool) (Stream, error) {
	if around == (Around{}) {
		return Merge(source, p.Parts), nil
	}
	sieve, err := NewSieve(p.conditions.query, around, wanted)
	if err != nil {
		return nil, err
	}
	found, err := p.Find(source, around)
	if err != nil {
		return nil, err
	}
	sieve.From = found.From
	all := query.Query{Span: event.Span{Start: found.Start, End: p.conditions.query.Span.End}}
	stream := Merge(source, p.split(conditions{query: all}, found.Places))
	return &sieved{stream, stream.Close, sieve, p.Stories}, nil
}

// Follow is Events for a reader of an archive, who goes on with what is added. Open begins one follower of all the plan's stories.
func (p *Plan) Follow(source Source, around Around, wanted func() bool, open func(query.Query) event.Run) (event.Run, error) {
	if p.IsOneReplay() && around == (Around{}) {
		return open(p.Parts[0].Query), nil
	}
	q := p.conditions.query
	sieve, err := NewSieve(q, around, wanted)
	if err == nil && q.Newest != nil && *q.Newest > 0 {
		var found Found
		found, err = p.Find(source, around)
		q.Newest, q.Span.Start, sieve.From = nil, found.Start, found.From
	}
	q.Grep, q.Conditions = "", query.Conditions{}
	return &sieved{open(q), func() {}, sieve, p.Stories}, err
}

// Found says which events must go through a Sieve, so that it sees every match and its neighbours.
type Found struct {
	// Places are the stories that have a match.
	Places []uint32
	// From is the first match, if the query asks only for its newest and has any. Start is the time of the first event that is needed.
	From  *event.Place
	Start uint64
}

// Find has the players search, so that the stories without a match need not be read.
func (p *Plan) Find(source Source, around Around) (found Found, _ error) {
	q := p.conditions.query
	found.Start = q.Span.Start
	if q.Newest == nil {
		tally, err := p.Tally(source, nil)
		for place := 0; err == nil && place < len(tally.Stories); place++ {
			if tally.Stories[place] > 0 {
				found.Places = append(found.Places, uint32(place))
			}
		}
		return found, err
	}
	matched := map[uint32]bool{}
	err := each(Merge(source, p.Parts), func(r event.Record, place uint32) {
		if found.From == nil {
			found.From, found.Start = &event.Place{Last: slices.Clone(r), Story: place}, r.Time()
		}
		if !matched[place] {
			matched[place], found.Places = true, append(found.Places, place)
		}
	})
	slices.Sort(found.Places)
	earlier := query.Query{Span: event.Span{Start: q.Span.Start, End: found.Start}, Newest: new(uint64(around.Before))}
	for i := 0; i < len(found.Places) && around.Before > 0 && err == nil; i++ {
		err = each(Merge(source, p.split(conditions{query: earlier}, found.Places[i:i+1])), func(r event.Record, _ uint32) {
			found.Start = min(found.Start, r.Time())
		})
	}
	return found, err
}

// each reads a stream to its end, and closes it.
func each(s Stream, yield func(event.Record, uint32)) error {
	defer s.Close()
	for {
		block, err := s.Next()
		if err != nil || len(block.Records) == 0 {
			return err
		}
		for len(block.Records) > 0 {
			yield(block.Pop())
		}
	}
}

type sieved struct {
	event.Run
	close   func()
	sieve   *Sieve
	stories []Story
}

func (s *sieved) Close() { s.close() }

func (s *sieved) Next() (event.Block, error) {
	for {
		block, err := s.Run.Next()
		if err != nil || len(block.Records) == 0 {
			return block, err
		}
		block, err = s.sieve.Sift(block, func(place uint32) Story { return s.stories[place] })
		if err != nil || len(block.Records) > 0 {
			return block, err
		}
	}
}
