package stores

import (
	"fmt"
	"io"
	"path"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Contents implements archive.Archive.
func (a *Archive) Contents() (manifest.Contents, error) {
	return resumed(a, func() (manifest.Contents, error) {
		reply, err := wire.ListManifest.AskSoon(a.visors, &wire.Empty{})
		contents := manifest.ContentsOf(reply.GetCheckpoints())
		a.heads = map[string]uint64{}
		for _, head := range reply.GetLogs() {
			contents.Logs, a.heads[head.Name] = append(contents.Logs, head.Name), head.Records
		}
		return contents, err
	})
}

// Revalidate forgets how long the logs were.
func (a *Archive) Revalidate(string) { a.env.Resume(func() { a.heads = nil }) }

// ReadLog does not ask for a log that had nothing new when it was listed.
func (a *Archive) ReadLog(cluster uint64, log string, from manifest.Cursor) manifest.News {
	var lines []byte
	reply, err := resumed(a, func() (*wire.ReadRecordsReply, error) {
		if records, listed := a.heads[log]; listed && records <= from.Records {
			return nil, nil
		}
		reply, body, err := wire.ReadRecords.AskForBody(a.visors, &wire.ReadRecordsRequest{Log: log, After: from.Records})
		lines = body
		return reply, err
	})
	switch {
	case err != nil:
		return manifest.News{Log: log, Cursor: from, Err: err}
	case reply.GetHead().GetTrimmed() > from.Records:
		return manifest.News{Log: log, Cursor: from, Err: fmt.Errorf("log %s: %w", log, manifest.ErrTrimmed)}
	}
	news := manifest.ReadLines(cluster, log, from, lines)
	news.More = reply.GetMore() && news.Err == nil
	return news
}

// Append goes on trying for a while, since the same record twice is the same record.
func (a *Archive) Append(log manifest.Log, r manifest.Record, now int64) (manifest.Log, error) {
	lines, next, err := log.Next(r, now)
	if err != nil {
		return manifest.Log{}, err
	}
	request := &wire.AppendRecordsRequest{Cluster: log.Cluster, Log: log.Name, After: log.Records, Lines: lines}
	_, err = resumed(a, func() (*wire.Empty, error) {
		return rpc.Retry(a.env, a.env.Now().Add(3*rpc.CallTimeout), func() (*wire.Empty, error) { return wire.AppendRecords.AskSoon(a.visors, request) })
	})
	if err != nil {
		return manifest.Log{}, err
	}
	return next, nil
}

// KeepCheckpoint stores it as an object, and then has the catalog trim the logs and
// discard the checkpoints that it no longer needs.
func (a *Archive) KeepCheckpoint(c manifest.Checkpoint, covers manifest.Positions, draft archive.FileName, write func(io.Writer) error) error {
	if err := a.Put(c.Path(), draft, write); err != nil {
		return err
	}
	entry := &wire.CheckpointEntry{Name: path.Base(c.Path()), Covers: covers}
	_, err := resumed(a, func() (*wire.Empty, error) {
		return rpc.Retry(a.env, a.env.Now().Add(3*rpc.CallTimeout), func() (*wire.Empty, error) { return wire.AddCheckpoint.AskSoon(a.visors, entry) })
	})
	if err != nil { // it must stay all the same: the request may yet land
		return errs.New(errs.CodeOf(err), "the catalog has not taken it: %w", err)
	}
	return nil
}
