package wal

import (
	"fmt"
	"testing"

	"github.com/tidemark-log/tidemark/sim"
)

func markOn(disk *sim.Disk) (*Marker, string) {
	marker, mark, err := ReadMark(disk.FaultyFS())
	ok(err)
	return marker, string(mark)
}

func TestAMarkThatIsInterruptedLeavesTheOneBefore(t *testing.T) {
	for seed := range uint64(200) {
		disk := sim.NewDisk(seed)
		durable := ""
		for i := range 6 {
			marker, found := markOn(disk)
			next := fmt.Sprintf("%0*d", 600*i+1, i)
			if found != durable && found != fmt.Sprintf("%0*d", 600*(i-1)+1, i-1) {
				t.Fatalf("seed %d: found %.8q, want %.8q or the one after", seed, found, durable)
			}
			durable = found
			if !killedAt(disk, int(seed+uint64(i))%8, func() { ok(marker.Write([]byte(next))) }) {
				if disk.PowerCut(); string(must(second(ReadMark(disk.FS())))) != next {
					t.Fatalf("seed %d: a mark that was written is gone", seed)
				}
			}
			disk.PowerCut()
		}
	}
}

func second[A, B any](_ A, b B, err error) (B, error) { return b, err }

func TestADamagedMarkGivesWayAndANewerOneIsRefused(t *testing.T) {
	disk := sim.NewDisk(1)
	marker, _ := markOn(disk)
	ok(marker.Write([]byte("older")))
	ok(marker.Write([]byte("newer")))
	all := filesOf(disk)
	for at := range markHeaderBytes + len("newer") {
		if _, got := markOn(all.with("mark.0", flipped(all["mark.0"], at, 1)).disk()); got != "older" {
			t.Fatalf("with byte %d damaged: got %q", at, got)
		}
	}
	future := []byte(all["mark.0"][:markHeaderBytes+len("newer")])
	future[8] = markVersion + 1
	le.PutUint32(future[12:], markChecksum(future))
	_, _, err := ReadMark(all.with("mark.0", string(future)).disk().FS())
	is(t, err, ErrNewer)
}

func TestAFullDiskTakesAMark(t *testing.T) {
	disk := sim.NewDisk(1)
	marker, _ := markOn(disk)
	ok(marker.Write(nil))
	ok(marker.Write(nil))
	disk.SetCapacity(0)
	marker, _ = markOn(disk)
	is(t, marker.Write(make([]byte, 1000)), nil)
}
