package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// benchServer starts a server on an empty directory, and points later commands at it.
func benchServer(b *testing.B) (stop func()) {
	b.Setenv("TIDEMARK_TOKEN", benchToken)
	data := filepath.Join(b.TempDir(), "data")
	server := launch(b, exec.Command("tidemark", "serve", "--data", data, "--listen", anyPort, "--http", anyPort))
	b.Setenv("TIDEMARK_SERVER", server.address())
	return func() {
		server.kill()
		check(b, os.RemoveAll(data))
	}
}

// BenchmarkShipBacklog sends one file of 128-byte lines by append and by ship in turn, each to a new server.
func BenchmarkShipBacklog(b *testing.B) {
	const lines = 2_000_000
	path := filepath.Join(b.TempDir(), "app.log")
	file, err := os.Create(path)
	check(b, err)
	_, err = file.WriteString(strings.Repeat(strings.Repeat("x", 127)+"\n", lines))
	check(b, err)
	check(b, file.Sync()) // A backlog is on the disk already.
	var took, cpu [2]time.Duration
	for b.Loop() {
		for i, args := range [][]string{{"append", "c", "s", path}, {"ship", "c", "--state", b.TempDir(), "--file", path, "--once"}} {
			stop := benchServer(b)
			began := time.Now()
			state := launch(b, exec.Command("tidemark", args...)).exits(exitDone).cmd.ProcessState
			took[i], cpu[i] = took[i]+time.Since(began), cpu[i]+state.UserTime()+state.SystemTime()
			stop()
		}
	}
	for i, command := range []string{"append", "ship"} {
		b.ReportMetric(float64(b.N*lines)/took[i].Seconds(), command+"-lines/s")
		b.ReportMetric(float64(cpu[i])/float64(b.N*lines), command+"-cpu-ns/line")
	}
	b.ReportMetric(float64(took[0])/float64(took[1]), "ship/append")
}

// BenchmarkShipIdle has a shipper send 1,000 logs with two rotations each, and then watches it for 30 s.
func BenchmarkShipIdle(b *testing.B) {
	const logs, watch = 1000, 30 * time.Second
	defer benchServer(b)()
	dir := b.TempDir()
	for i := range logs {
		for age, ending := range []string{"", ".1", ".2"} {
			check(b, os.WriteFile(fmt.Sprintf("%s/%d.log%s", dir, i, ending), []byte(numberedLines(100*age, 100*age+100)), 0o600))
		}
	}
	args := []string{"ship", "c", "--state", b.TempDir(), "--file", dir + "/*.log"}
	shipper := launch(b, exec.Command("tidemark", args...))
	for stored := ""; strings.Count(stored, "\n") < 300*logs; time.Sleep(time.Second) {
		replay := launch(b, exec.Command("tidemark", "replay", "c", "-o", "raw"))
		<-replay.ended
		stored = replay.stdout.String()
	}
	process, err := procfs.NewProc(shipper.cmd.Process.Pid)
	check(b, err)
	before, err := process.Stat()
	check(b, err)
	for b.Loop() {
		time.Sleep(watch)
	}
	after, err := process.Stat()
	check(b, err)
	b.ReportMetric(100*(after.CPUTime()-before.CPUTime())/b.Elapsed().Seconds(), "%-of-a-core")
	b.ReportMetric(float64(after.ResidentMemory())/(1<<20), "MiB")
	b.ReportMetric(float64(peakKiBOf(b, &running{child: shipper}))/(1<<10), "peak-MiB")
}
