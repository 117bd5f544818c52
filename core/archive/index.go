package archive

import (
	"errors"
	"io"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
)

// LoadIndex returns the index in the furthest of an epoch's checkpoints that can be
// read, or else an empty one.
func LoadIndex(a Manifest, cluster, epoch uint64) *manifest.Index {
	contents, _ := a.Contents() // the logs have it all, and reading them shows a fault that lasts
	for _, c := range contents.Of(epoch).Checkpoints {
		if x, err := ReadCheckpoint(a, c); err == nil && x.Cluster == cluster && x.Epoch == epoch {
			return x
		}
	}
	return manifest.NewIndex(cluster, epoch)
}

// ReadCheckpoint returns the index in a checkpoint.
func ReadCheckpoint(a Manifest, c manifest.Checkpoint) (x *manifest.Index, err error) {
	err = Stream(a, c.Path(), func(r *io.SectionReader) error {
		x, err = manifest.ReadCheckpoint(r)
		return err
	})
	return x, err
}

// ReadToEnd gives take all of a log from a cursor on, a stretch at a time. It returns the last stretch, which has any fault.
func ReadToEnd(a Manifest, cluster uint64, log string, from manifest.Cursor, take func(manifest.News)) manifest.News {
	for {
		news := a.ReadLog(cluster, log, from)
		take(news)
		if !news.More {
			return news
		}
		from = news.Cursor
	}
}

// Worse returns the first of two logs' faults, unless the second is that a log has been trimmed.
func Worse(first, second error) error {
	if first == nil || errors.Is(second, manifest.ErrTrimmed) {
		return second
	}
	return first
}

// CatchUp adds what is new in the logs to an index that nobody else is using. It
// reads all that it can, and returns the manifest's contents and the first fault,
// or else that a log has been trimmed.
func CatchUp(a Manifest, x *manifest.Index) (manifest.Contents, error) {
	contents, err := a.Contents()
	for _, log := range contents.Of(x.Epoch).Logs {
		err = Worse(err, ReadToEnd(a, x.Cluster, log, x.Cursor(log), x.Add).Err)
	}
	return contents, err
}
