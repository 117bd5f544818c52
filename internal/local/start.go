package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidemark-log/tidemark/runtime/config"
)

const pollInterval, mostOutputBytes = 10 * time.Millisecond, 1 << 20

// Start runs program for each daemon that is not running, and returns when all
// are ready. If a daemon fails or ctx ends, it kills the daemons that it has started.
func (c *Cluster) Start(ctx context.Context, program string, graphers bool) (err error) {
	for _, dir := range []string{logsName, pidsName} {
		err = errors.Join(err, os.MkdirAll(c.path(dir), 0o700))
	}
	if c.Archive == "" && !c.InStores() {
		err = errors.Join(err, os.MkdirAll(c.ArchiveDir(), 0o700))
	}
	s := &starter{Cluster: c, program: program, exits: make(chan *process, len(c.Daemons))}
	for _, wave := range c.waves() {
		wave = slices.DeleteFunc(wave, func(d *Daemon) bool { return d.Role == config.Grapher && !graphers })
		if err == nil {
			err = errors.Join(s.startAll(ctx, wave), c.Save())
		}
	}
	if err != nil {
		for _, p := range s.started {
			_ = p.cmd.Process.Kill() // It may have ended.
			<-p.ended
		}
	}
	return err
}

// waves orders the start. The visors that are members need each other, and new
// visors need the members. Graphers and players begin by reading from the stores.
func (c *Cluster) waves() [][]*Daemon {
	waves := [][]*Daemon{nil}
	for _, d := range c.Of(config.Visor) {
		if c.hasCatalog(d) {
			waves[0] = append(waves[0], d)
		} else {
			waves = append(waves, []*Daemon{d})
		}
	}
	return append(waves, c.Of(config.Store), c.Of(config.Grapher, config.Player, config.Keeper))
}

// IsNew reports whether no start has got as far as a catalog.
func (c *Cluster) IsNew() bool {
	return c.ID == 0 && !slices.ContainsFunc(c.Of(config.Visor), c.hasCatalog)
}

func (c *Cluster) hasCatalog(d *Daemon) bool {
	_, err := os.Stat(c.path(d.Name(), "catalog"))
	return err == nil
}

func (c *Cluster) args(d *Daemon) []string {
	args := []string{string(d.Role), "--data", d.Name(), "--listen", d.Listen, "--http", d.HTTP, "--pid-file", c.pidFile(*d)}
	for _, v := range c.Of(config.Visor) {
		if v != d && v.Listen != anyPort && c.hasCatalog(v) {
			args = append(args, "--join", v.Listen)
		}
	}
	if c.Config != "" {
		args = append(args, "--config", c.Config)
	}
	sets := slices.Clone(c.Sets)
	switch {
	case d.Role == config.Visor:
		args = append(args, "--peer-listen", d.Peer)
	case c.InStores():
		sets = append(sets, "archive=stores")
	case d.Role == config.Grapher:
		sets = append(sets, "grapher.hdf5_archive_dir="+c.ArchiveDir())
	case d.Role == config.Player:
		sets = append(sets, "player.story_files_dir="+c.ArchiveDir())
	}
	if c.Groups > 1 && d.Role != config.Visor && d.Role != config.Store {
		sets = append(sets, fmt.Sprintf("%s.recording_group=%d", d.Role, 1+(d.Number-1)%c.Groups))
	}
	for _, set := range sets {
		args = append(args, "--set", set)
	}
	return args
}

type starter struct {
	*Cluster
	program string
	started []*process
	exits   chan *process
}

type process struct {
	*Daemon
	cmd      *exec.Cmd
	log      string
	logStart int64 // Earlier runs wrote up to here.
	ended    chan struct{}
}

func (s *starter) startAll(ctx context.Context, daemons []*Daemon) error {
	first := len(s.started)
	for _, d := range daemons {
		pid, err := s.PID(*d)
		if err == nil && pid == 0 {
			err = s.launch(d)
		}
		if err != nil {
			return err
		}
	}
	for waiting := slices.Clone(s.started[first:]); len(waiting) > 0; waiting = slices.DeleteFunc(waiting, (*process).isReady) {
		select {
		case p := <-s.exits:
			return fmt.Errorf("%s has ended (%v); %s says:\n%s", p.Name(), p.cmd.ProcessState, p.log, p.output())
		case <-ctx.Done():
			return fmt.Errorf("%w while waiting for %s; see %s", context.Cause(ctx), waiting[0].Name(), waiting[0].log)
		case <-time.After(pollInterval):
		}
	}
	return nil
}

func (s *starter) launch(d *Daemon) error {
	p := &process{Daemon: d, cmd: exec.Command(s.program, s.args(d)...), log: s.Log(*d), ended: make(chan struct{})}
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p.logStart, err = log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = s.Dir, log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // The daemon must outlive the terminal.
	if err := p.cmd.Start(); err != nil {
		return err
	}
	s.started = append(s.started, p)
	go func() {
		_ = p.cmd.Wait() // The process's state has the outcome.
		close(p.ended)
		s.exits <- p
	}()
	return nil
}

// output returns the start of what this run has logged, which is where it says
// that it is ready or why it is not.
func (p *process) output() string {
	log, err := os.Open(p.log)
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	text, _ := io.ReadAll(io.NewSectionReader(log, p.logStart, mostOutputBytes)) // What could be read is all that there is to go by.
	return strings.TrimSpace(string(text))
}

var readyLine = regexp.MustCompile(`(?m)^tidemark .* is ready on (\S+) \(.*?(?:peers on (\S+), )?HTTP on (\S+), `)

// isReady also notes the ports that the daemon has got.
func (p *process) isReady() bool {
	match := readyLine.FindStringSubmatch(p.output())
	if match != nil {
		p.Listen, p.Peer, p.HTTP = match[1], match[2], match[3]
	}
	return match != nil
}
