// Package curator looks after the archive over the years. It merges small files
// into large ones, raises floors as retentions say, removes the files that either
// has made needless, and writes checkpoints and the inventory.
//
// Every grapher has a curator, and the visor picks one to work. That only saves
// effort: any number may work at once, since a file is removed only for an expiry
// that is in the catalog, or for a durable record of a file that has its events.
//
// This package is implementation and may change.
package curator

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Grapher is the role that a curator is part of.
type Grapher interface {
	// Draft blocks while write stores an object under a name that is new.
	Draft(write func(archive.FileName) error) error
	// Record blocks while it appends to the manifest. It refuses the file of a destroyed story.
	Record(manifest.Record) (manifest.Position, error)
	// Recorded reports whether the grapher has made a record durable.
	Recorded(manifest.Position) bool
	// Current reports whether the epoch is known not to have ended. If it has, a
	// rebuild may have listed any file that is there, and none may be removed.
	Current() bool
	// Barred returns why the archive must not be changed now, or nil.
	Barred() error
	// AwaitLull blocks, for a while at most, while new events wait to be written.
	AwaitLull()
}

// Curator is one grapher's.
type Curator struct {
	env      env.Env
	settings settings.Grapher
	archive  archive.Archive
	visors   *rpc.Visors
	caller   *rpc.Caller
	grapher  Grapher
	self     *wire.Log

	changed  env.Cond
	prompted bool
	stopped  bool
	working  bool
	merging  bool // The round is done with the inventory.
	aside    bool // Another task is writing the inventory meanwhile.
	jobs     []*job

	inventory *wire.Inventory
	kept      *uint64 // the count of changes in the archive's copy, if this process wrote it
	*survey           // nil while another grapher is the curator

	// Rounds are counted as they begin, and as they are done with the inventory.
	begun, inventoried uint64

	problem         error
	merged, removed uint64
}

// survey is what the curator knows of the archive. Its task alone touches that, so
// it can be handed to Offload.
type survey struct {
	index        *manifest.Index
	aged         manifest.Positions // what had been read a round ago
	checkpointed uint64             // the records that the newest checkpoint covers
	listed       bool               // the archive's list has every log that was there at first
	leftovers    leftovers
	inOrder      map[uint64]outlook // by incarnation: the one in which there was nothing to merge
	unreadable   map[string]*fault  // by path
	turn         int                // the story that the next round begins with
	censusTerm   uint64             // of the last planner that was asked about every live file
}

// Start sets a curator to work for the grapher that was given the log.
func Start(e env.Env, s settings.Grapher, a archive.Archive, visors *rpc.Visors, g Grapher, self *wire.Log) *Curator {
	c := &Curator{env: e, settings: s, archive: a, visors: visors, caller: rpc.NewCaller(e), grapher: g, self: self, changed: e.NewCond()}
	e.Go("curator", c.run)
	return c
}

// Prompt begins the next round now. It does not block.
func (c *Curator) Prompt() {
	c.prompted = true
	c.changed.Broadcast()
}

// AwaitInventory begins the next round now, and waits up to the deadline until that has brought the inventory up to date.
// A merge may take minutes, so beside one it writes the inventory itself.
func (c *Curator) AwaitInventory(deadline env.Instant) {
	round := c.begun + 1
	c.Prompt()
	env.Await(c.changed, deadline, func() bool { return c.inventoried >= round || c.merging && !c.aside })
	if c.inventoried < round && c.merging && !c.aside {
		c.env.Probe("curator writes the inventory beside a merge")
		c.aside = true
		_ = c.keepInventoryAside() // or else the next round does
		c.aside = false
		c.changed.Broadcast()
	}
}

// Stop waits, up to the deadline, for the step under way, and brings the inventory
// up to date. It reports whether the curator is at rest.
func (c *Curator) Stop(deadline env.Instant) bool {
	c.stopped = true
	if !env.Await(c.changed, deadline, func() bool { return !c.working && !c.aside }) {
		return false
	}
	if c.inventory == nil { // then it has had no round, and only what has changed since the start is worth the wait
		c.inventory, c.kept = &wire.Inventory{Changes: c.self.Changes}, &c.self.Changes
	}
	if _, err := c.readInventory(); err == nil {
		_ = c.keepInventory() // or else the next grapher does
	}
	return true
}

// Report adds the curator's part to its grapher's status. It does not block.
func (c *Curator) Report(status *wire.Status) {
	status.CompactedFiles, status.RemovedFiles = c.merged, c.removed
	if c.problem != nil {
		status.Problem = wire.Text(c.problem.Error())
	}
}

func (c *Curator) run() {
	for {
		env.Await(c.changed, c.env.Now().Add(c.pause()), func() bool { return c.prompted })
		for c.aside { // or an older inventory could be written last
			c.changed.Wait()
		}
		if c.stopped {
			return
		}
		c.prompted, c.working, c.begun = false, true, c.begun+1
		problem := c.round()
		if problem != nil && c.problem == nil {
			c.env.Log().Warn("the archive is not being looked after in full", "cause", problem)
		}
		c.problem, c.working, c.merging, c.inventoried = problem, false, false, c.begun
		c.changed.Broadcast()
	}
}

// pause is the time between two rounds. It is short while the archive's inventory is behind,
// since a rebuild would go by that.
func (c *Curator) pause() time.Duration {
	const inventoryRetry = 5 * time.Second
	if c.survey != nil && (c.kept == nil || *c.kept != c.inventory.Changes) {
		return min(c.settings.CompactInterval, inventoryRetry)
	}
	return c.settings.CompactInterval
}

// round does what has fallen due. A step that fails does not hold up the others.
func (c *Curator) round() error {
	jobs := c.openJobs()
	listing, err := c.readInventory()
	if err != nil || c.grapher.Barred() != nil {
		return nil // the grapher reports either, if it lasts
	}
	if listing.Curator != c.self.Process && len(jobs) == 0 {
		c.survey = nil
		return nil
	}
	failures := c.catchUp(len(jobs) > 0)
	failures = errors.Join(failures, c.expire(c.present(listing, len(jobs) > 0), len(jobs) > 0), c.checkExpiry(listing))
	// A rebuild must know of a floor before it misses the files below it.
	failures = errors.Join(failures, c.keepInventory())
	c.inventoried, c.merging = c.begun, true
	c.changed.Broadcast()
	c.takeCensus()
	finished, err := c.compact(jobs)
	failures = errors.Join(failures, err, c.removeLeftovers(jobs), c.checkpoint())
	c.aged = c.index.Seen()
	if finished {
		c.finish(jobs, failures)
	} else {
		c.prompted = true
	}
	return failures
}

// catchUp reads what is new in the manifest.
func (c *Curator) catchUp(urgently bool) error {
	s, epoch := c.survey, c.inventory.Epoch.GetNumber()
	err := env.Do(c.env, func() error {
		if urgently {
			c.archive.Revalidate(manifest.Path("any"))
		}
		if s == nil || s.index.Epoch != epoch {
			s = &survey{index: archive.LoadIndex(c.archive, c.self.Cluster, epoch), unreadable: map[string]*fault{}}
			s.checkpointed = s.index.Records()
		}
		_, err := archive.CatchUp(c.archive, s.index)
		if d, inDirectory := archive.DirectoryOf(c.archive); inDirectory && err == nil && !s.listed {
			err = d.CompleteLogList(s.index.Whole())
			s.listed = err == nil
		}
		return err
	})
	if errors.Is(err, manifest.ErrTrimmed) && s == c.survey { // another curator has been at work
		c.survey = nil
		return c.catchUp(urgently)
	}
	if c.survey == nil && s.checkpointed > 0 {
		c.env.Probe("curator begins from a checkpoint")
	}
	c.survey = s
	s.leftovers.add(s.index.TakeRetired(), c.env.Now())
	if err != nil {
		return fmt.Errorf("cannot read the manifest: %w", err)
	}
	return nil
}

// record appends to the manifest, and takes the record in without waiting to read it back.
func (c *Curator) record(r manifest.Record) error {
	at, err := c.grapher.Record(r)
	if err == nil {
		r.Seq = at.Seq
		c.index.Note(at.Log, r)
		c.leftovers.add(c.index.TakeRetired(), c.env.Now())
	}
	return err
}
