package archive

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// MarkPath is the file that says whose archive a directory is, and what it remembers of the catalog.
const MarkPath = InventoryDir + "/mark.json"

// ErrMisplaced is wrapped by the error for a directory that is not the cluster's archive as it was left.
var ErrMisplaced = errors.New("the archive's directory is not as the cluster left it")

// WriteMark replaces the mark.
func WriteMark(a Directory, mark *wire.ArchiveMark, draft FileName) error {
	if err := a.MakeDirs(InventoryDir); err != nil {
		return err
	}
	return PutAll(a, MarkPath, draft, manifest.MarkLine(mark))
}

// ReadMark returns an error wrapping fs.ErrNotExist if there is none.
func ReadMark(a Directory) (*wire.ArchiveMark, error) {
	a.Revalidate(MarkPath)
	line, err := ReadAll(a, MarkPath)
	if err != nil {
		return nil, err
	}
	return manifest.ParseMark(line)
}

// CheckReach makes sure that a directory is a cluster's, and has got as far as it is known to.
// It returns the mark if that is the cluster's. An error that is not ErrMisplaced says nothing.
func CheckReach(a Directory, cluster uint64, known *wire.Reach) (*wire.ArchiveMark, error) {
	if _, err := a.Contents(); errors.Is(err, env.ErrReplaced) {
		return nil, fmt.Errorf("%w: %w", ErrMisplaced, err)
	}
	mark, err := ReadMark(a)
	absent, other := errors.Is(err, fs.ErrNotExist), err == nil && mark.Cluster != cluster
	switch {
	case other && (known.Marked || known.Epoch == 0): // an adoption, rebuild or restore takes a directory over
		return nil, misplaced("it belongs to another cluster")
	case absent && known.Marked && len(known.Logs) == 0: // with logs, those show whose it is
		return nil, misplaced("it lacks " + MarkPath)
	case absent, other, errors.Is(err, manifest.ErrDamaged):
		mark = nil
	case err != nil:
		return nil, err
	}
	a.Revalidate(manifest.Path("any"))
	for _, log := range known.Logs {
		if err := checkLength(a, manifest.Path(log.Name), log.Bytes); err != nil {
			return mark, err
		}
	}
	return mark, nil
}

func checkLength(a Directory, path string, least int64) error {
	switch size, err := SizeOf(a, path); {
	case errors.Is(err, fs.ErrNotExist):
		return misplaced("it lacks " + path)
	case err == nil && size < least:
		return misplaced(fmt.Sprintf("it is an earlier copy, in which %s has %d of its %d bytes", path, size, least))
	default:
		return err
	}
}

func misplaced(sign string) error {
	return fmt.Errorf("%w: %s; mount the right one or put it back, and restart the daemons that use it, or if it is lost follow 'tidemark archive rebuild --help'",
		ErrMisplaced, sign)
}
