package client

import (
	"errors"
	"slices"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/core/session"
)

// follower is the source of a Replay that follows. Its methods run as tasks of the session.
type follower struct {
	*sifter
	replay *Replay
	begun  bool
	floors map[string]uint64
	labels map[string]map[string]string
	listed int // how many stories the replay had when it last dropped the destroyed ones
}

// Labels returns those of the current event's story, for a follower whose query asks for labels. They are as in [Batch.Labels].
func (r *Replay) Labels() map[string]string {
	if r.follower == nil {
		return nil
	}
	return r.follower.labels[r.event.Story]
}

func (r *Replay) beginFollowing() (event.Block, error) {
	stories, err := r.client.chooseStories(r.query)
	if err != nil && !errors.Is(err, errs.NotExist) {
		return event.Block{}, err
	}
	r.stories = stories
	r.follower = &follower{sifter: &sifter{ctx: r.ctx, client: r.client, query: r.query, newest: r.newest, follow: true}, replay: r, floors: map[string]uint64{}, listed: len(stories)}
	r.source = r.follower
	return r.source.Next()
}

func (f *follower) Next() (event.Block, error) {
	for r := f.replay; ; {
		batch, err := f.sifter.Next()
		if err != nil {
			return event.Block{}, err
		}
		f.begun, r.outcome, r.names, r.repeatsBefore = true, batch.Outcome, batch.Stories, batch.RepeatsBefore
		for i, floor := range batch.Floors {
			f.floors[batch.Stories[i]] = floor
		}
		if batch.Begins {
			f.meet(batch)
		}
		if len(batch.Block.Records) > 0 {
			return batch.Block, nil
		}
	}
}

// meet adds a batch's stories to the replay's. Whenever those have doubled, it first drops the ones that have been destroyed.
func (f *follower) meet(batch session.Batch) {
	const slack = 16
	r := f.replay
	if len(r.stories) > 2*f.listed+slack {
		lives := f.living()
		r.stories = slices.DeleteFunc(r.stories, func(name string) bool { return !lives(plan.Story{Name: name}) })
		f.listed = len(r.stories)
	}
	for _, story := range batch.Stories {
		if i, known := slices.BinarySearch(r.stories, story); !known {
			r.stories = slices.Insert(r.stories, i, story)
		}
	}
	if f.query.Labels {
		f.labels = labelsOf(batch.Described)
	}
}
