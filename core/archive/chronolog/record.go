package chronolog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/name"
)

// record is one line of a log. What is absent is nil.
type record struct {
	Op              string  `json:"op"`
	Chronicle       *string `json:"chronicle"`
	Story           *string `json:"story"`
	WholeChronicle  bool    `json:"whole_chronicle"`
	File            string  `json:"file"`
	Start           *uint64 `json:"start"`
	End             *uint64 `json:"end"`
	Events          *int64  `json:"events"`
	WriterStart     *uint64 `json:"writer_start"`
	UpToIncarnation *uint64 `json:"up_to_incarnation"`
}

func parse(line []byte) (r record, err error) {
	// Unmarshal goes on past a field of the wrong type, so it finds the op all the same.
	err = json.Unmarshal(line, &r)
	switch {
	case r.Op == "":
		return r, errors.New(`it is no JSON object with an "op"`)
	case r.Op != manifest.OpPublish && r.Op != manifest.OpDelete:
		return r, nil // an unknown op may use our names for other things
	case err != nil:
		return r, err
	case r.Chronicle == nil:
		return r, errors.New("it names no chronicle")
	case r.Story == nil && (r.Op == manifest.OpPublish || !r.WholeChronicle):
		return r, errors.New("it names no story")
	case r.Op == manifest.OpPublish:
		return r, r.checkPublish()
	default:
		return r, nil
	}
}

func (r record) known() bool {
	return r.Op == manifest.OpOpen || r.Op == manifest.OpPublish || r.Op == manifest.OpDelete
}

func (r record) checkPublish() error {
	switch dir := name.Dir(*r.Chronicle, *r.Story); {
	case !fs.ValidPath(r.File) || path.Dir(r.File) != dir:
		return fmt.Errorf("its file %q is not in the story's directory %q", r.File, dir)
	case r.Start == nil || r.End == nil || *r.Start > *r.End || *r.End > math.MaxInt64:
		return errors.New("its start and end are no window")
	case r.Events != nil && *r.Events < 0:
		return errors.New("its number of events is negative")
	default:
		return nil
	}
}

// apply takes the record into the live files of its own log, since a delete
// covers none that another log has published.
func (r record) apply(live shelves) {
	switch {
	case r.Op == manifest.OpPublish:
		f := File{r.File, *r.Start, *r.End, -1}
		if r.Events != nil {
			f.Events = *r.Events
		}
		live.add(*r.Chronicle, *r.Story, f)
	case r.Op != manifest.OpDelete:
	case r.WholeChronicle:
		for story := range live[*r.Chronicle] {
			live.remove(*r.Chronicle, story, r.covers)
		}
	default:
		live.remove(*r.Chronicle, *r.Story, r.covers)
	}
}

// covers reports whether a delete takes a file that was published before it. It
// spares only what its own process has written for a story that was made again.
func (r record) covers(f File) bool {
	n, named := archive.ParseFileName(path.Base(f.Path))
	if !named || r.WriterStart == nil || r.UpToIncarnation == nil {
		return true
	}
	return n.Process != *r.WriterStart || n.Incarnation <= *r.UpToIncarnation
}
