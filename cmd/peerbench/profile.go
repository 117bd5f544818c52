package main

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"

	"golang.org/x/sys/unix"
)

//go:embed embedded/profile.go.txt
var profileHook []byte

// profilingOverlay returns the flag with which go build adds the hook to the tree's server.
func profilingOverlay(tree, scratch string) (string, error) {
	hook, overlay := filepath.Join(scratch, "profile.go.txt"), filepath.Join(scratch, "overlay.json")
	text, err := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(tree, "cmd/tidemark/peerbench_profile.go"): hook}})
	return "-overlay=" + overlay, errors.Join(err, os.WriteFile(hook, profileHook, 0o666), os.WriteFile(overlay, text, 0o666))
}

// profiler takes CPU profiles of this process and of a server that has the hook. A nil one takes none.
type profiler struct {
	dir          string
	ours, theirs *os.File
}

func attachProfiler(cmd *exec.Cmd, dir string) (*profiler, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	p := &profiler{dir, os.NewFile(uintptr(ends[0]), "profiler"), os.NewFile(uintptr(ends[1]), "profiler")}
	cmd.ExtraFiles = []*os.File{p.theirs}
	return p, nil
}

func (p *profiler) begin(name string) (end func() error, err error) {
	if p == nil {
		return func() error { return nil }, nil
	}
	_ = p.theirs.Close() // so that the server's death ends a read; it may be closed already
	if err := p.tell(filepath.Join(p.dir, name+"-server.prof")); err != nil {
		return nil, err
	}
	client, err := os.Create(filepath.Join(p.dir, name+"-client.prof"))
	if err != nil {
		return nil, err
	}
	return func() error {
		pprof.StopCPUProfile()
		return errors.Join(client.Close(), p.tell(""))
	}, pprof.StartCPUProfile(client)
}

func (p *profiler) tell(line string) error {
	if _, err := fmt.Fprintln(p.ours, line); err != nil {
		return err
	}
	answer, err := bufio.NewReader(p.ours).ReadString('\n')
	if err == nil && answer != "\n" {
		return fmt.Errorf("profiling the server: %s", answer)
	}
	return err
}

func (p *profiler) close() { _, _ = p.ours.Close(), p.theirs.Close() }
