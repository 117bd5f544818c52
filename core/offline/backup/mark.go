package backup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
)

// MarkDir is what a backup has and other archives have not.
const MarkDir = rebuild.BackupDir

const (
	markPath = MarkDir + "/source.json"
	// version is that of the mark and of the runs' records. The first had one run, and no records.
	version = 2
)

// mark says whose backup a directory is, from before it has any of the files.
type mark struct {
	Version int    `json:"version"`
	Cluster uint64 `json:"cluster"`
	// Runs are those that must be there, the oldest first. A run is added after its record
	// is written, and taken out before that is removed.
	Runs []Run `json:"runs,omitempty"`
	// GivenUp are files of earlier runs whose loss has been accepted.
	GivenUp []string `json:"given_up,omitempty"`
}

var errNewer = errors.New("a newer release wrote it; use that release")

// readMark's error wraps fs.ErrNotExist or manifest.ErrDamaged if the runs' records must stand in for it.
func (d directory) readMark() (mark, error) {
	line, err := archive.ReadAll(d, markPath)
	if err != nil {
		return mark{}, fmt.Errorf("%s: %w", markPath, err)
	}
	var m mark
	err = manifest.ParseCheckedLine(line, &m)
	if hasNoChecksum := json.Valid(line) && !bytes.Contains(line, []byte(`"crc"`)); hasNoChecksum && m.Version > 0 && m.Version != version {
		err = nil
	}
	switch {
	case err != nil:
		return mark{}, fmt.Errorf("%s: %w", markPath, err)
	case m.Version > version:
		return mark{}, fmt.Errorf("%s is of version %d: %w", markPath, m.Version, errNewer)
	default:
		return m, nil
	}
}

func (d directory) writeMark(m mark) error {
	m.Version = version
	return archive.PutAll(d, markPath, archive.FileName{}, manifest.CheckedLine(m))
}
