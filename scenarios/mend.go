package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/wire"
)

// mendArchive follows a run that has damaged a directory, or taken the end of the stores' manifest along
// with the catalog's. An operator rebuilds the archive, as the manual says.
func (cl *cluster) mendArchive() error {
	if !cl.archiveDamaged || cl.shelves != nil && cl.storeDamage > cl.leastLevel {
		return nil
	}
	s := &sequel{cluster: cl, host: cl.world.NewHost("operator")}
	for _, m := range cl.machinesOf("grapher", "client") {
		m.main = nil
		m.PowerCut()
	}
	lossless := false
	err := s.operate("rebuilds the archive", func(c *client) (err error) {
		lossless, err = c.rebuildArchive()
		return err
	})
	appended := slices.ContainsFunc(cl.history.Operations, func(o *Operation) bool { return o.Op == Append })
	if !appended && strings.Contains(fmt.Sprint(err), "no file, manifest or inventory to rebuild from") {
		return nil // The cluster has never had anything.
	}
	if err != nil {
		return err
	}
	s.startRoles(nil, "grapher")
	return s.operate("goes on after the rebuild", func(c *client) error { return c.checkMended(lossless) })
}

// rebuildArchive reports whether it did without --accept-loss.
func (c *client) rebuildArchive() (lossless bool, err error) {
	c.process.Sleep(wire.SessionTime)
	_ = c.checkAtRest() // for the steps that it takes about keepers and stores
	c.process.Sleep(wire.SessionTime)
	site := c.site()
	_, err = rebuild.Rebuild(site, rebuild.Options{})
	if _, refused := errors.AsType[rebuild.LossError](err); !refused {
		return true, err
	}
	_, err = rebuild.Rebuild(site, rebuild.Options{AcceptLoss: true})
	return false, err
}

// checkMended makes sure that the cluster comes to rest, and that replays are complete. After a rebuild
// that has asked no questions, they must have every acknowledged event.
func (c *client) checkMended(lossless bool) error {
	deadline := c.world.Now() + restTime
	for unrest := c.checkAtRest(); unrest != nil; unrest = c.checkAtRest() {
		if c.world.Now() > deadline {
			return unrest
		}
		c.process.Sleep(2 * sec)
	}
	if err := c.checkClassesRecalled(); err != nil {
		return err
	}
	found, err := c.readAll()
	if err != nil || !lossless || c.keeperDamage+len(c.forgotten) > 0 {
		return err
	}
	if err := c.checkNoLifeLost(); err != nil {
		return err
	}
	c.markUnwitnessed()
	for _, o := range c.history.Operations {
		kept := o.Op == Append && o.Err == nil && !o.Astray && o.Incarnation == c.incarnation(o.Story) && o.Event.Time() >= c.floor(o.Story)
		if kept && !slices.ContainsFunc(found[o.Story], func(r event.Record) bool { return slices.Equal(r, o.Event) }) {
			return violation(CheckRebuilt, "the rebuild has said nothing of a loss, and the event of this is gone: %v", o)
		}
	}
	return nil
}
