package backup

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
)

// The view is a base log and an inventory that make the newest run an archive like any other,
// whose epoch is the run's number. A backup of version 1 has nothing else.

// records yields those of the base log. A floor comes before its story's files,
// since to ChronoLog it is a delete of the earlier ones.
func (b *Backup) records(yield func(manifest.Record) bool) {
	for _, s := range b.Inventory.Stories {
		life := manifest.LifeOf(s)
		if s.Floor > 0 && !yield(manifest.Expiry(life, s.Floor, 0)) {
			return
		}
		for _, f := range b.Files[life] {
			if !yield(manifest.Publication(life, f, uint64(time.Second))) {
				return
			}
		}
	}
}

// writeView shows b in place of the run before.
func (d directory) writeView(b *Backup) error {
	if err := archive.WriteInventory(d, b.Inventory, archive.FileName{}); err != nil {
		return err
	}
	if err := d.MakeDirs(manifest.Dir); err != nil {
		return err
	}
	log := manifest.Path(manifest.BaseLog(b.Number))
	err := d.Put(log, archive.FileName{}, func(w io.Writer) error {
		_, err := manifest.WriteBase(w, b.Inventory.Cluster, b.Number, b.Began, b.records)
		return err
	})
	for _, newest := range []string{log, archive.InventoryPath(b.Number)} {
		if keep := path.Base(newest); err == nil {
			_, err = d.removeIf(path.Dir(newest), func(base string) bool { return base != keep && path.Ext(base) == path.Ext(keep) })
		}
	}
	return err
}

func (d directory) readView(number uint64) (*Backup, error) {
	inventory, err := archive.ReadInventoryOf(d, number)
	if err != nil {
		return nil, err
	}
	b := newBackup(0, inventory)
	x, log := manifest.NewIndex(inventory.Cluster, number), manifest.BaseLog(number)
	last := archive.ReadToEnd(d, x.Cluster, log, x.Cursor(log), func(news manifest.News) {
		if len(news.Records) > 0 {
			b.Began = cmp.Or(b.Began, news.Records[0].Time)
		}
		x.Add(news)
	})
	if last.Err != nil {
		return nil, last.Err
	}
	if got, want := x.Records(), inventory.Epoch.GetBaseRecords(); got != want {
		return nil, fmt.Errorf("%s has %d records, and was written with %d", manifest.Path(log), got, want)
	}
	for _, s := range inventory.Stories {
		b.Files[manifest.LifeOf(s)] = x.Files(manifest.LifeOf(s), event.Always)
	}
	b.Run = Run{Number: number, Ended: Moment{Wall: b.Began}}
	return b, nil
}
