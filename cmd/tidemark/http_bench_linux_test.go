package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

const benchToken = "bench"

// BenchmarkGigabyte loads one file of 128-byte lines by append and by curl, each into a new server.
func BenchmarkGigabyte(b *testing.B) {
	const size, lineBytes = 1_000_000_000, 128
	input, curl := filepath.Join(b.TempDir(), "input"), testtools.Program(b, "curl")
	file, err := os.Create(input)
	check(b, err)
	var block bytes.Buffer
	for i := range size / lineBytes {
		fmt.Fprintf(&block, "%0*d\n", lineBytes-1, i)
		if block.Len() >= 1<<20 || i == size/lineBytes-1 {
			_, err = block.WriteTo(file)
			check(b, err)
		}
	}
	check(b, file.Sync())
	check(b, file.Close())
	var byCommand, byHTTP loadCost
	for b.Loop() {
		byCommand.add(b, func(server *running) *exec.Cmd {
			return exec.Command("tidemark", "append", "c", "s", input, "--server", server.address())
		})
		byHTTP.add(b, func(server *running) *exec.Cmd {
			return exec.Command(curl, "-qsSf", "--noproxy", "*", "--oauth2-bearer", benchToken, "-X", "POST", "-T", input,
				"http://"+server.fact(`HTTP on ([^,]+)`)+eventsPath)
		})
	}
	b.ReportMetric(0, "ns/op")
	for name, cost := range map[string]loadCost{"append": byCommand, "HTTP": byHTTP} {
		b.ReportMetric(float64(b.N)*size/1e6/cost.took.Seconds(), name+"-MB/s")
		b.ReportMetric(float64(cost.peakKiB>>10), name+"-server-peak-MiB")
	}
	b.ReportMetric(byCommand.took.Seconds()/byHTTP.took.Seconds(), "HTTP/append")
}

type loadCost struct {
	took    time.Duration
	peakKiB int
}

func (c *loadCost) add(b *testing.B, load func(server *running) *exec.Cmd) {
	b.Setenv("TIDEMARK_TOKEN", benchToken)
	data := filepath.Join(b.TempDir(), "data")
	defer os.RemoveAll(data)
	server := &running{child: launch(b, exec.Command("tidemark", "serve", "--data", data, "--listen", anyPort, "--http", anyPort))}
	defer server.kill()
	server.address()
	began := time.Now()
	launch(b, load(server)).exits(0)
	c.took += time.Since(began)
	c.peakKiB = max(c.peakKiB, peakKiBOf(b, server))
}

func peakKiBOf(b *testing.B, server *running) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.cmd.Process.Pid))
	check(b, err)
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	check(b, err)
	return peak
}
