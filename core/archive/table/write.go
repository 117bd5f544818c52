package table

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/hdf5"
)

// NewFile is a file of events that is yet to be written.
type NewFile struct {
	manifest.Life
	// Its writer fills in the group, the process and the sequence.
	Name archive.FileName
	// Width is that of a window.
	Width uint64
}

// Events yields sorted events, the same each time that it is called, and returns why they ended early.
type Events func(yield func(event.Records) bool) error

// InMemory returns events that are at hand.
func InMemory(stretches ...event.Records) Events {
	return func(yield func(event.Records) bool) error {
		slices.Values(stretches)(yield)
		return nil
	}
}

// Write stores sorted events, of which there must be some, and returns the file's
// record once it is durable. Its directory must have been made.
func (n NewFile) Write(a archive.Objects, events ...event.Records) (manifest.Record, error) {
	span := event.Span{Start: events[0].First().Time()}
	for r := range events[len(events)-1].All() {
		span.End = r.Time() + 1
	}
	return n.WriteFrom(a, span, InMemory(events...))
}

// WriteFrom is Write for events whose span is known. It goes through them three times.
func (n NewFile) WriteFrom(a archive.Objects, span event.Span, events Events) (manifest.Record, error) {
	f := manifest.File{Span: span}
	n.Name.Incarnation, n.Name.StartSecond = n.Incarnation, event.Window(f.Span.Start, n.Width).Start/uint64(time.Second)
	f.Path = n.Dir() + "/" + n.Name.String()
	storyID := hdf5.StoryID(n.Chronicle, n.Story)
	err := a.Put(f.Path, n.Name, func(w io.Writer) (err error) {
		var unread error
		f.Bytes, err = hdf5.Write(w, func(yield func(hdf5.Row) bool) {
			f.Events = 0
			if unread != nil {
				return
			}
			unread = events(func(stretch event.Records) bool {
				for r := range stretch.All() {
					key := r.Key()
					f.Events++
					if !yield(hdf5.Row{StoryID: storyID, Time: key.Time, Client: key.Client, Index: key.Index, Payload: r.Payload()}) {
						return false
					}
				}
				return true
			})
		})
		return cmp.Or(unread, err)
	})
	if err != nil {
		if _, inDirectory := archive.DirectoryOf(a); inDirectory { // In stores, Put has seen to that.
			_ = a.Remove(n.Dir(), n.Name.String()) // no record names it, so if it stays it only wastes space
		}
		return manifest.Record{}, err
	}
	return manifest.Publication(n.Life, f, n.Width), nil
}
