package grapher

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/wire"
)

// janitorRound is how often the janitor goes through all drops again.
const janitorRound = 24 * time.Hour

// runJanitor purges each drop again later. A sweep misses the files of another
// grapher that NFS still hides, and those that a replaced one writes after it.
func (g *Grapher) runJanitor() {
	for done, began := 0, g.env.Now(); ; {
		known := len(g.drops)
		g.removeTemporaries()
		g.env.Sleep(archive.CacheTime)
		if g.env.Now().Sub(began) >= janitorRound {
			forgotten := max(known-member.KeptDrops, 0)
			g.drops = slices.Delete(g.drops, 0, forgotten)
			done, known, began = 0, known-forgotten, g.env.Now()
		}
		failed := false
		for _, drop := range g.drops[done:known] {
			failed = g.purge(drop) != nil || failed // the sweeper reports a fault that lasts
		}
		if !failed {
			done = known
		}
	}
}

// removeTemporaries clears away those of graphers that seem dead, and its own whose
// removal failed along with their write. A mistake costs another grapher one more try.
func (g *Grapher) removeTemporaries() {
	if g.directory == nil { // Each store sees to its own.
		return
	}
	cluster, err := wire.Members.AskSoon(g.link.Visors, &wire.Empty{})
	if err != nil || g.Barred() != nil {
		return // the next round tries again
	}
	process, oldest := g.process, g.sequence+1
	if len(g.drafts) > 0 {
		oldest = g.drafts[0]
	}
	abandoned := func(n archive.FileName) bool {
		if n.Process == process {
			return n.Sequence < oldest
		}
		return !slices.ContainsFunc(cluster.Members, func(m *wire.Member) bool { return m.Process == n.Process && !m.Silent })
	}
	_ = env.Do(g.env, func() error { return g.directory.RemoveDrafts(abandoned) })
}
