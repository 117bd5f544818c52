package curator

import (
	"fmt"
	"io"
	"path"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/manifest"
)

// checkpoint writes one when reading the records since the last would take about as
// long as reading that does. It keeps the one before, for a reader who has just chosen it.
func (c *Curator) checkpoint() error {
	x, retired, older := c.index, c.leftovers.retired(), c.checkpoints
	if c.stopped || x.Records()-c.checkpointed < uint64(max(c.settings.CheckpointRecords, x.Live()/32)) {
		return nil
	}
	err := c.grapher.Draft(func(draft archive.FileName) error {
		name := manifest.Checkpoint{Epoch: x.Epoch, Records: x.Records(), Process: draft.Process, Sequence: draft.Sequence}
		if err := c.archive.MakeDirs(manifest.Dir); err != nil {
			return err
		}
		if err := c.archive.Put(name.Path(), draft, func(w io.Writer) error { return x.WriteCheckpoint(w, retired) }); err != nil {
			return err
		}
		var stale []string
		for _, each := range older[min(len(older), 1):] {
			stale = append(stale, path.Base(each.Path()))
		}
		return c.archive.Remove(manifest.Dir, stale...)
	})
	if err != nil {
		return fmt.Errorf("cannot write a checkpoint: %w", err)
	}
	c.checkpointed = x.Records()
	return nil
}
