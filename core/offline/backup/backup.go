// Package backup copies a running cluster's archive to a directory, and back.
//
// Each run checks the files that the directory has, adds those that it lacks, and then writes a
// record that names all which count. Earlier runs stay, with their files, until they have had
// their time. A file is removed only after the records that name it, so every run stays whole
// wherever a later one stops. The newest can also be read in place, as an archive.
//
// This package is implementation and may change.
package backup

import (
	"iter"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Backup is what one run has left.
type Backup struct {
	Run
	// Began is when the run did, in Unix nanoseconds. The files have every event
	// that was acknowledged by then.
	Began     int64
	Inventory *wire.Inventory
	Files     map[manifest.Life][]manifest.File

	sums map[string]string // of adopted files, by path
}

func newBackup(began int64, inventory *wire.Inventory) *Backup {
	return &Backup{Began: began, Inventory: inventory, Files: map[manifest.Life][]manifest.File{}, sums: map[string]string{}}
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
