package bench

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"syscall"

	"github.com/tidemark-log/tidemark/client"
)

// server is a process that lives for one round, in a directory of its own.
type server struct {
	cmd    *exec.Cmd
	stderr bytes.Buffer
}

// start returns once the server has printed a line that matches, and what the
// match's groups were.
func (s *server) start(ready *regexp.Regexp) ([]string, error) {
	s.cmd.Stderr = &s.stderr
	stdout, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	last := ""
	for lines := bufio.NewScanner(stdout); lines.Scan(); last = lines.Text() {
		if match := ready.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, stdout) }() // This ends when stop closes the pipe.
			return match, nil
		}
	}
	s.stop()
	return nil, fmt.Errorf("%s did not start: %s%s", s.cmd.Path, &s.stderr, last)
}

// stop returns the most that the process had resident.
func (s *server) stop() (peakBytes int64) {
	_, _ = s.cmd.Process.Kill(), s.cmd.Wait()                             // It may have ended, and its data is thrown away.
	peak := int64(s.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // 32 bits on some processors
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}

func inNewDir(parent string, round func(dir string) (Result, error)) (Result, error) {
	dir, err := os.MkdirTemp(parent, "tidemark-bench-")
	if err != nil {
		return Result{}, err
	}
	r, err := round(dir)
	return r, errors.Join(err, os.RemoveAll(dir))
}

// Tidemark measures a new server, which it starts under parent as "program serve"
// with the given arguments.
func Tidemark(ctx context.Context, program string, args []string, parent string, load Load) (Result, error) {
	return inNewDir(parent, func(dir string) (r Result, err error) {
		token := rand.Text()
		args := append([]string{"serve", "--data", dir, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}, args...)
		s := server{cmd: exec.CommandContext(ctx, program, args...)}
		s.cmd.Env = append(os.Environ(), "TIDEMARK_TOKEN="+token)
		ready, err := s.start(regexp.MustCompile(`ready on (\S+)`))
		if err != nil {
			return r, err
		}
		defer func() { r.PeakBytes = s.stop() }()
		c, err := client.Connect(ctx, client.Options{Servers: ready[1:], Token: token})
		if err != nil {
			return r, err
		}
		r, err = Measure(ctx, c, load)
		return r, errors.Join(err, c.Close())
	})
}
