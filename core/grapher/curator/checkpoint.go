package curator

import (
	"fmt"
	"io"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
)

// checkpoint writes one when reading the records since the last would take about as
// long as reading that does.
func (c *Curator) checkpoint() error {
	x, retired := c.index, c.leftovers.retired()
	if c.stopped || x.Records()-c.checkpointed < uint64(max(c.settings.CheckpointRecords, x.Live()/32)) {
		return nil
	}
	pageFiles := c.env.Knob("files in a checkpoint's page", manifest.PageFiles, 1)
	err := c.grapher.Draft(func(draft archive.FileName) error {
		name := manifest.Checkpoint{Epoch: x.Epoch, Records: x.Records(), Process: draft.Process, Sequence: draft.Sequence}
		return c.archive.KeepCheckpoint(name, x.Whole(), draft, func(w io.Writer) error { return x.WriteCheckpoint(w, retired, pageFiles) })
	})
	if err != nil {
		return fmt.Errorf("cannot write a checkpoint: %w", err)
	}
	c.checkpointed = x.Records()
	return nil
}
