package curator

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// job is an operator's request to merge all that can be. It lasts as long as it is asked after.
type job struct {
	*wire.CompactReply
	request *wire.CompactRequest
	askedAt env.Instant
}

func (j *job) covers(life manifest.Life) bool {
	return j.request.Scope.Includes(&wire.Story{Chronicle: life.Chronicle, Name: life.Story})
}

const maxJobs = 16

// Compact answers the method of that name. It waits a while for the job to end.
func (c *Curator) Compact(request *wire.CompactRequest) (*wire.CompactReply, error) {
	c.openJobs()
	i := slices.IndexFunc(c.jobs, func(j *job) bool { return j.request.Nonce == request.Nonce })
	if i < 0 {
		if len(c.jobs) >= maxJobs || c.stopped {
			return nil, errs.New(errs.Busy, "the grapher is stopping, or has been asked for %d compactions just now", maxJobs)
		}
		i, c.jobs = len(c.jobs), append(c.jobs, &job{CompactReply: &wire.CompactReply{}, request: request})
	}
	j := c.jobs[i]
	j.askedAt = c.env.Now()
	if !j.Done && !c.working {
		c.Prompt()
	}
	env.Await(c.changed, c.env.Now().Add(rpc.LongPoll), func() bool { return j.Done })
	if j.Done {
		c.jobs = slices.DeleteFunc(c.jobs, func(other *job) bool { return other == j }) // if this answer is lost, it is done again
	}
	return proto.CloneOf(j.CompactReply), nil
}

func (c *Curator) openJobs() []*job {
	c.jobs = slices.DeleteFunc(c.jobs, func(j *job) bool { return c.env.Now().Sub(j.askedAt) > rpc.LeaseTime })
	return slices.DeleteFunc(slices.Clone(c.jobs), func(j *job) bool { return j.Done })
}

func (c *Curator) finish(jobs []*job, failure error) {
	const maxTroubles = 100
	for _, j := range jobs {
		j.Done = true
		if failure != nil {
			j.Troubles = append(j.Troubles, wire.Text(failure.Error()))
		}
		for f := range ordered.Values(c.unreadable) {
			if j.covers(f.life) && len(j.Troubles) < maxTroubles {
				j.Troubles = append(j.Troubles, wire.Text("cannot read "+f.err.Error()))
			}
		}
		for _, l := range c.leftovers {
			if j.covers(l.Life) && !l.removed {
				j.Waiting++
			}
		}
	}
}
