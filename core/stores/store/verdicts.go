package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// verdictsDir has an empty file for each piece that is invalid. Without that a restart would
// make it count again, and the planner could delete a sound one as the surplus. A verdict
// that is out of date only has its piece read at the next start.
const verdictsDir = "%invalid"

// verdict names the piece's file there. Its own path may be too long for a name.
func (k Key) verdict() string {
	sum := sha256.Sum256([]byte(k.File()))
	return hex.EncodeToString(sum[:16])
}

// keepVerdict records whether a piece is invalid.
func keepVerdict(disk env.FS, k Key, isInvalid bool) error {
	d := archive.Directory{FS: disk}
	if !isInvalid {
		return d.Remove(verdictsDir, k.verdict())
	}
	if err := d.MakeDirs(verdictsDir); err != nil {
		return err
	}
	f, err := disk.Create(verdictsDir + "/" + k.verdict())
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), disk.SyncDir(verdictsDir))
}

// readVerdicts returns those of a disk's pieces that were invalid, and clears away the
// verdicts on any that have gone.
func readVerdicts(disk env.FS, pieces []Key) (condemned []Key, err error) {
	names, err := disk.List(verdictsDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil || len(names) == 0 {
		return nil, err
	}
	stale := map[string]bool{}
	for _, name := range names {
		stale[name] = true
	}
	for _, k := range pieces {
		if name := k.verdict(); stale[name] {
			delete(stale, name)
			condemned = append(condemned, k)
		}
	}
	return condemned, archive.Directory{FS: disk}.Remove(verdictsDir, ordered.Keys(stale)...)
}
