package grapher

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Ask implements member.Role.
func (g *Grapher) Ask(request *wire.HeartbeatRequest) {
	g.askedAt = g.env.Now()
	request.DropsSwept, request.Member.Ailing = g.swept(), g.overdue() != nil || g.place.trouble != nil
	request.Reach = g.place.own
}

// Hear implements member.Role.
func (g *Grapher) Hear(_ *wire.HeartbeatRequest, reply *wire.HeartbeatReply) {
	g.heardAt, g.layout = g.askedAt, reply.Layout
	if len(reply.Drops) == 0 {
		return
	}
	g.drops = append(g.drops, reply.Drops...)
	for _, drop := range reply.Drops {
		if drop.Number > g.lastDrop {
			g.lastDrop, g.unswept = drop.Number, append(g.unswept, drop)
		}
	}
	for s := range ordered.Values(g.stories) {
		if g.link.Dropped(s.id) {
			s.dropped = true
			g.closeAll(s) // the writers discard them
			delete(g.stories, s.id.Incarnation)
			for _, f := range s.feeds {
				delete(f.stories, s.id.Incarnation)
			}
		}
	}
	maps.DeleteFunc(g.hasDirs, func(_ uint64, id *wire.Story) bool { return g.link.Dropped(id) })
	g.changed.Broadcast()
}

// swept returns the number of the drop up to which all files are gone.
func (g *Grapher) swept() uint64 {
	if len(g.unswept) > 0 {
		return g.unswept[0].Number - 1
	}
	return g.lastDrop
}

// runSweeper deletes the files of destroyed stories. One that cannot be deleted
// is tried again for ever, and does not hold up the others.
func (g *Grapher) runSweeper() {
	var backoff rpc.Backoff
	for {
		for len(g.unswept) == 0 {
			g.changed.Wait()
		}
		for g.Barred() != nil {
			g.env.Sleep(member.Interval)
		}
		var failure error
		for _, drop := range slices.Clone(g.unswept) {
			env.Dawdle(g.env, "grapher is slow to delete files", 3*time.Second)
			if err := g.sweep(drop); err != nil {
				g.env.Probe("grapher fails to delete files")
				failure = fmt.Errorf("cannot delete the files of %s: %w", drop.Scope.Label(), err)
				continue
			}
			g.unswept = slices.DeleteFunc(g.unswept, func(other *wire.Drop) bool { return other == drop })
			g.changed.Broadcast()
		}
		if failure != nil && g.sweepFailure == nil {
			g.env.Log().Error("a destroy is unfinished", "cause", failure)
		}
		g.sweepFailure = failure
		if failure != nil {
			g.env.Sleep(backoff.Next(g.env))
		}
	}
}

func (g *Grapher) sweep(drop *wire.Drop) error {
	for slices.ContainsFunc(g.writing, func(b *bucket) bool { return b.story.dropped && drop.Scope.Includes(b.story.id) }) {
		g.env.Probe("grapher lets a write finish before it deletes")
		g.changed.Wait()
	}
	g.keepMark() // which then knows why the files are gone
	if err := g.purge(drop); err != nil {
		return err
	}
	scope := drop.Scope
	_, err := g.Record(manifest.Record{
		Op: manifest.OpDelete, Chronicle: &scope.Chronicle, Story: scope.Story, WholeChronicle: scope.Story == nil,
		WriterStart: g.process, UpToIncarnation: drop.UpToIncarnation,
	})
	return err
}

func (g *Grapher) purge(drop *wire.Drop) error {
	if err := g.Barred(); err != nil {
		return err
	}
	return env.Do(g.env, func() error {
		return g.archive.Purge(drop.Scope.Chronicle, drop.Scope.Story, drop.UpToIncarnation)
	})
}

func (g *Grapher) sync(*wire.Empty) (*wire.Empty, error) {
	err := g.link.Beat()
	deadline := g.env.Now().Add(rpc.LongPoll)
	g.keepMark()
	g.curator.AwaitInventory(deadline) // a retention may have changed, which must outlive the catalog's last changes
	env.Await(g.changed, deadline, func() bool { return len(g.unswept) == 0 })
	return &wire.Empty{}, err
}

func (g *Grapher) checkDestroy(scope *wire.Scope) (*wire.Empty, error) {
	if g.directory == nil {
		return &wire.Empty{}, nil
	}
	err := env.Do(g.env, func() error { return g.directory.CheckPurge(scope.Chronicle, scope.Story) })
	if errors.Is(err, env.ErrSymlink) {
		return nil, errs.New(errs.InvalidArgument, "%s was not destroyed: %w; put the directory itself there, or remove the link", scope.Label(), err)
	}
	return &wire.Empty{}, nil // other faults may pass, and the sweep outlasts them
}
