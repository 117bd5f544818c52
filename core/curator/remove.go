package curator

import (
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// prove finds out which leftovers may go. Those of a destroyed story have gone with it.
func (c *Curator) prove() {
	c.leftovers = slices.DeleteFunc(c.leftovers, func(l *leftover) bool { return c.index.Ended(l.Life) })
	c.leftovers.prove(func(p manifest.Position) bool { return c.index.Followed(p) || c.grapher.Recorded(p) })
}

// removeLeftovers removes the retired files that have had their grace, which is
// for readers who chose them before they were retired.
func (c *Curator) removeLeftovers(jobs []*job) (failure error) {
	c.prove()
	byDir := map[string]leftovers{}
	for _, l := range c.leftovers.overdue(c.env.Now(), c.settings.RemovalGrace, true) {
		byDir[l.Dir()] = append(byDir[l.Dir()], l)
	}
	removed := map[manifest.Position]bool{}
	for due := range ordered.Values(byDir) {
		var names []string
		for _, l := range due {
			names = append(names, l.Name)
		}
		slices.Sort(names)
		names = slices.Compact(names)
		life := due[0].Life
		if err := env.Do(c.env, func() error { return c.remove(life.Dir(), names) }); err != nil {
			failure = fmt.Errorf("cannot remove the files that %s no longer needs: %w", life.Dir(), err)
			continue
		}
		for _, l := range due {
			removed[l.Position] = true
		}
		c.removed += uint64(len(names))
		for _, j := range jobs {
			if j.covers(life) {
				j.Removed += uint64(len(names))
			}
		}
	}
	c.leftovers = slices.DeleteFunc(c.leftovers, func(l *leftover) bool { return removed[l.Position] })
	return failure
}

func (c *Curator) remove(dir string, names []string) error {
	c.archive.Revalidate(dir + "/any")
	return c.archive.Remove(dir, names...)
}
