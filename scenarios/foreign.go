package scenarios

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/hdf5/hdf5test"
	"github.com/tidemark-log/tidemark/sim"
)

const (
	foreignWindow = 10 * sec
	// foreignAge is how long ago ChronoLog began. No keeper's clock is so far behind.
	foreignAge = 24 * time.Hour
)

// foreigner is a model of ChronoLog's grapher. It writes an archive in the layout of release 3.3, or in the flat one of earlier releases.
type foreigner struct {
	dice
	disk    *sim.Disk
	flat    bool
	windows int // that have passed
	files   int
	log     bytes.Buffer
	dawdle  func(time.Duration) // if not nil, lets time pass in the middle of a file.
	// live has the events of each story's files, by path.
	live map[StoryName]map[string][]event.Record
}

func newForeigner(d dice, disk *sim.Disk) *foreigner {
	f := &foreigner{dice: d, disk: disk, flat: d.oneIn(3), live: map[StoryName]map[string][]event.Record{}}
	f.record(map[string]any{"op": manifest.OpOpen, "writer": "1"})
	return f
}

// stories returns those that the layout can name.
func (f *foreigner) stories() []StoryName {
	return slices.DeleteFunc(slices.Clone(Stories), func(n StoryName) bool { return f.flat && strings.Contains(n.Story, "/") })
}

// eventsOf returns a story's, once each and in order.
func (f *foreigner) eventsOf(story StoryName) []event.Record {
	events := slices.Concat(slices.Collect(maps.Values(f.live[story]))...)
	slices.SortFunc(events, event.Compare)
	return slices.CompactFunc(events, slices.Equal)
}

// writeWindow gives each story a file, and some a second with late events and some of the same.
func (f *foreigner) writeWindow() {
	start := uint64(sim.Epoch - int64(foreignAge) + int64(f.windows)*int64(foreignWindow))
	f.windows++
	for _, story := range f.stories() {
		var events []event.Record
		for write := range oneOf(f.dice, 1, 1, 2) {
			events = slices.Clone(events[:len(events)/2])
			for range oneOf(f.dice, 1, 3, 12) {
				key := event.Key{Time: start + f.Uint64N(10)*uint64(sec), Client: 1 + f.Uint64N(3), Index: f.Uint32()}
				events = append(events, event.Records{}.Append(key, pad(fmt.Sprint(key.Index, " "), oneOf(f.dice, 0, 8, 300))).First())
			}
			slices.SortFunc(events, event.Compare)
			f.publish(story, start, write, events)
		}
	}
}

func (f *foreigner) publish(story StoryName, start uint64, write int, events []event.Record) {
	f.files++
	second := start / uint64(sec)
	file := name.Dir(story.Chronicle, story.Story) + "/" + archive.FileName{StartSecond: second, Group: 1, Process: 7, Incarnation: 1, Sequence: uint64(f.files)}.String()
	if f.flat {
		file = fmt.Sprintf("%s.%s.%d.vlen%s.h5", story.Chronicle, story.Story, second, []string{"", ".1"}[write])
	}
	var rows []hdf5.Row
	for _, e := range events {
		key := e.Key()
		rows = append(rows, hdf5.Row{StoryID: hdf5.StoryID(story.Chronicle, story.Story), Time: key.Time, Client: key.Client, Index: key.Index, Payload: e.Payload()})
	}
	content := hdf5test.WithoutChecksums(rows)
	if f.flat && f.dawdle != nil && f.oneIn(4) { // Those releases write under the final name.
		f.put(file, content[:len(content)/2])
		f.dawdle(oneOf(f.dice, sec/2, 2*sec))
	}
	f.put(file, content)
	if f.live[story] == nil {
		f.live[story] = map[string][]event.Record{}
	}
	f.live[story][file] = events
	f.record(map[string]any{
		"op": manifest.OpPublish, "chronicle": story.Chronicle, "story": story.Story, "file": file,
		"start": start, "end": start + uint64(foreignWindow), "events": len(events),
	})
}

// destroy ends a story or its chronicle, and leaves the files behind. The flat layout has no way to say that.
func (f *foreigner) destroy(story StoryName, wholeChronicle bool) {
	if f.flat {
		return
	}
	f.record(map[string]any{
		"op": manifest.OpDelete, "chronicle": story.Chronicle, "story": story.Story, "whole_chronicle": wholeChronicle, "writer_start": 7, "up_to_incarnation": 1,
	})
	maps.DeleteFunc(f.live, func(n StoryName, _ map[string][]event.Record) bool {
		return n == story || wholeChronicle && n.Chronicle == story.Chronicle
	})
}

var foreignLog = manifest.Path(manifest.LogName(0, 1, 0))

func (f *foreigner) record(fields map[string]any) {
	line, _ := json.Marshal(fields)
	f.write(string(line) + "\n")
}

// write adds to the log, in place.
func (f *foreigner) write(text string) {
	if f.flat {
		return
	}
	if f.log.Len() == 0 {
		f.put(foreignLog, nil)
	}
	f.log.WriteString(text)
	log, _ := f.disk.FS().Edit(foreignLog) // Nothing fails outside a process.
	_, _ = log.WriteAt(f.log.Bytes(), 0)
	_, _ = log.Sync(), log.Close()
}

func (f *foreigner) put(file string, content []byte) {
	d := archive.Directory{FS: f.disk.FS()}
	err := cmp.Or(d.MakeDirs(archive.TempDir), d.MakeDirs(path.Dir(file)))
	err = cmp.Or(err, d.Put(file, archive.FileName{}, func(w io.Writer) error { return failureOf(w.Write(content)) }))
	if err != nil {
		panic(err)
	}
}

// harm spoils one file or one line of the log, and returns its path. The file's events count as lost.
func (f *foreigner) harm() string {
	if !f.flat && f.oneIn(2) {
		f.write(oneOf(f.dice, "nonsense", `{"op":"publish"}`, `{"op":"publish","chronicle":"x"}`, `{"op":"delete","chronicle":1}`,
			`{"op":"publish","chronicle":"x","story":"y","file":"../z"}`, `{"op":"publish","chronicle":"x","story":"y","file":"x/y/z"}`,
			`{"op":"delete","chronicle":"x"}`, "{"+strings.Repeat(" ", 70<<10)) + "\n")
		return foreignLog
	}
	story := oneOf(f.dice, slices.DeleteFunc(f.stories(), func(n StoryName) bool { return f.live[n] == nil })...)
	file, harm := oneOf(f.dice, slices.Sorted(maps.Keys(f.live[story]))...), CutShort
	if !f.flat && f.oneIn(2) { // Without a record, nothing shows that a file was there.
		harm = Lose
	}
	_ = harm.befall(f.disk, file, f.Uint64()) // It is there.
	delete(f.live[story], file)
	return file
}
