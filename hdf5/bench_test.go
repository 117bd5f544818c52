package hdf5_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/tidemark-log/tidemark/hdf5"
)

// The files are in memory but far larger than the caches, as is the input.
const benchRows, benchPayloadBytes = 1_000_000, 128

func benchInput() []hdf5.Row {
	rows, payloads := slices.Collect(uniform(benchRows, 0)), noise(0, benchRows*benchPayloadBytes)
	for i := range rows {
		rows[i].Payload = payloads[i*benchPayloadBytes:][:benchPayloadBytes]
	}
	return rows
}

func reportRows(b *testing.B) {
	b.SetBytes(benchRows * benchPayloadBytes)
	b.ReportMetric(float64(b.N)*benchRows/1e6/b.Elapsed().Seconds(), "Mrows/s")
}

func benchmarkWrite(b *testing.B, rows []hdf5.Row) {
	file := bytes.NewBuffer(encode(b, slices.Values(rows)))
	b.ReportAllocs()
	for b.Loop() {
		file.Reset()
		if _, err := hdf5.Write(file, slices.Values(rows)); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	benchmarkWrite(b, benchInput())
	reportRows(b)
}

func BenchmarkScan(b *testing.B) {
	f := open(b, encode(b, slices.Values(benchInput())))
	for _, bufferBytes := range []int{1 << 10, 64 << 10, 1 << 20} {
		b.Run(fmt.Sprintf("buffer=%dKiB", bufferBytes>>10), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := drain(f.Scan(0, f.Len(), bufferBytes)); err != nil {
					b.Fatal(err)
				}
			}
			reportRows(b)
		})
	}
}

func BenchmarkSearch(b *testing.B) {
	f := open(b, encode(b, uniform(benchRows, benchPayloadBytes)))
	b.ReportAllocs()
	for time := uint64(0); b.Loop(); time += 1_234_567 {
		if _, err := f.Search(time % (10 * benchRows)); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkTinyWrite(b *testing.B) { benchmarkWrite(b, sized(20, 30)) }

func BenchmarkTinyOpenAndScan(b *testing.B) {
	file := encode(b, slices.Values(sized(20, 30)))
	b.ReportAllocs()
	for b.Loop() {
		f, err := tryOpen(file)
		if err == nil {
			_, err = drain(f.Scan(0, f.Len(), 64<<10))
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkColumns packs and unpacks a day of one node's logs.
func BenchmarkColumns(b *testing.B) {
	rows, text := logRows(0, 50_000), 0
	for _, r := range rows {
		text += len(r.Payload)
	}
	for _, layout := range columnLayouts {
		for _, hard := range []bool{false, true} {
			o, name := hdf5.Options{Layout: layout, Hard: hard}, fmt.Sprint(layout, "/hard=", hard)
			file := pack(b, o, rows)
			b.Run(name+"/pack", func(b *testing.B) {
				b.SetBytes(int64(text))
				for b.Loop() {
					_, err := o.Write(io.Discard, slices.Values(rows))
					must(b, err)
				}
				b.ReportMetric(float64(len(file))/float64(len(rows)), "B/row")
			})
			b.Run(name+"/unpack", func(b *testing.B) {
				b.SetBytes(int64(text))
				for f := open(b, file); b.Loop(); {
					_, err := drain(f.Scan(0, f.Len(), 0))
					must(b, err)
				}
			})
		}
	}
}
