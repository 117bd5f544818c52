package scenarios

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
)

// A failed write is deleted as a rule, and that delete would take the next run's file of the same name.
func TestSimARestoreIntoStoresIsFinishedAfterTheyFail(t *testing.T) {
	rarely(t, onStores(6, "3", "@4+1"), func(s *stage) {
		s.archiveOneByOne(4)
		v := newVault(s.cluster)
		s.backUp(v)
		b := v.result.Backup

		s.Sequel = LoseCatalog
		next := &sequel{cluster: s.cluster, host: s.world.NewHost("operator")}
		s.check(next.operate("takes note", func(c *client) (err error) {
			if next.standing, err = c.session.Inventory(); err == nil {
				next.events, err = c.readAll()
			}
			return err
		}))
		s.archiveDamaged = true // for the observer, which knows of no epoch in stores
		s.check(next.cutPower(true))
		for _, m := range s.shelves.stores {
			for _, d := range m.disks() {
				d.Wipe()
			}
		}
		next.startRoles(nil, "visor", "store")
		s.sleep(wire.SessionTime)

		restore := func(c *client) error {
			_, _, err := backup.Restore(c.site(), v.disk.FS(), b, backup.RestoreOptions{})
			return err
		}
		var failure error
		first := next.begin(func(c *client) { failure = restore(c) })
		s.untilRead("store", "a piece", request(wire.WritePiece))
		for _, host := range numbered("store", s.Shape.Stores)[1:] {
			s.hit(faults.Crash, host, time.Minute)
		}
		s.sleep(time.Minute + wire.SessionTime)
		first.Crash()
		s.expect(failure != nil, "one store is too few for the first run")
		s.check(next.operate("restores", restore))
		s.sleep(time.Minute)
		next.startRoles(nil, "keeper", "grapher", "player")
		s.check(next.operate("reads every story", next.checkStories))
		s.check(next.operate("verifies the archive", next.checkHealth))
		panic(curtain{}) // the checks that follow a script are for a cluster that has kept its catalog
	})
}
