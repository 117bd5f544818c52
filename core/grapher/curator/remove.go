package curator

import (
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// prove finds out which leftovers may go. Those of a destroyed story have gone with it.
func (c *Curator) prove() {
	c.leftovers = slices.DeleteFunc(c.leftovers, func(l *leftover) bool { return c.index.Ended(l.Life) })
	c.leftovers.prove(func(p manifest.Position) bool { return c.index.Followed(p) || c.grapher.Recorded(p) })
}

// removeLeftovers removes the retired files that have had their grace, which is
// for readers who chose them before they were retired. While NFS may be hiding a file, its
// removal proves nothing, and is repeated later.
func (c *Curator) removeLeftovers(jobs []*job) (failure error) {
	c.prove()
	byDir := map[string]leftovers{}
	now := c.env.Now()
	shown := func(l *leftover) bool { return now.Sub(l.since) >= archive.CacheTime }
	for _, l := range c.leftovers.overdue(now, c.settings.RemovalGrace, true) {
		if !l.removed || shown(l) {
			byDir[l.Dir()] = append(byDir[l.Dir()], l)
		}
	}
	for due := range ordered.Values(byDir) {
		if !c.grapher.Current() {
			break
		}
		fresh := map[string]bool{} // by name, since two records may name one file
		for _, l := range due {
			fresh[l.Name] = !l.removed
		}
		life, names := due[0].Life, ordered.Keys(fresh)
		if err := env.Do(c.env, func() error { return c.remove(life.Dir(), names) }); err != nil {
			failure = fmt.Errorf("cannot remove the files that %s no longer needs: %w", life.Dir(), err)
			continue
		}
		for _, l := range due {
			l.removed = true
		}
		count := uint64(len(slices.DeleteFunc(names, func(name string) bool { return !fresh[name] })))
		c.removed += count
		for _, j := range jobs {
			if j.covers(life) {
				j.Removed += count
			}
		}
	}
	c.leftovers = slices.DeleteFunc(c.leftovers, func(l *leftover) bool { return l.removed && shown(l) })
	return failure
}

func (c *Curator) remove(dir string, names []string) error {
	c.archive.Revalidate(dir + "/any")
	return c.archive.Remove(dir, names...)
}
