package scenarios

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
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
	AllGoesBack   Sequel = "snapshot"   // Every disk and the catalog are put back, so only the backup knows better.
)

var patientBackup = backup.Options{Patience: 2 * time.Minute}

func (s *sequel) recoverFromCopy() error {
	copied, b := s.host.NewDisk(), (*backup.Backup)(nil)
	makeCopy := func(c *client) (err error) {
		b, err = s.makeCopy(c, c.process.Mount(copied))
		return err
	}
	if err := cmp.Or(s.operate("does some last work", s.lastWork), s.interruptOn(copied, makeCopy)); err != nil {
		return err
	}
	if s.Sequel == AdoptExport && b == nil && contentOf(copied.FS(), "%export.json") == nil {
		copied.Wipe() // It may have finished unheard, and then it is not done again.
	}
	if b == nil {
		if err := s.operate("makes a copy", makeCopy); err != nil {
			return err
		}
	}
	if s.Sequel == BringBack {
		return s.operate("brings a chronicle back", func(c *client) error { return s.bringBack(c, c.process.Mount(copied), b) })
	}
	s.archiveDamaged = true // to the observers, which know of no other cluster
	defer func() { s.archiveDamaged = false }()
	if s.Sequel == AdoptExport {
		return s.adoptExport(copied, b)
	}
	return s.restore(copied)
}

func (s *sequel) makeCopy(c *client, disk env.FS) (*backup.Backup, error) {
	if s.Sequel == AdoptExport {
		exported, err := backup.Export(c.process, c.session, disk, nil, wire.Layout(s.Seed%3), patientBackup)
		return exported.Backup, err
	}
	taken, err := backup.Take(c.process, c.session, disk, patientBackup)
	return taken.Backup, err
}

func (s *sequel) adoptExport(export *sim.Disk, b *backup.Backup) error {
	if err := s.loseAll(export); err != nil || b.Size().Files == 0 { // which is no archive of ChronoLog's
		return err
	}
	if err := s.beginAgain(func(c *client) error { return failureOf(rebuild.Adopt(c.site(), rebuild.Options{})) }); err != nil {
		return err
	}
	return s.operate("reads every story", s.checkStories)
}

// restore goes by the backup's own history. Now and then a file of it has suffered, and the restore must say so.
func (s *sequel) restore(vault *sim.Disk) error {
	history, err := backup.Open(vault.FS())
	if err := cmp.Or(err, backup.Check(vault.FS()), s.loseAll(nil)); err != nil {
		return err
	}
	run, _ := history.AsOf(math.MaxInt64)
	b, err := history.Read(run)
	if err := cmp.Or(err, s.checkExpiring(b)); err != nil {
		return err
	}
	var harmed []string
	if d, files := (dice{s.world.Rand()}), slices.Collect(b.All()); len(files) > 0 && d.oneIn(3) {
		harmed = []string{oneOf(d, files...).Path}
		s.world.Fail(oneOf(d, Flip, Lose, CutShort).befall(vault, harmed[0], d.Uint64()))
	}
	o := backup.RestoreOptions{}
	err = s.beginAgain(func(c *client) error {
		_, _, err := backup.Restore(c.site(), c.process.Mount(vault), b, o)
		if _, refused := errors.AsType[*backup.DamageError](err); refused && harmed != nil {
			s.world.Tracef("the operator does without this: %v", err)
			o.SkipDamaged = true
			_, _, err = backup.Restore(c.site(), c.process.Mount(vault), b, o)
		}
		return err
	})
	if err != nil || harmed == nil {
		return cmp.Or(err, s.operate("reads every story", s.checkStories))
	}
	return s.operate("reads every story", func(c *client) error { return s.checkSaved(c, !o.SkipDamaged, harmed) })
}

// checkExpiring makes sure that a restore long after the backup would warn of just the stories that have files and a retention by age.
func (s *sequel) checkExpiring(b *backup.Backup) error {
	if b == nil {
		return nil
	}
	warned := b.Expiring(math.MaxInt64)
	for _, story := range b.Inventory.Stories {
		life := manifest.LifeOf(story)
		i := slices.IndexFunc(b.Inventory.Chronicles, func(c *wire.Inventory_Chronicle) bool { return c.Name == story.Chronicle })
		ages := cmp.Or(story.Retention, b.Inventory.Chronicles[i].Retention).GetAgeNs() > 0 && len(b.Files[life]) > 0
		if slices.Contains(warned, life) != ages {
			return violation(CheckBackup, "a late restore would warn of %v, and that %v ages is %v", warned, life, ages)
		}
	}
	return nil
}

// beginAgain gives a new cluster its archive, in a run that is interrupted and one that is not.
func (s *sequel) beginAgain(found func(*client) error) error {
	err := s.interrupt(found)
	if epoch := s.root().GetEpoch(); err == nil && (epoch == nil || epoch.Founding) {
		err = s.operate("begins again from the copy", found)
	}
	s.startRoles(nil, "keeper", "grapher", "player")
	return err
}

// loseAll leaves only visors running, on an empty catalog. The archive is then empty, or a copy of another disk.
func (s *sequel) loseAll(other *sim.Disk) error {
	if err := s.cutPower(false); err != nil {
		return err
	}
	s.catalog.OnCommit = nil
	s.catalog.Restore(&sim.CatalogSnapshot{})
	for _, m := range s.machinesOf("keeper", filesHost) {
		m.disk.Wipe()
	}
	if other != nil {
		s.archive().Restore(other.Snapshot())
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

// goBack makes sure that a backup does not take a story that the whole site has forgotten for one that was destroyed.
func (s *sequel) goBack() error {
	s.archiveDamaged, s.catalog.OnCommit = true, nil // The observers know of one history only.
	defer func() { s.archiveDamaged = false }()
	if err := s.cutPower(false); err != nil {
		return err
	}
	catalog, disks := s.catalog.Snapshot(), map[*sim.Disk]*sim.DiskSnapshot{}
	for _, m := range s.machinesOf("keeper", filesHost) {
		disks[m.disk] = m.disk.Snapshot()
	}
	vault, taken := s.host.NewDisk(), backup.Result{}
	take := func(c *client, acceptLoss bool) (err error) {
		o := patientBackup
		o.AcceptLoss = acceptLoss
		taken, err = backup.Take(c.process, c.session, c.process.Mount(vault), o)
		return err
	}
	s.startRoles(nil, "visor", "keeper", "grapher", "player")
	if err := s.operate("makes a story, and takes a backup", func(c *client) error { return cmp.Or(c.appendTo("forgotten"), take(c, false)) }); err != nil {
		return err
	}
	if err := s.cutPower(false); err != nil {
		return err
	}
	s.catalog.Restore(catalog)
	for _, m := range s.machinesOf("keeper", filesHost) {
		m.disk.Restore(disks[m.disk])
	}
	s.startRoles(nil, "visor", "keeper", "grapher", "player")
	return s.operate("makes another story, and takes a backup", func(c *client) error {
		err := cmp.Or(c.appendTo("later"), take(c, false))
		if _, refused := errors.AsType[*backup.SourceError](err); !refused {
			return violation(CheckBackup, "the site has gone back, and a run ends with %v, and takes %v for destroyed", err, taken.Destroyed)
		}
		s.world.Tracef("the operator accepts this loss: %v", err)
		return take(c, true)
	})
}

// appendTo has a chronicle take one event, which is no part of the history.
func (c *client) appendTo(chronicle string) error {
	w, err := c.session.Acquire(chronicle, "")
	if err != nil {
		return err
	}
	ack, err := w.Append(1, []byte("more"), false)
	if err != nil {
		return err
	}
	return w.Wait(ack)
}
