package archive

import (
	"cmp"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/hdf5"
)

// NewFile is a file of events that is yet to be written.
type NewFile struct {
	manifest.Life
	// Its writer fills in the group, the process and the sequence.
	Name FileName
	// Width is that of a window.
	Width uint64
}

// Write stores sorted events, of which there must be some, and returns the file's
// record once it is durable. Its directory must have been made.
func (n NewFile) Write(a Archive, events ...event.Records) (manifest.Record, error) {
	span := event.Span{Start: events[0].First().Time()}
	for r := range events[len(events)-1].All() {
		span.End = r.Time() + 1
	}
	return n.write(a, manifest.File{Span: span}, slices.Values(events), new(error))
}

// write ranges over the events three times. If they end early, failure says why.
func (n NewFile) write(a Archive, f manifest.File, events iter.Seq[event.Records], failure *error) (manifest.Record, error) {
	n.Name.Incarnation, n.Name.StartSecond = n.Incarnation, event.Window(f.Span.Start, n.Width).Start/uint64(time.Second)
	f.Path = n.Dir() + "/" + n.Name.String()
	storyID := hdf5.StoryID(n.Chronicle, n.Story)
	err := a.Put(f.Path, n.Name, func(w io.Writer) (err error) {
		f.Bytes, err = hdf5.Write(w, func(yield func(hdf5.Row) bool) {
			f.Events = 0
			for stretch := range events {
				for r := range stretch.All() {
					key := r.Key()
					if f.Events++; !yield(hdf5.Row{StoryID: storyID, Time: key.Time, Client: key.Client, Index: key.Index, Payload: r.Payload()}) {
						return
					}
				}
			}
		})
		return cmp.Or(*failure, err)
	})
	if err != nil {
		if !a.InStores() { // there each removal is a write to the catalog, and Put has made it if it was needed
			_ = a.Remove(n.Dir(), n.Name.String()) // no record names it, so if it stays it only wastes space
		}
		return manifest.Record{}, err
	}
	return manifest.Publication(n.Life, f, n.Width), nil
}
