// Package backup copies a running cluster's archive to a directory, and back.
//
// A backup is itself an archive. Each run adds the files that it lacks, and then
// begins a new epoch there, whose base log names all that count. Until that log is in
// place nothing is removed, so the last backup stays whole wherever a run stops.
//
// This package is implementation and may change.
package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Backup is what one run has left.
type Backup struct {
	// Began is when the run did, in Unix nanoseconds. The files have every event
	// that was acknowledged by then.
	Began     int64
	Inventory *wire.Inventory
	Files     map[manifest.Life][]manifest.File
}

// All yields the files, story by story.
func (b *Backup) All() iter.Seq[manifest.File] {
	return func(yield func(manifest.File) bool) {
		for _, s := range b.Inventory.Stories {
			for _, f := range b.Files[manifest.LifeOf(s)] {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// Count is an amount of files.
type Count struct{ Files, Bytes int64 }

func (c *Count) add(f manifest.File) { c.Files, c.Bytes = c.Files+1, c.Bytes+f.Bytes }

// Size returns how much the backup has.
func (b *Backup) Size() (size Count) {
	for f := range b.All() {
		size.add(f)
	}
	return size
}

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

// ErrNoBackup is wrapped by the error for a directory in which no run has finished.
var ErrNoBackup = errors.New("it holds no backup")

// Read returns the newest backup in a directory, without a look at the files. It
// blocks, and belongs inside Offload.
func Read(disk env.FS) (*Backup, error) {
	d := directory{archive.Directory{FS: disk}}
	if _, err := d.source(); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; name a directory that 'tidemark backup' has written", ErrNoBackup)
	} else if err != nil {
		return nil, err
	}
	epoch, err := d.epoch()
	switch {
	case err != nil:
		return nil, err
	case epoch == 0:
		return nil, fmt.Errorf("%w, since the first has not finished; run 'tidemark backup' again", ErrNoBackup)
	default:
		return d.read(epoch)
	}
}

func (d directory) read(epoch uint64) (*Backup, error) {
	inventory, err := archive.ReadInventoryOf(d, epoch)
	if err != nil {
		return nil, err
	}
	b := &Backup{Inventory: inventory, Files: map[manifest.Life][]manifest.File{}}
	x, log := manifest.NewIndex(inventory.Cluster, epoch), manifest.BaseLog(epoch)
	for news := (manifest.News{More: true}); news.More; x.Add(news) {
		if news = d.ReadLog(x.Cluster, log, x.Cursor(log)); news.Err != nil {
			return nil, news.Err
		}
		if len(news.Records) > 0 {
			b.Began = cmp.Or(b.Began, news.Records[0].Time)
		}
	}
	if got, want := x.Records(), inventory.Epoch.GetBaseRecords(); got != want {
		return nil, fmt.Errorf("%s has %d records, and was written with %d", manifest.Path(log), got, want)
	}
	for _, s := range inventory.Stories {
		b.Files[manifest.LifeOf(s)] = x.Files(manifest.LifeOf(s), event.Always)
	}
	return b, nil
}
