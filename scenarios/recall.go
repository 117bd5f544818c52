package scenarios

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/stores/store"
)

// recall spares the checks from parsing the same bytes twice. They still read
// those from the disk each time, and so miss no loss and no damage.
type recall struct {
	lines map[string]*manifest.Record
	files map[fileKey][]string // the events of those that were whole
	sound map[pieceKey]bool
	seed  maphash.Seed
	buf   []byte
}

// fileKey is all that the reading of a file depends on.
type fileKey struct {
	content       uint64
	events, bytes int64
	adopted       bool
}

type pieceKey struct {
	store.Key
	content uint64
}

func newRecall() *recall {
	return &recall{lines: map[string]*manifest.Record{}, files: map[fileKey][]string{}, sound: map[pieceKey]bool{}, seed: maphash.MakeSeed()}
}

func (r *recall) sum(content []byte) uint64 { return maphash.Bytes(r.seed, content) }

// read returns an object's bytes from an offset on, which are valid until the next call.
func (r *recall) read(a archive.Archive, path string, offset int64) ([]byte, error) {
	object, err := a.Open(path)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	size, err := object.Size()
	if err != nil || size <= offset {
		return nil, err
	}
	r.buf = slices.Grow(r.buf[:0], int(size-offset))
	n, err := object.ReadAt(r.buf[:size-offset], offset)
	return r.buf[:n], err
}

// eventsOf returns those that can be read from a file, and whether that is all.
func (r *recall) eventsOf(a archive.Archive, f manifest.File) (events []string, whole bool) {
	content, err := r.read(a, f.Path, 0)
	if err != nil {
		return nil, false
	}
	key := fileKey{r.sum(content), f.Events, f.Bytes, f.Adopted}
	if events, known := r.files[key]; known {
		return events, true
	}
	for reader := table.NewReader(fetched{a, content}, f, event.Always, 4<<10); ; {
		records, err := reader.Next()
		if err != nil {
			return events, false
		}
		if len(records) == 0 {
			r.files[key] = events
			return events, true
		}
		for record := range records.All() {
			events = append(events, string(record))
		}
	}
}

// fetched is an archive to the reader of one object, which is at hand.
type fetched struct {
	archive.Archive
	content []byte
}

func (f fetched) Open(string) (archive.Object, error) {
	return inMemory{bytes.NewReader(f.content)}, nil
}

// recalled is a directory whose logs are parsed only from the first line that is new.
type recalled struct {
	archive.Directory
	recall *recall
}

func (d recalled) ReadLog(cluster uint64, log string, from manifest.Cursor) manifest.News {
	text, err := d.recall.read(d.Directory, manifest.Path(log), from.Bytes)
	if err != nil {
		return manifest.News{Log: log, Cursor: from, Err: err}
	}
	known := make([]manifest.Record, 0, bytes.Count(text, []byte("\n")))
	for line := range bytes.Lines(text) {
		r := d.recall.lines[string(line)]
		if r == nil || r.Seq != from.Records+1 || r.Op == manifest.OpOpen && r.Cluster != cluster {
			break
		}
		known, text = append(known, *r), text[len(line):]
		from = manifest.Cursor{Records: r.Seq, Bytes: from.Bytes + int64(len(line))}
	}
	news := manifest.ReadLines(cluster, log, from, text)
	news.Records = append(known, news.Records...)
	next := len(known)
	for line := range bytes.Lines(text[:news.Cursor.Bytes-from.Bytes]) {
		d.recall.lines[string(line)] = &news.Records[next]
		next++
	}
	return news
}
