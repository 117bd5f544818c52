package planner

import (
	"path"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A disk that is put back to a snapshot brings back objects whose tombstones were cleared long
// ago. So a tombstone leaves a trace for ever: the process and sequence number in each name,
// which no other object has. Nearly all files are merged in the end, so those make long runs.

// blockID says which wire.Buried covers an object.
type blockID struct{ process, block uint64 }

// traceOf returns false for an object whose name has no such numbers.
func traceOf(object string) (_ blockID, sequence uint64, ok bool) {
	dir, base := path.Split(object)
	name, ok := archive.ParseFileName(base)
	if dir == manifest.Dir+"/" {
		for _, c := range manifest.ContentsOf([]string{base}).Checkpoints {
			name.Process, name.Sequence, ok = c.Process, c.Sequence, true
		}
	}
	return blockID{name.Process, name.Sequence / wire.BuriedBlock}, name.Sequence, ok && name.Process != 0
}

func (g *graves) hasTrace(object string) bool {
	if len(g.traces) == 0 {
		return false
	}
	id, sequence, ok := traceOf(object)
	return ok && g.traces[id].Has(sequence)
}

func (g *graves) takeTraces(blocks []*wire.Buried) {
	for _, b := range blocks {
		g.traces[blockID{b.Process, b.Block}] = b
	}
}

// leaveTraces has the catalog keep those of the graves, which comes before they are cleared.
func (p *Planner) leaveTraces(cleared []grave) error {
	var blocks []*wire.Buried
	byID := map[blockID]*wire.Buried{}
	for _, t := range cleared {
		for _, base := range t.Names {
			id, sequence, ok := traceOf(t.Dir + "/" + base)
			if !ok {
				continue
			}
			if byID[id] == nil {
				byID[id] = &wire.Buried{Process: id.process, Block: id.block}
				blocks = append(blocks, byID[id])
			}
			byID[id].Add(sequence)
		}
	}
	kept, err := p.catalog.Bury(blocks)
	p.graves.takeTraces(kept)
	return err
}
