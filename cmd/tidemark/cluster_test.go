package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark-log/tidemark/internal/local"
)

// startCluster starts a local cluster, which does not outlive the test.
func (s *sandbox) startCluster(args ...string) (output string) {
	s.t.Helper()
	s.t.Cleanup(func() { s.killCluster(func(local.Daemon) bool { return true }) })
	output = s.run(append([]string{"cluster", "start"}, args...)...)
	s.server = readyLine.FindStringSubmatch(output)[1]
	return output
}

func (s *sandbox) killCluster(doomed func(local.Daemon) bool) {
	c, err := local.Open(s.path("tidemark-cluster"), false)
	if err != nil {
		return // it has been cleaned
	}
	defer c.Close()
	for _, d := range c.Daemons {
		eventually(s.t, d.Name()+" to end", func() bool {
			pid, err := c.PID(d)
			check(s.t, err)
			if pid != 0 && doomed(d) {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
				return false
			}
			return true
		})
	}
}

func (s *sandbox) glob(pattern string) []string {
	s.t.Helper()
	paths, err := filepath.Glob(s.path(pattern))
	check(s.t, err)
	return paths
}

func (s *sandbox) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.path(name))
	check(s.t, err)
	return string(text)
}

func TestKeeperIsDrainedFromTwoGroupsWhileWritesGoOn(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startCluster("--port", "0", "--visors", "1", "--keepers", "4", "--groups", "2")
	if plan := s.read("tidemark-cluster/cluster.json"); strings.Contains(plan, anyPort) {
		t.Errorf("a second start would get other ports:\n%s", plan)
	}
	const stories, part = 4, 500
	var loads []*child
	var inputs []func(first int)
	for i := range stories {
		load, input := s.startPiped("append", "c", fmt.Sprint(i))
		loads, inputs = append(loads, load), append(inputs, func(first int) {
			feed(t, input, numberedLines(first, first+part))
			if first == 2*part {
				check(t, input.Close())
			}
		})
		inputs[i](0)
		s.awaitEvent("c", fmt.Sprint(i), strings.TrimSpace(numberedLines(part-1, part)))
	}
	id := regexp.MustCompile(`tidemark keeper (\w+) is ready`).FindStringSubmatch(s.read("tidemark-cluster/logs/keeper-1.log"))[1]
	drain := s.start("keeper", "drain", id)
	for _, input := range inputs {
		input(part)
	}
	drain.exits(exitDone, "has left the cluster")
	s.killCluster(func(d local.Daemon) bool { return d.Name() == "keeper-1" })
	check(t, os.RemoveAll(s.path("tidemark-cluster/keeper-1")))
	for i, input := range inputs {
		input(2 * part)
		loads[i].exits(exitDone)
		s.wantLines(fmt.Sprint(i), numberedLines(0, 3*part))
	}

	// Only if graphers outlast the keepers does the archive have everything.
	stopped := s.start("cluster", "stop").exits(exitDone).stderr.String()
	if strings.LastIndex(stopped, "keeper") > strings.Index(stopped, "grapher") || strings.Count(stopped, "has stopped") != 8 {
		t.Errorf("the stop said\n%s", stopped)
	}
	archived := slices.Sorted(strings.Lines(s.run(append([]string{"archive", "cat", "-o", "raw"}, s.glob("tidemark-cluster/archive/c/0/*")...)...)))
	sameLines(t, "the archive", strings.Join(slices.Compact(archived), ""), numberedLines(0, 3*part))
	if logs := s.glob("tidemark-cluster/archive/%manifest/*.log"); len(logs) != 2 {
		t.Errorf("two groups have written the logs %q", logs)
	}
}

func TestCleanLeavesWhatIsNotTheClusters(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	check(t, os.Mkdir(s.path("mounted"), 0o700))
	check(t, os.Symlink("mounted", s.path("root")))
	shared := []string{
		"--visors=1", "--keepers=1", "--graphers=1", "--players=1", "--set=visor.keeper_copies=1", "--set=grapher.hdf5_archive_dir=root",
	}
	s.startCluster(append(shared, s.lastingPorts(4))...)
	s.appendLines("plain", "one\n")
	s.appendLines("linked", "two\n")
	s.start("cluster", "clean", "--yes").exits(exitFailed, "is running (visor-1, grapher-1", "stop it first")
	s.run("cluster", "stop")
	s.startCluster() // with what it had
	s.wantLines("plain", "one\n")
	s.killCluster(func(local.Daemon) bool { return true })

	// The number in a pid file may have gone to anybody.
	bystander := launch(t, exec.Command("sleep", "600"))
	s.write("tidemark-cluster/pids/keeper-1.pid", fmt.Sprintln(bystander.cmd.Process.Pid))
	sameLines(t, "the stop", s.start("cluster", "stop").exits(exitDone).stderr.String(), "")
	bystander.kill()
	if bystander.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Errorf("the bystander: %v", bystander.cmd.ProcessState)
	}

	s.start(append([]string{"cluster", "start", "--port=0", "--data=second"}, shared...)...).exits(exitFailed, "grapher-1 has ended", "cannot be used")
	s.start("cluster", "clean", "--yes", "--data=second").exits(exitDone, "another cluster's archive")
	want := func(pattern string, exists bool) {
		t.Helper()
		if len(s.glob(pattern)) > 0 != exists {
			t.Errorf("%s is %q", pattern, s.glob(pattern))
		}
	}
	want("second", false)
	want("root/c/plain/*.h5", true)

	// Files that were copied without their manifest do not become a new cluster's.
	check(t, os.CopyFS(s.path("third/archive/c"), os.DirFS(s.path("root/c"))))
	s.start("cluster", "start", "--port=0", "--data=third").exits(exitFailed, "another cluster's files")

	byHand := s.start("visor", "--data", "tidemark-cluster/visor-1", "--listen", anyPort)
	byHand.awaits(&byHand.stdout, "is ready")
	s.start("cluster", "clean", "--yes").exits(exitFailed, "visor-1 is in use")
	byHand.kill()

	check(t, os.Rename(s.path("root/c/linked"), s.path("elsewhere")))
	check(t, os.Symlink(s.path("elsewhere"), s.path("root/c/linked")))
	s.write("root/c/plain/notes.txt", "mine")
	s.start("cluster", "clean").exits(exitUsage, "--yes")
	s.start("cluster", "clean", "--yes").exits(exitDone, "symbolic link", "%manifest is left")
	want("root/c/plain/*.h5", false)
	want("tidemark-cluster/keeper-1", false)
	want("root/c/linked/*.h5", true)
	want("root/%manifest/*.log", true)

	check(t, os.Remove(s.path("root/c/linked")))
	s.run("cluster", "clean", "--yes")
	want("root/%manifest", false)
	want("tidemark-cluster", false)
	want("elsewhere/*.h5", true)
	want("root/c/plain/notes.txt", true)
}
