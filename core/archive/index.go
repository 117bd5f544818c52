package archive

import (
	"errors"
	"io"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
)

// LoadIndex returns the index in the furthest of an epoch's checkpoints that can be
// read, or else an empty one.
func LoadIndex(a Archive, cluster, epoch uint64) *manifest.Index {
	contents, _ := a.Contents() // the logs have it all, and reading them shows a fault that lasts
	for _, c := range contents.Of(epoch).Checkpoints {
		if x, err := ReadCheckpoint(a, c); err == nil && x.Cluster == cluster && x.Epoch == epoch {
			return x
		}
	}
	return manifest.NewIndex(cluster, epoch)
}

// ReadCheckpoint returns the index in a checkpoint.
func ReadCheckpoint(a Archive, c manifest.Checkpoint) (x *manifest.Index, err error) {
	err = Stream(a, c.Path(), func(r *io.SectionReader) error {
		x, err = manifest.ReadCheckpoint(r)
		return err
	})
	return x, err
}

// CatchUp adds what is new in the logs to an index that nobody else is using. It
// reads all that it can, and returns the manifest's contents and the first fault,
// or else that a log has been trimmed.
func CatchUp(a Archive, x *manifest.Index) (manifest.Contents, error) {
	contents, err := a.Contents()
	for _, log := range contents.Of(x.Epoch).Logs {
		news := manifest.News{More: true}
		for news.More {
			news = a.ReadLog(x.Cluster, log, x.Cursor(log))
			x.Add(news)
		}
		if err == nil || errors.Is(news.Err, manifest.ErrTrimmed) {
			err = news.Err
		}
	}
	return contents, err
}
