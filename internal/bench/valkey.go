package bench

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// Valkey measures Valkey Streams, syncing every write, in a new server under
// parent. The load comes from the valkey-benchmark beside the program, which
// costs Valkey less than a client in Go would.
func Valkey(ctx context.Context, program, parent string, load Load) (Result, error) {
	return inNewDir(parent, func(dir string) (r Result, err error) {
		cmd := exec.CommandContext(ctx, program, "-")
		port, password, err := ConfigureValkey(cmd, dir)
		if err != nil {
			return r, err
		}
		s := server{cmd: cmd}
		if _, err := s.start(regexp.MustCompile("Ready to accept connections")); err != nil {
			return r, err
		}
		defer func() { r.PeakBytes = s.stop() }()
		return valkeyClient{filepath.Join(filepath.Dir(program), "valkey-benchmark"), port, password}.measure(ctx, load)
	})
}

// Snapshots and rewrites would only cost Valkey time. Whoever reaches a Valkey server
// can write files as its user, hence the password.
const valkeyConfig = `bind 127.0.0.1
port %s
requirepass %s
appendonly yes
appendfsync always
save ""
auto-aof-rewrite-percentage 0
`

// ConfigureValkey has the command "valkey-server -" sync every write to dir, and listen on a free port of loopback.
func ConfigureValkey(cmd *exec.Cmd, dir string) (port, password string, _ error) {
	free, err := net.Listen("tcp", "127.0.0.1:0") // To Valkey, port 0 means none.
	if err != nil {
		return "", "", err
	}
	port, password = strconv.Itoa(free.Addr().(*net.TCPAddr).Port), rand.Text()
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(fmt.Sprintf(valkeyConfig, port, password))
	return port, password, free.Close()
}

type valkeyClient struct{ program, port, password string }

// measure gives Valkey the settings with which it did best. It syncs once in each
// turn of its event loop and reads little from one connection in a turn, so its
// appends need many connections. Its replays read the same entries again and
// again, from the processor's cache.
func (v valkeyClient) measure(ctx context.Context, load Load) (r Result, err error) {
	r.Append, err = v.run(ctx, 50, 1000, load.Events, "XADD", story, "*", "d", strings.Repeat("x", load.Size))
	if err != nil {
		return r, err
	}
	for _, each := range []struct{ connections, pipeline, count int }{{1, 4, 1000}, {4, 16, 100}} {
		count := min(each.count, load.Events)
		rate, err := v.run(ctx, each.connections, each.pipeline, load.Events/count, "XRANGE", story, "-", "+", "COUNT", strconv.Itoa(count))
		if err != nil {
			return r, err
		}
		r.Replay = max(r.Replay, rate*float64(count))
	}
	return r, nil
}

// run returns the requests a second.
func (v valkeyClient) run(ctx context.Context, connections, pipeline, requests int, command ...string) (float64, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, v.program, append([]string{
		"-h", "127.0.0.1", "-p", v.port, "-a", v.password, "--csv",
		"-c", strconv.Itoa(connections), "-P", strconv.Itoa(pipeline), "-n", strconv.Itoa(requests),
	}, command...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return 0, fmt.Errorf("%s: %w: %s", v.program, err, &stderr)
	}
	rows, err := csv.NewReader(bytes.NewReader(out)).ReadAll()
	if err != nil || len(rows) != 2 || len(rows[0]) < 2 || rows[0][1] != "rps" {
		return 0, errors.Join(fmt.Errorf("%s printed no rate: %.200q", v.program, out), err)
	}
	return strconv.ParseFloat(rows[1][1], 64)
}
