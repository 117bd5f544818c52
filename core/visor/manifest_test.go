package visor

import (
	"fmt"
	"testing"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

func TestEveryLogIsTrimmedHoweverManyThereAre(t *testing.T) {
	const logs, step = 12, 14
	play(t, 1, func(r *rig) {
		for round := range uint64(3) {
			covers := manifest.Positions{}
			for group := range uint32(logs) {
				log := manifest.LogName(0, group, 0)
				for after := round * step; after < (round+1)*step; after += 2 {
					must(call(r, wire.AppendRecords, &wire.AppendRecordsRequest{Cluster: r.cluster, Log: log, After: after, Lines: [][]byte{{'a'}, {'b'}}}))
				}
				covers[log] = (round + 1) * step
			}
			must(call(r, wire.AddCheckpoint, &wire.CheckpointEntry{Name: fmt.Sprint(round), Covers: covers}))
			if left := must(r.catalog.Direct().List(recordPrefix, "", usualSizes.listPage)); len(left) != logs*step {
				t.Errorf("after checkpoint %d the catalog has %d records, and needs %d", round, len(left), logs*step)
			}
		}
	})
}
