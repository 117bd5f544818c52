package visor

import (
	"maps"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// progress is how far the WALs and the archive have got, by what heartbeats have said. The
// catalog gets it in one change a second, however many members there are.
type progress struct {
	wals, storedWALs map[uint64]*wire.WALMark // by keeper
	reach            *wire.Reach
	reachIsNews      bool
	inquiry          uint64 // the latest
	changed          env.Cond
}

func (p *progress) note(request *wire.HeartbeatRequest, inquiry uint64) {
	if inquiry != p.inquiry { // the catalog may have lost what was stored
		clear(p.storedWALs)
		p.reach, p.inquiry = nil, inquiry
	}
	id := request.Member.Id
	if request.Wal != nil && !p.storedWALs[id].Includes(request.Wal) && !p.wals[id].Includes(request.Wal) {
		p.wals[id] = request.Wal
		p.changed.Broadcast()
	}
	if request.Reach == nil {
		return
	}
	if p.reach == nil || p.reach.Epoch != request.Reach.Epoch {
		p.reach = &wire.Reach{Epoch: request.Reach.Epoch}
	}
	if p.reach.Extend(request.Reach) {
		p.reachIsNews = true
		p.changed.Broadcast()
	}
}

func (v *Visor) runProgress() {
	for p := &v.progress; ; v.env.Sleep(member.Interval) {
		for len(p.wals) == 0 && !p.reachIsNews {
			p.changed.Wait()
		}
		for range len(p.wals)/progressRoom + 1 {
			v.storeProgress()
		}
	}
}

// progressRoom is how many WALs one change takes.
const progressRoom = env.MaxWrites - 1

// storeProgress leaves what it cannot store for the next time.
func (v *Visor) storeProgress() {
	p := &v.progress
	keepers := ordered.Keys(p.wals)
	keepers = keepers[:min(len(keepers), progressRoom)]
	wals, reach := maps.Clone(p.wals), &wire.Reach{Epoch: p.reach.GetEpoch()}
	reach.Extend(p.reach)
	p.reachIsNews = false
	err := v.update(func(t *txn) error {
		for _, id := range keepers {
			raiseWALMark(t, id, wals[id])
		}
		known := reachOf(t)
		t.changed = known.Epoch == reach.Epoch && known.Extend(reach)
		return nil
	})
	if err != nil {
		p.reachIsNews = true
		return
	}
	for _, id := range keepers {
		p.storedWALs[id] = wals[id]
		if p.wals[id] == wals[id] {
			delete(p.wals, id)
		}
	}
}
