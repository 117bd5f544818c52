package rebuild

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/keeper/wal"
)

// Fault is a kind of finding.
type Fault string

// The faults.
const (
	Damaged    Fault = "damaged"
	Missing    Fault = "missing"
	Unreadable Fault = "unreadable"
	Unrecorded Fault = "unrecorded"
)

// Finding is something wrong with a file.
type Finding struct {
	Fault Fault
	Path  string
	Cause string
}

func (f Finding) String() string { return fmt.Sprintf("%s: %s: %s", f.Path, f.Fault, f.Cause) }

// findingOf returns what an error says of a file.
func findingOf(path string, err error) Finding {
	cause := strings.TrimPrefix(strings.TrimPrefix(err.Error(), path+": "), table.ErrDamaged.Error()+": ")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Finding{Missing, path, "the manifest names it, and it is not there"}
	case lasting(err) && !errors.Is(err, env.ErrSymlink):
		return Finding{Damaged, path, cause}
	default:
		return Finding{Unreadable, path, cause}
	}
}

// lasting reports whether an error is about what is stored. One of the disk, or of
// permissions, is no reason to give a file up.
func lasting(err error) bool {
	for _, kind := range []error{fs.ErrNotExist, env.ErrSymlink, table.ErrDamaged, table.ErrUnsupported, manifest.ErrDamaged, wal.ErrDamaged} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

// LossError stops a run that would leave events out of replays that call themselves complete.
type LossError []Finding

func (e LossError) Error() string {
	lines := make([]string, len(e))
	for i, f := range e {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}
