package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"sync"
	"time"
)

// trial is one workload on one system, in a new directory and with a new server.
type trial struct {
	*bench
	system system
	round  int
	dir    string

	cancel   func()
	process  *process
	profiler *profiler
	// closers are called before the server is stopped.
	closers []func()
	samples []sample
}

// run returns the trial's samples, if all that was read back was right.
func (t *trial) run(ctx context.Context, work func(context.Context, *trial) error) (_ []sample, err error) {
	t.dir, err = os.MkdirTemp(t.scratch, t.system.name+"-")
	if err != nil {
		return nil, err
	}
	ctx, t.cancel = context.WithCancel(ctx)
	err = work(ctx, t)
	t.cancel()
	var closing sync.WaitGroup
	for _, closer := range t.closers {
		closing.Go(closer)
	}
	closing.Wait()
	if t.process != nil {
		if output := t.process.stop(); err != nil {
			err = fmt.Errorf("%w\nthe server's last lines:\n%s", err, output)
		}
	}
	if err := errors.Join(err, os.RemoveAll(t.dir), syncDir(t.scratch)); err != nil {
		return nil, err
	}
	time.Sleep(t.rest())
	return t.samples, nil
}

// rest is the pause after a trial. A virtual machine may take seconds to return freed page cache
// to its host, and until then that memory is far cheaper to fill for whoever comes next.
func (t *trial) rest() time.Duration {
	const bytesPerSecond, longest = 256 << 20, 10 * time.Second
	var freed int64
	for _, s := range t.samples {
		freed = max(freed, int64(s.DiskBytes))
	}
	return min(time.Duration(freed/bytesPerSecond)*time.Second, longest)
}

// syncDir keeps the cost of one trial's removal out of the next one's syncs.
func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// launch starts the trial's server, and returns the groups of the line that says it is ready.
func (t *trial) launch(ctx context.Context, cmd *exec.Cmd, ready string) (groups []string, err error) {
	t.process, groups, err = startProcess(ctx, cmd, regexp.MustCompile(ready))
	if err != nil {
		return nil, err
	}
	go func() {
		<-t.process.ended
		t.cancel() // or a client might wait for ever
	}()
	return groups, nil
}

// outcome is what timed work says of itself.
type outcome struct {
	events    uint64
	latencies []time.Duration
	cutShort  bool
}

// measure times work, and records a sample of it in the given row.
func (t *trial) measure(row string, work func() (outcome, error)) error {
	runtime.GC() // of what came before
	endProfiles, err := t.profiler.begin(fmt.Sprintf("%s-%d", row, t.round))
	if err != nil {
		return err
	}
	server, client, errBefore := t.cpuTimes()
	began := time.Now()
	o, err := work()
	elapsed := time.Since(began)
	serverAfter, clientAfter, errAfter := t.cpuTimes()
	if err := errors.Join(err, errBefore, errAfter, endProfiles()); err != nil {
		return err
	}
	s := t.newSample(row, o.events, elapsed)
	s.CutShort = o.cutShort
	s.ServerCPU, s.ClientCPU = s.perMillion(serverAfter-server), s.perMillion(clientAfter-client)
	s.setLatencies(o.latencies)
	s.PeakBytes, err = peakResidentBytes(t.process.cmd.Process.Pid)
	if err != nil {
		return err
	}
	s.DiskBytes, err = diskBytes(t.dir)
	t.samples = append(t.samples, s)
	return err
}

func (t *trial) newSample(row string, events uint64, elapsed time.Duration) sample {
	return sample{Row: row, System: t.system.name, Round: t.round, Events: events, Seconds: elapsed.Seconds()}
}

func (t *trial) cpuTimes() (server, client time.Duration, err error) {
	server, err = cpuTime(t.process.cmd.Process.Pid)
	if err == nil {
		client, err = cpuTime(os.Getpid())
	}
	return server, client, err
}
