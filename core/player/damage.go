package player

import (
	"errors"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// damage is the player's part in the catalog's list of files that cannot be read.
type damage struct {
	changed    env.Cond
	unreported []*wire.DamagedFile

	rechecking bool
	restUntil  env.Instant     // no recheck begins before this
	cleared    map[string]bool // by path, until a visor has been told
}

// noteDamage sees to it that the catalog hears of a file that the replay must do without.
func (r *replay) noteDamage(f *scan.File, cause error) {
	d := &r.damage
	delete(d.cleared, f.Path)
	if len(d.unreported) >= wire.MaxDamagedFiles || slices.ContainsFunc(d.unreported, func(other *wire.DamagedFile) bool { return other.Path == f.Path }) {
		return
	}
	found := f.Damaged(lifeOf(r.entries.Entries[f.Story].Story), cause)
	found.Player = r.self.Id
	d.unreported = append(d.unreported, found)
	if len(d.unreported) == 1 {
		r.env.Go("report damage", r.reportDamage)
	}
}

func (p *Player) reportDamage() {
	for d := &p.damage; len(d.unreported) > 0; d.changed.Broadcast() {
		files := slices.Clone(d.unreported)
		if _, err := wire.ReportDamage.AskSoon(p.link.Visors, &wire.DamagedFiles{Files: files}); errs.Transient(err) {
			p.env.Sleep(rpc.LongPoll)
		} else {
			d.unreported = d.unreported[len(files):]
		}
	}
}

// awaitReports comes before a replay's last page. Its reader may ask for the cluster's status
// next, or end the very process that the player is part of.
func (r *replay) awaitReports() {
	if r.outcome.State == wire.State_PARTIAL {
		env.Await(r.damage.changed, r.env.Now().Add(rpc.LongPoll), func() bool { return len(r.damage.unreported) == 0 })
	}
}

// recheck answers the method of that name. What it finds out too late goes into the next answer.
func (p *Player) recheck(request *wire.DamagedFiles) (*wire.RecheckReply, error) {
	d := &p.damage
	if !d.rechecking && p.env.Now() >= d.restUntil {
		d.rechecking = true
		p.env.Go("recheck", func() { p.recheckAll(request.Files) })
	}
	env.Await(d.changed, p.env.Now().Add(wire.RecheckTime), func() bool { return !d.rechecking })
	reply := &wire.RecheckReply{}
	for _, f := range request.Files {
		if d.cleared[f.Path] {
			delete(d.cleared, f.Path)
			reply.Cleared = append(reply.Cleared, f.Path)
		}
	}
	return reply, nil
}

// recheckAll rests afterwards, so that a monitor that keeps asking takes little of the disk's time.
func (p *Player) recheckAll(files []*wire.DamagedFile) {
	const restFactor, longestRest = 4, time.Minute
	d, began := &p.damage, p.env.Now()
	p.refreshAll()
	for _, f := range files {
		if p.isCleared(f) {
			p.env.Probe("player finds that a file is damaged no longer")
			d.cleared[f.Path] = true
		}
	}
	now := p.env.Now()
	d.rechecking, d.restUntil = false, now.Add(min(restFactor*now.Sub(began), longestRest))
	d.changed.Broadcast()
}

// isCleared reports whether a file is known to be sound, or to be needed by no replay.
func (p *Player) isCleared(damaged *wire.DamagedFile) bool {
	story := damaged.Story
	found, err := wire.Lookup.AskSoon(p.link.Visors, &wire.LookupRequest{Chronicle: story.GetChronicle(), Stories: []string{story.GetName()}})
	if err != nil {
		return errors.Is(err, errs.NotExist)
	}
	entry := found.Entries[0]
	if entry.Story.Incarnation != story.Incarnation {
		return true
	}
	if p.readTo(p.enter(found)) != nil {
		return false
	}
	// That the index lacks the file means nothing until it has read the file's record. But if a
	// sound log ends before that, a power cut has taken a record that was never synced.
	if p.readTo(manifest.Positions{damaged.Log: damaged.Seq}) != nil {
		return p.refreshErr == nil
	}
	files := p.index.Files(lifeOf(story), event.Span{Start: damaged.Start, End: damaged.Start + 1})
	i := slices.IndexFunc(files, func(f manifest.File) bool { return f.Path == damaged.Path })
	if i < 0 || files[i].Span.End <= entry.Floor {
		return true
	}
	return env.Do(p.env, func() error { return p.readThrough(files[i], entry.Floor) }) == nil
}

// readThrough reads a file's events from a time on. It belongs inside Offload.
func (p *Player) readThrough(f manifest.File, from uint64) error {
	p.archive.Revalidate(f.Path)
	reader := table.NewReader(p.archive, f, event.Span{Start: from, End: event.Always.End}, scan.MaxFileBuffer)
	for {
		if records, err := reader.Next(); len(records) == 0 {
			return err
		}
	}
}
