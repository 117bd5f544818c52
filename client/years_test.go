package client_test

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// BenchmarkManyFiles has one story with so many live files in the manifest. Only the
// two that are replayed, in the middle of it, are on the disk. A start is of all the
// roles, and ends with the first complete replay.
func BenchmarkManyFiles(b *testing.B) {
	const window, events = 30 * time.Second, 600
	for _, files := range []int{1000, 1_000_000} {
		s := serve(b, "grapher.compaction_interval_secs=86400", "keeper.archive_visibility_delay_secs=0")
		c, minute := s.connect(b), time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
		story := acquire(b, c, "bench", "s")
		for i := range events {
			check(b, story.AppendAt(b.Context(), minute.Add(time.Duration(i)*time.Minute/events), make([]byte, benchPayload)))
			if (i+1)%(events/2) == 0 {
				check(b, c.Flush(b.Context()))
			}
		}
		check(b, story.Release(b.Context()))
		s.stop()
		surround(b, filepath.Join(s.dir, "archive"), files-2, event.Span{Start: uint64(minute.UnixNano()), End: uint64(minute.Add(time.Minute).UnixNano())}, uint64(window))
		replay := func(b *testing.B, c *client.Client) {
			if got := payloads(b, c.Replay(b.Context(), client.Query{Chronicle: "bench", Stories: []string{"s"}, Since: minute, Until: minute.Add(time.Minute)})); len(got) != events {
				b.Fatalf("got %d events", len(got))
			}
		}
		b.Run(fmt.Sprint(files, "/start"), func(b *testing.B) {
			for b.Loop() {
				s.start(b)
				replay(b, s.connect(b))
				b.StopTimer()
				s.stop()
				runtime.GC()
				b.StartTimer()
			}
		})
		s.start(b)
		c = s.connect(b)
		replay(b, c)
		b.Run(fmt.Sprint(files, "/replay"), func(b *testing.B) {
			for b.Loop() {
				replay(b, c)
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc>>20), "MiB-heap")
		})
		s.stop()
	}
}

// surround adds a log with files before and after a span. Its
// checkpoint is as old as a curator lets one get.
func surround(b *testing.B, root string, files int, span event.Span, window uint64) {
	disk, err := host.OpenDir(root)
	check(b, err)
	defer disk.Close()
	a := archive.Directory{FS: disk}
	cluster, err := manifest.Owner(disk, "1")
	check(b, err)
	life, log := manifest.Life{Chronicle: "bench", Story: "s", Incarnation: 1}, manifest.Log{Name: "9", Cluster: cluster}
	x := manifest.NewIndex(cluster, 0)
	check(b, a.Put(manifest.Path(log.Name), archive.FileName{}, func(w io.Writer) error {
		out, at := bufio.NewWriter(w), manifest.Cursor{}
		add := func(r manifest.Record) {
			r.Seq = at.Records + 1
			n, _ := out.Write(r.Line())
			at = (manifest.Cursor{Records: r.Seq, Bytes: at.Bytes + int64(n)})
			if int(r.Seq) <= files-max(files/33, min(files, 4096)) {
				x.Add(manifest.News{Log: log.Name, Cursor: at, Records: []manifest.Record{r}})
			}
		}
		add(log.Opening(0))
		for i := range uint64(files) {
			start := span.Start - (uint64(files)/2-i)*window
			if start >= span.Start {
				start += span.End - span.Start
			}
			name := archive.FileName{StartSecond: start / 1e9, Group: 9, Process: span.Start, Incarnation: 1, Sequence: i}
			add(manifest.Publication(life, manifest.File{Path: life.Dir() + "/" + name.String(), Span: event.Span{Start: start, End: start + window}, Events: 300, Bytes: 60_000}, window))
		}
		return out.Flush()
	}))
	check(b, a.Put(manifest.Checkpoint{Records: x.Records()}.Path(), archive.FileName{}, func(w io.Writer) error { return x.WriteCheckpoint(w, nil, manifest.PageFiles) }))
}
