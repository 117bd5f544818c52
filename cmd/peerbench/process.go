package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const startTimeout = time.Minute

// process is a server that lives for one trial.
type process struct {
	cmd *exec.Cmd
	// last is the end of its output, which may be read once ended is closed.
	last  []string
	ended chan struct{}
}

// startProcess returns once the program has printed a line that matches ready, with the match's groups.
func startProcess(ctx context.Context, cmd *exec.Cmd, ready *regexp.Regexp) (*process, []string, error) {
	// In its own group it is spared the terminal's interrupt, and it does not outlive us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	p, matched := &process{cmd: cmd, ended: make(chan struct{})}, make(chan []string, 1)
	go p.watch(output, ready, matched)
	select {
	case match := <-matched:
		return p, match, nil
	case <-p.ended:
	case <-ctx.Done():
	case <-time.After(startTimeout):
	}
	return nil, nil, fmt.Errorf("%s did not start:\n%s", cmd.Path, p.stop())
}

func (p *process) watch(output io.Reader, ready *regexp.Regexp, matched chan<- []string) {
	defer close(p.ended)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		p.last = append(p.last[max(0, len(p.last)-9):], lines.Text())
		if match := ready.FindStringSubmatch(lines.Text()); match != nil && matched != nil {
			matched <- match[1:]
			matched = nil
		}
	}
	_, _ = io.Copy(io.Discard, output) // what follows an overlong line
}

// stop kills the process, whose data is thrown away, and returns the end of its output.
func (p *process) stop() string {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
	_ = p.cmd.Wait() // it reports the kill
	return strings.Join(p.last, "\n")
}

// cpuTime returns the user and system time of all a process's threads.
func cpuTime(pid int) (time.Duration, error) {
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &t) // the id that clock_getcpuclockid(3) gives
	return time.Duration(t.Nano()), os.NewSyscallError("clock_gettime", err)
}

func peakResidentBytes(pid int) (float64, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := p.NewStatus()
	return float64(status.VmHWM), err
}

// eachFile visits the files of a server that may be removing some.
func eachFile(dir string, visit func(path string) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = visit(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// diskBytes counts allocated blocks, as du does.
func diskBytes(dir string) (total float64, err error) {
	err = eachFile(dir, func(path string) error {
		var stat unix.Stat_t
		err := unix.Stat(path, &stat)
		total += 512 * float64(stat.Blocks)
		return err
	})
	return total, err
}
