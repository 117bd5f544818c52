package grapher

import (
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
)

const (
	// janitorDelay is longer than NFS caches a directory by default.
	janitorDelay = 75 * time.Second
	// janitorRound is how often the janitor goes through all drops again.
	janitorRound = 24 * time.Hour
)

// runJanitor purges each drop again later. A sweep misses the files of another
// grapher that NFS still hides, and those that a replaced one writes after it.
func (g *Grapher) runJanitor() {
	for done, began := 0, g.env.Now(); ; {
		known := len(g.drops)
		g.env.Sleep(janitorDelay)
		g.removeTemporaries()
		if g.env.Now().Sub(began) >= janitorRound {
			done, began = 0, g.env.Now()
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

// removeTemporaries clears away those whose removal failed along with their write.
func (g *Grapher) removeTemporaries() {
	oldest := g.sequence + 1
	for _, b := range g.writing {
		oldest = min(oldest, b.sequence)
	}
	group := g.settings.Group
	_ = env.Do(g.env, func() error { return archive.RemoveTemporaries(g.disk, group, g.process, oldest) }) // the next round tries again
}
