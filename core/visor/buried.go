package visor

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// buriedPrefix has a Buried under each process and block, for ever.
const buriedPrefix = "buried/"

func (v plannersCatalog) Buried() ([]*wire.Buried, error) {
	return listAll[wire.Buried](v.Visor, buriedPrefix)
}

// Bury keeps nothing during a founding. A restore brings files under their old names, and
// one that it has failed to write it will write again.
func (v plannersCatalog) Bury(blocks []*wire.Buried) (kept []*wire.Buried, _ error) {
	for some := range slices.Chunk(blocks, env.MaxWrites/2) {
		merged, err := change(v.Visor, func(t *txn) (merged []*wire.Buried, _ error) {
			if checkNoFounding(t) != nil {
				return nil, nil
			}
			for _, b := range some {
				key := numberKey(numberKey(buriedPrefix, b.Process)+"/", b.Block)
				known := cmp.Or(get[wire.Buried](t, key), &wire.Buried{Process: b.Process, Block: b.Block})
				known.Merge(b)
				t.put(key, known, 0)
				merged = append(merged, known)
			}
			return merged, nil
		})
		if err != nil {
			return kept, err
		}
		kept = append(kept, merged...)
	}
	return kept, nil
}
