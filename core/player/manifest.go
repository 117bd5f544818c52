package player

import (
	"errors"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

func (p *Player) runRefreshes() {
	for {
		p.refresh()
		p.env.Sleep(p.settings.ScanInterval)
	}
}

// enter makes the index that of the catalog's epoch, and returns the positions that cover
// what no seat accounts for: its base log, and what inquiries have found.
func (p *Player) enter(entries *wire.LookupReply) manifest.Positions {
	epoch := entries.Epoch
	if p.index == nil || p.index.Epoch != epoch.GetNumber() {
		p.reading.Lock()
		defer p.reading.Unlock()
		if p.index == nil || p.index.Epoch != epoch.GetNumber() { // or else a refresh has done it meanwhile
			p.load(epoch.GetNumber())
		}
	}
	if epoch.GetNumber() == 0 {
		return entries.Positions
	}
	base := manifest.Positions{manifest.BaseLog(epoch.Number): epoch.BaseRecords}
	base.Raise(entries.Positions)
	return base
}

// listedEnds returns how far the archive said that its logs reach, when this process first
// asked. That stands in for the positions of keepers whose loss has been accepted. To ask
// for each replay would make it wait for NFS to show records that it does not need.
func (p *Player) listedEnds() manifest.Positions {
	if p.logList == nil {
		p.logList, _ = env.Get(p.env, func() (archive.LogList, error) { return archive.ReadLogList(p.archive) }) // the next replay tries again
	}
	return p.logList.Of(p.index.Epoch)
}

// load begins an epoch's index from a checkpoint. The caller holds p.reading.
func (p *Player) load(epoch uint64) {
	x, _ := env.Get(p.env, func() (*manifest.Index, error) { return archive.LoadIndex(p.archive, p.cluster, epoch), nil })
	x.TakeRetired()
	if x.Records() > 0 {
		p.env.Probe("player begins from a checkpoint")
	}
	if p.index == nil || p.index.Epoch != epoch || x.Records() > 0 {
		p.index, p.logs, p.salt = x, map[string]activity{}, p.env.Random()
	}
}

// activity is when a log was last read, and when it last had anything new.
type activity struct{ read, grown env.Instant }

// due reports whether a log is worth reading. Each crash of a grapher leaves one
// behind that never grows again, and after years they are most of them.
func (a activity) due(now env.Instant) bool {
	const alert = 2 * time.Minute
	quiet := now.Sub(a.grown)
	return a.read == 0 || quiet < alert || now.Sub(a.read) >= min(quiet/16, alert)
}

// refresh reads what is new in the logs that are in use. No replay depends on it, since
// each reads on to the positions that it needs. Callers who come while one refresh is
// under way share the next.
func (p *Player) refresh() {
	arrival := p.refreshes
	p.reading.Lock()
	defer p.reading.Unlock()
	if p.refreshes <= arrival {
		p.refreshLogs(false)
	}
}

// refreshAll reads what is new in every log that the manifest can be made to show.
func (p *Player) refreshAll() {
	p.reading.Lock()
	defer p.reading.Unlock()
	p.env.Offload(func() { p.archive.Revalidate(manifest.Path("any")) })
	p.refreshLogs(true)
}

func (p *Player) refreshLogs(all bool) {
	p.refreshes++
	contents, err := env.Get(p.env, p.archive.Contents)
	if p.index == nil {
		p.load(contents.Epoch()) // the catalog has the last word, at the first replay
	}
	logs, now := contents.Of(p.index.Epoch).Logs, p.env.Now()
	logs = slices.DeleteFunc(logs, func(log string) bool { return !all && p.refreshErr == nil && !p.logs[log].due(now) })
	p.refreshErr = errors.Join(err, p.read(logs))
}

// read takes in what is new in the logs. The caller holds p.reading.
func (p *Player) read(logs []string) error {
	err := p.readOn(logs)
	if errors.Is(err, manifest.ErrTrimmed) {
		p.env.Probe("player has fallen behind a trimmed log")
		known := slices.Concat(logs, p.index.Logs())
		slices.Sort(known)
		p.load(p.index.Epoch)
		err = p.readOn(slices.Compact(known))
	}
	return err
}

// readOn reads beside the tasks, and comes back to them only to add what it has to the index.
func (p *Player) readOn(logs []string) (err error) {
	if len(logs) == 0 {
		return nil
	}
	cursors := make([]manifest.Cursor, len(logs))
	for i, log := range logs {
		cursors[i] = p.index.Cursor(log)
	}
	var read []manifest.News
	add := func() {
		for _, news := range read {
			p.index.Add(news)
			p.noteReading(news)
			err = archive.Worse(err, news.Err)
		}
		read = nil
		p.index.TakeRetired() // They are the curator's to remove.
	}
	p.env.Offload(func() {
		for i, log := range logs {
			archive.ReadToEnd(p.archive, p.cluster, log, cursors[i], func(news manifest.News) {
				read = append(read, news)
				if news.More {
					p.env.Resume(add)
				}
			})
		}
	})
	add()
	return err
}

func (p *Player) noteReading(n manifest.News) {
	a := activity{read: p.env.Now(), grown: p.logs[n.Log].grown}
	if len(n.Records) > 0 || a.grown == 0 {
		a.grown = a.read
	}
	p.logs[n.Log] = a
}

// readTo reads the manifest on up to positions that are known to exist, by name
// and past NFS's caches. It fails if they are not to be had in time.
func (p *Player) readTo(positions manifest.Positions) error {
	_, err := patiently(p, func(env.Instant) (struct{}, error) {
		if len(p.index.Behind(positions)) > 0 {
			p.env.Probe("player reads the manifest on to a position")
			p.reading.Lock()
			defer p.reading.Unlock()
			p.env.Offload(func() { p.archive.Revalidate(manifest.Path("any")) })
			_ = p.read(manifest.Contents{Logs: p.index.Behind(positions)}.Of(p.index.Epoch).Logs) // the index keeps each log's error
		}
		if behind := p.index.Behind(positions); len(behind) > 0 {
			return struct{}{}, errs.New(errs.Unavailable, "the manifest cannot be read up to record %d of log %s: %w; if that lasts, run 'tidemark archive verify'",
				positions[behind[0]], behind[0], p.index.Shortfall(behind[0]))
		}
		return struct{}{}, nil
	})
	return err
}
