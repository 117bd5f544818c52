package grapher

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/wire"
)

// maxLogPause bounds the wait between two manifest logs that both fail.
const maxLogPause = 10 * time.Minute

// Record appends to the manifest. After a failure nobody knows how the log
// ends, so the next record goes into a new one.
func (g *Grapher) Record(r manifest.Record) (manifest.Position, error) {
	g.recording.Lock()
	defer g.recording.Unlock()
	if err := g.logFault.pending(g.env.Now()); err != nil {
		return manifest.Position{}, err
	}
	if g.log.Name == "" { // the fault may have been that the archive went back
		g.checkPlace()
	}
	if err := g.Barred(); err != nil {
		return manifest.Position{}, fmt.Errorf("%w; %w", err, manifest.ErrNotWritten)
	}
	if r.Op == manifest.OpPublish && g.link.Dropped(&wire.Story{Chronicle: *r.Chronicle, Name: *r.Story, Incarnation: r.Incarnation}) {
		g.env.Probe("grapher writes a file of a story destroyed meanwhile")
		return manifest.Position{}, manifest.ErrEnded // after the delete, it would bring the story back for ChronoLog
	}
	if g.log.Name == "" || r.Floor > 0 && g.inherited || g.env.Unlucky("grapher begins another log") {
		g.log, g.inherited = manifest.Log{}, false
		request := &wire.OpenLogRequest{Group: g.settings.Group, Process: g.process, InStores: g.directory == nil}
		opened, err := wire.OpenLog.AskSoon(g.link.Visors, request)
		if err == nil && opened.Cluster != g.cluster {
			err = errors.New("the visor has another catalog than when this grapher started")
		}
		if err != nil {
			return manifest.Position{}, fmt.Errorf("no new manifest log: %w; %w", err, manifest.ErrNotWritten)
		}
		g.log = manifest.Log{Name: opened.Name, Cluster: g.cluster}
	}
	log, wall := g.log, g.env.Wall()
	var err error
	g.log, err = env.Get(g.env, func() (manifest.Log, error) { return g.archive.Append(log, r, wall) })
	if err == nil {
		g.positions[g.log.Name] = g.log.Records
		g.place.grew(g.log)
	}
	g.logFault.note(err, g.env.Now())
	return manifest.Position{Log: g.log.Name, Seq: g.log.Records}, err
}

// Recorded implements curator.Grapher.
func (g *Grapher) Recorded(p manifest.Position) bool { return p.Seq <= g.positions[p.Log] }

// Current implements curator.Grapher.
func (g *Grapher) Current() bool { return g.heardLately() && g.Barred() == nil }

// heardLately shows that the epoch has not ended. No epoch begins until every grapher has
// been silent for longer than this.
func (g *Grapher) heardLately() bool { return g.env.Now().Sub(g.heardAt) < 3*member.Interval }

// logFault paces appends to the manifest while they fail. Each try leaves a log and
// a file behind for good, so the pause is half of what the fault has lasted.
type logFault struct {
	err          error
	since, until env.Instant
}

func (f *logFault) note(err error, now env.Instant) {
	if f.err == nil {
		f.since = now
	}
	f.err, f.until = err, now.Add(min(now.Sub(f.since)/2, maxLogPause))
}

func (f *logFault) pending(now env.Instant) error {
	if f.err == nil || now >= f.until {
		return nil
	}
	return fmt.Errorf("%w; since then %w", f.err, manifest.ErrNotWritten)
}
