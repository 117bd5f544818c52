package player

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

func (p *Player) runScans() {
	for {
		p.scan()
		p.env.Sleep(p.settings.ScanInterval)
	}
}

// scan reads what is new in every log that the manifest's directory shows.
// Callers who come while one scan is under way share the next.
func (p *Player) scan() {
	arrival := p.scans
	p.reading.Lock()
	defer p.reading.Unlock()
	if p.scans > arrival {
		return
	}
	p.scans++
	logs, err := env.Get(p.env, func() ([]string, error) { return manifest.Logs(p.disk) })
	p.scanErr = errors.Join(err, p.read(logs))
}

// read takes in what is new in the logs. The caller holds p.reading.
func (p *Player) read(logs []string) (err error) {
	news := make([]manifest.News, len(logs))
	for i, log := range logs {
		news[i].Cursor = p.index.Cursor(log)
	}
	p.env.Offload(func() {
		for i, log := range logs {
			news[i] = manifest.Read(p.disk, p.cluster, log, news[i].Cursor)
		}
	})
	for _, n := range news {
		p.index.Add(n)
		err = cmp.Or(err, n.Err)
	}
	return err
}

// readTo reads the manifest on up to positions that are known to exist, by name
// and past NFS's caches. It fails if they are not to be had in time.
func (p *Player) readTo(positions manifest.Positions) error {
	_, err := patiently(p, func(env.Instant) (struct{}, error) {
		if len(p.index.Behind(positions)) > 0 {
			p.env.Probe("player reads the manifest on to a position")
			p.reading.Lock()
			defer p.reading.Unlock()
			p.env.Offload(func() { archive.Revalidate(p.disk, manifest.Path("any")) })
			_ = p.read(p.index.Behind(positions)) // the index keeps each log's error
		}
		if behind := p.index.Behind(positions); len(behind) > 0 {
			return struct{}{}, errs.New(errs.Unavailable, "the manifest cannot be read up to record %d of log %s: %w",
				positions[behind[0]], behind[0], p.index.Shortfall(behind[0]))
		}
		return struct{}{}, nil
	})
	return err
}

// filesPage is how many files one answer lists.
const filesPage = 8192

func (p *Player) files(request *wire.FilesRequest) (*wire.FilesReply, error) {
	entries, err := wire.Lookup.AskSoon(p.link.Visors, &wire.LookupRequest{Chronicle: request.Chronicle, Stories: []string{request.Story}})
	if err != nil {
		return nil, err
	}
	if p.scan(); p.scanErr != nil {
		return nil, errs.New(errs.Unknown, "cannot read the manifest: %w", p.scanErr)
	}
	files := p.index.Files(request.Chronicle, request.Story, entries.Incarnations()[0], event.Always, p.index.Seen())
	files = slices.DeleteFunc(files, func(f manifest.File) bool { return f.Path <= request.After })
	slices.SortFunc(files, func(a, b manifest.File) int { return cmp.Compare(a.Path, b.Path) })
	reply := &wire.FilesReply{Root: wire.Text(p.root), More: len(files) > filesPage}
	for _, f := range files[:min(len(files), filesPage)] {
		reply.Files = append(reply.Files, &wire.FilesReply_File{
			Path: f.Path, Start: f.Span.Start, End: f.Span.End, Events: f.Events, Bytes: f.Bytes,
		})
	}
	return reply, nil
}
