package manifest

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/tidemark-log/tidemark/sim"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

const cluster = 77

// publish returns the record of a file whose events run from n to n+9.
func publish(story string, incarnation, n uint64) Record {
	return Record{
		Op: OpPublish, Chronicle: new("c"), Story: &story, File: fmt.Sprintf("c/%s/%d", story, n),
		Start: &n, End: n + 30, Events: 2, Incarnation: incarnation, First: n, Last: n + 9, Bytes: 4096,
	}
}

// linesOf returns the lines of log "1" with these records after its first.
func linesOf(records ...Record) (lines [][]byte) {
	for i, r := range append([]Record{{Op: OpOpen, Writer: "1", Version: version, Cluster: cluster}}, records...) {
		r.Seq = uint64(i + 1)
		lines = append(lines, r.Line())
	}
	return lines
}

func threeFiles() [][]byte {
	return linesOf(publish("s", 1, 0), publish("s", 1, 10), publish("s", 1, 20))
}

// diskWith returns a disk whose log "1" is made of these sections.
func diskWith(sections ...[]byte) *sim.Disk {
	d := sim.NewDisk(1)
	ok(d.FS().Mkdir(Dir))
	f := must(d.FS().Create(Path("1")))
	must(f.WriteAt(slices.Concat(sections...), 0))
	ok(f.Close())
	return d
}

func readAll(d *sim.Disk) News { return Read(d.FaultyFS(), cluster, "1", Cursor{}) }

func textOf(d *sim.Disk, log string) string {
	f := must(d.FS().Open(Path(log)))
	defer func() { ok(f.Close()) }()
	return string(must(io.ReadAll(io.NewSectionReader(f, 0, must(f.Size())))))
}

func numbers(n News) (seqs []uint64) {
	for _, r := range n.Records {
		seqs = append(seqs, r.Seq)
	}
	return seqs
}

// failNth fails one call, counting from 0, and says afterwards which it was.
func failNth(d *sim.Disk, n int, takeEffect bool) (which func() sim.Op) {
	var failed sim.Op
	d.FailIf(func(op sim.Op, _ string) (error, bool) {
		if n--; n == -1 {
			failed = op
			return sim.ErrIO, takeEffect
		}
		return nil, false
	})
	return func() sim.Op {
		d.FailIf(nil)
		return failed
	}
}
