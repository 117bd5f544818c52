package scenarios

import (
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// The sequels with a directory, in which an operator has made a copy of the archive just in time.
const (
	RestoreBackup Sequel = "restore"    // after the whole cluster is lost
	AdoptExport   Sequel = "adopt"      // the same, and the copy is in ChronoLog's layout
	BringBack     Sequel = "bring back" // a chronicle that was destroyed by mistake
)

func (s *sequel) recoverFromCopy() error {
	copied, b := s.host.NewDisk(), (*backup.Backup)(nil)
	err := s.operate("does some last work, and makes a copy", func(c *client) (err error) {
		if err := s.lastWork(c); err != nil {
			return err
		}
		b, err = s.makeCopy(c, c.process.Mount(copied))
		return err
	})
	if err != nil {
		return err
	}
	if s.Sequel == BringBack {
		return s.operate("brings a chronicle back", func(c *client) error { return s.bringBack(c, c.process.Mount(copied), b) })
	}
	s.archiveDamaged = true // to the observers, which know of no other cluster
	defer func() { s.archiveDamaged = false }()
	if err := s.loseAll(copied); err != nil {
		return err
	}
	found := func(c *client) (err error) {
		site := c.site()
		site.Archive = archive.Directory{FS: c.process.Mount(s.archive())}
		if s.Sequel == AdoptExport {
			_, err = rebuild.Adopt(site, rebuild.Options{})
		} else {
			_, _, err = backup.Restore(site, c.process.Mount(copied), b, backup.RestoreOptions{})
		}
		return err
	}
	if s.Sequel == AdoptExport && b.Size().Files == 0 {
		return nil // which is no archive of ChronoLog's
	}
	if err := s.interrupt(found); err != nil {
		return err
	}
	if epoch := s.root().GetEpoch(); epoch == nil || epoch.Founding {
		if err := s.operate("begins again from the copy", found); err != nil {
			return err
		}
	}
	s.startRoles(nil, "keeper", "grapher", "player")
	return s.operate("reads every story", s.checkStories)
}

func (s *sequel) makeCopy(c *client, disk env.FS) (*backup.Backup, error) {
	options := backup.Options{Patience: 2 * time.Minute}
	if s.Sequel == AdoptExport {
		exported, err := backup.Export(c.process, c.session, disk, nil, options)
		return exported.Backup, err
	}
	taken, err := backup.Take(c.process, c.session, disk, options)
	return taken.Backup, err
}

// loseAll leaves only visors running, on an empty catalog. An export is put in the place of the archive.
func (s *sequel) loseAll(copied *sim.Disk) error {
	if err := s.cutPower(); err != nil {
		return err
	}
	s.catalog.OnCommit = nil
	s.catalog.Restore(&sim.CatalogSnapshot{})
	for _, m := range s.machinesOf("keeper", filesHost) {
		m.disk.Wipe()
	}
	if s.Sequel == AdoptExport {
		s.archive().Restore(copied.Snapshot())
	}
	s.startRoles(nil, "visor")
	return s.world.RunFor(sec)
}

func (s *sequel) bringBack(c *client, disk env.FS, b *backup.Backup) error {
	story := s.world.Rand().IntN(len(Stories))
	part, found := b.Only(&wire.Scope{Chronicle: Stories[story].Chronicle})
	if !found {
		return nil
	}
	s.noteFloors()
	// The keepers would now refuse what they took while the clocks had leapt.
	for _, events := range s.events {
		for _, r := range events {
			s.unsure[string(r)] = s.unsure[string(r)] || int64(r.Time()) > sim.Epoch+int64(s.world.Now())
		}
	}
	c.take(Step{Op: DestroyChronicle, Story: story, Force: true})
	s.catalog.OnCommit = nil // the history knows nothing of the new lives
	if _, err := backup.BringBack(c.process, c.session, disk, part, backup.RestoreOptions{NoRetention: true}, func(error) {}); err != nil {
		return err
	}
	return s.checkStories(c)
}
