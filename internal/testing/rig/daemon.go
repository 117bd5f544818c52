package rig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
)

// The ports that every daemon has on its host.
const (
	port     = "7600"
	httpPort = "7601"
)

// Daemon is a role on a host of its own. Only one goroutine may start and kill it.
type Daemon struct {
	Host
	Role string

	cluster *Cluster
	flags   []string
	run     *run // the latest
}

// run is one process of a daemon.
type run struct {
	process *os.Process
	logFrom int64 // the size of the log when it began
	killed  atomic.Bool
	ended   chan struct{}
}

// Addr returns where clients and members reach the daemon.
func (d *Daemon) Addr() string { return d.IP() + ":" + port }

func (d *Daemon) dataDir() string { return filepath.Join(d.cluster.Dir, d.Name) }
func (d *Daemon) logPath() string { return d.dataDir() + ".log" }

// Start starts a process, and does not wait for it to be ready. If it ends
// without being killed, so does the cluster's context.
func (d *Daemon) Start() error {
	log, err := os.OpenFile(d.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	before, err := log.Stat()
	if err != nil {
		return err
	}
	cmd := d.command(d.cluster.program, d.arguments()...)
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, d.cluster.environment()
	if err := cmd.Start(); err != nil {
		return err
	}
	r := &run{process: cmd.Process, logFrom: before.Size(), ended: make(chan struct{})}
	d.run = r
	go func() {
		defer close(r.ended)
		_ = cmd.Wait()
		if !r.killed.Load() { // the state says how it went
			d.cluster.fail(fmt.Errorf("%s ended by itself, with %v; see %s", d.Name, cmd.ProcessState, d.logPath()))
		}
	}()
	return nil
}

func (d *Daemon) arguments() []string {
	data := "--data"
	if d.Role == "store" {
		data = "--disk"
	}
	return append([]string{
		d.Role, data, d.dataDir(), "--listen", d.Addr(), "--http", d.IP() + ":" + httpPort,
		"--tls", d.cluster.tlsDir(), "--config", d.cluster.configFile(), "--log-format", "json",
	}, d.flags...)
}

// AwaitReady returns when the latest process has said that it is.
func (d *Daemon) AwaitReady(ctx context.Context) error {
	return Await(ctx, d.Name+" to be ready", func(context.Context) error {
		log, err := os.ReadFile(d.logPath())
		if err == nil && !bytes.Contains(log[d.run.logFrom:], []byte("ready on")) {
			return fmt.Errorf("%s does not say so", d.logPath())
		}
		return err
	})
}

// Kill ends the process as a crash would, if there is one.
func (d *Daemon) Kill() {
	if r := d.run; r != nil {
		r.killed.Store(true)
		_ = r.process.Kill() // it may have ended
		<-r.ended
	}
}

// Pause stops the process. Its kernel still takes connections for it.
func (d *Daemon) Pause() error { return d.run.process.Signal(syscall.SIGSTOP) }

// Resume ends a pause.
func (d *Daemon) Resume() error { return d.run.process.Signal(syscall.SIGCONT) }

// Wipe removes the data of a daemon that has been killed.
func (d *Daemon) Wipe() error { return os.RemoveAll(d.dataDir()) }

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// PeakMemory returns the most bytes that the process has had resident.
func (d *Daemon) PeakMemory() (int64, error) { return PeakMemoryOf(d.run.process) }

// PeakMemoryOf returns the most bytes that a process has had resident.
func PeakMemoryOf(p *os.Process) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	match := peakLine.FindSubmatch(status)
	if match == nil {
		return 0, fmt.Errorf("the status of process %d has no VmHWM: %v", p.Pid, err)
	}
	kib, err := strconv.ParseInt(string(match[1]), 10, 64)
	return kib << 10, err
}

// crashLine finds what the Go runtime prints. The daemons' own lines are JSON.
var crashLine = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: ).*|http: panic serving.*`)

func (d *Daemon) checkLog() error {
	if d.run == nil {
		return nil
	}
	log, err := os.ReadFile(d.logPath())
	if line := crashLine.Find(log); line != nil {
		return fmt.Errorf("%s has %.200q", d.logPath(), line)
	}
	return err
}
