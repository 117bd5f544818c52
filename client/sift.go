package client

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/core/session"
)

// sifter reads changes, and does in the client what a player cannot. A story that is made later may have a label
// by any name, so only the client can tell whether a condition is about its payloads. The neighbours of matches are found here too.
// Its methods belong inside a task of the session.
type sifter struct {
	ctx    context.Context
	client *Client
	query  Query
	newest *uint64
	after  arrival.Cursor
	follow bool

	changes *session.Changes // nil until the first Next
	sieve   *plan.Sieve      // nil if the players do all
	// narrowed is true while the players apply the conditions on fields, which is right only for stories that have none of those as labels.
	narrowed bool
}

func (s *sifter) Next() (session.Batch, error) {
	batch, err := s.fetch()
	if err != nil || s.sieve == nil {
		return batch, err
	}
	if batch.Begins {
		s.sieve.Renumber()
	}
	batch.Block, err = s.sieve.Sift(batch.Block, func(index uint32) plan.Story { return batch.Described[index] })
	if err != nil {
		return batch, err
	}
	s.after = batch.Cursor
	if s.sieve.Crowded() {
		s.sieve.Prune(s.living())
	}
	if batch.Current {
		s.sieve.From = nil
	}
	if batch.Current && s.narrowed && s.follow && !batch.Lost {
		err = s.widen(nil)
	}
	return batch, err
}

// living returns a test for the stories that exist now. Without a visor all pass, and a later call will know better.
func (s *sifter) living() func(plan.Story) bool {
	listed, err := s.client.session().StoriesNow(s.query.Chronicle)
	return func(story plan.Story) bool {
		_, found := story.Among(listed)
		return found || err != nil
	}
}

// fetch returns a batch that lacks no match. A story may be given labels between the listing and an answer's cut.
// The players may then have left out too much, so the reader begins again from its last cursor.
func (s *sifter) fetch() (session.Batch, error) {
	if s.changes == nil {
		if err := s.begin(); err != nil {
			return session.Batch{}, err
		}
	}
	batch, err := s.changes.Next()
	if err != nil || !s.narrowed || !batch.Begins || !slices.ContainsFunc(batch.Described, s.sieve.Owns) {
		return batch, err
	}
	if err := s.widen(nil); err != nil {
		return session.Batch{}, err
	}
	return s.changes.Next()
}

// plan lists the stories.
func (s *sifter) plan() (p *plan.Plan, _ error) {
	names, err := s.client.chooseStories(s.query)
	if err == nil {
		p, err = s.client.plan(s.query, names, s.newest, nil)
	}
	if errors.Is(err, errs.NotExist) {
		return s.client.plan(s.query, nil, s.newest, nil)
	}
	return p, err
}

func (s *sifter) wanted() query.Query {
	wanted := s.query.wanted(slices.Compact(slices.Sorted(slices.Values(s.query.Stories))), s.newest)
	wanted.Patterns = s.query.patterns()
	return wanted
}

func (s *sifter) begin() (err error) {
	wanted, around := s.wanted(), s.query.around()
	if len(wanted.Where) == 0 && around == (plan.Around{}) {
		s.open(wanted)
		return nil
	}
	s.sieve, err = plan.NewSieve(wanted, around, func() bool { return s.ctx.Err() == nil })
	if err != nil {
		return err
	}
	if around != (plan.Around{}) {
		return s.widen(nil)
	}
	p, err := s.plan()
	switch {
	case err != nil && s.follow && s.after.Begun() && errs.Transient(err):
		return s.widen(nil) // That needs no listing, and the session waits for as long as it takes.
	case err != nil:
		return err
	case p.IsOneReplay() && len(p.Parts[0].Where) == len(wanted.Where):
		s.narrowed = true
		s.open(wanted)
		return nil
	default:
		return s.widen(p)
	}
}

// widen reads on with only those conditions that the players can apply to any story. The plan is nil unless a fresh one is at hand.
func (s *sifter) widen(p *plan.Plan) (err error) {
	s.Close()
	wanted, around := s.wanted(), s.query.around()
	if wanted.Newest != nil && *wanted.Newest > 0 && !s.after.Begun() {
		if p == nil {
			p, err = s.plan()
		}
		if err != nil {
			return err
		}
		found, err := p.Find(s.client.source(s.ctx, s.query), around)
		if err != nil {
			return err
		}
		wanted.Newest, wanted.Span.Start, s.sieve.From = nil, found.Start, found.From
		if found.From != nil {
			s.sieve.From.Story = 0 // Batches number their stories in another way.
		}
	}
	wanted.Where, s.narrowed = nil, false
	if around != (plan.Around{}) {
		wanted.Grep, wanted.Conditions = "", query.Conditions{}
	}
	s.open(wanted)
	return nil
}

func (s *sifter) open(wanted query.Query) {
	reader := s.client.session().Changes(wanted, s.after, s.follow)
	reader.WithLabels = s.query.Labels || len(s.wanted().Where) > 0
	if s.query.ReuseData {
		reader.Recycle = s.client.conn().Network().Recycle
	}
	if reserve := s.query.Reserve; reserve != nil {
		reader.ReserveWith(func(bytes int) error { return reserve(s.ctx, bytes) })
	}
	s.changes = reader
}

func (s *sifter) Close() {
	if s.changes != nil {
		s.changes.Close()
	}
}
