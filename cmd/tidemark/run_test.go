package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestRunPassesOutputThroughAndStoresIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	const script = `read word; echo "$word"; echo; echo complaint >&2; echo same; echo same; printf 'dos\r\n\0unended'; echo launcher >&3; exit 7`
	const output = "typed\n\nsame\nsame\ndos\r\n\x00unended"
	launcher, err := os.Create(s.path("inherited"))
	check(t, err)
	defer launcher.Close()
	cmd := s.command("run", "c", "{job}.{rank}.{host}.{stream}", "--", "sh", "-c", script)
	cmd.Env = append(cmd.Env, "SLURM_JOB_ID=42", "SLURM_PROCID=3", "SLURMD_NODENAME=cn1")
	cmd.Stdin, cmd.ExtraFiles = strings.NewReader("typed\n"), []*os.File{launcher}
	ended := launch(t, cmd).exits(7)
	if got := [3]string{ended.stdout.String(), ended.stderr.String(), s.read("inherited")}; got != [3]string{output, "complaint\n", "launcher\n"} {
		t.Errorf("the three descriptors have got %q", got)
	}
	sameLines(t, "stdout", s.run("replay", "c", "42.3.cn1.stdout", "-o", "raw"), strings.Replace(output, "\r", "", 1)+"\n")
	sameLines(t, "stderr", s.run("replay", "c", "42.3.cn1.stderr", "-o", "raw"), "complaint\n")

	// Both streams go to one place here, so they keep their order. The buffer is small, so the command waits for the server.
	both := s.command("run", "c", "both", "--buffer", "100KB", "--", "sh", "-c", `for i in $(seq 500); do echo $i; echo $i >&2; done; seq 200000`)
	var passed transcript
	both.Stdout, both.Stderr = &passed, &passed
	launch(t, both).exits(0)
	wantText(t, passed.String(), "499\n499\n500\n500\n1\n", "\n200000\n")
	sameLines(t, "both streams", s.run("replay", "c", "both", "-o", "raw"), passed.String())

	s.start("run", "c", "--", "./absent").exits(exitNotFound, "absent")
	s.start("run", "c", "--", "./inherited").exits(exitNotExecutable, "permission denied")
	s.start("run", "c", "true").exits(exitUsage, "after --")
	s.start("run", "c", "{node}", "--", "true").exits(exitUsage, "{host}")
}

func TestRunGivesEachSignalOnceAndEndsLikeItsCommand(t *testing.T) {
	t.Parallel()
	python, s := oldestPython(t), newSandbox(t)
	s.serve()
	// The wakeup descriptor gets a byte for every signal, even if several come before Python's handler has run.
	const script = `
import os, signal
caught, wakeup = os.pipe()
os.set_blocking(wakeup, False)
signal.set_wakeup_fd(wakeup)
for s in signal.SIGINT, signal.SIGTERM, signal.SIGUSR1:
    signal.signal(s, lambda *_: None)
print("ready", flush=True)
while True:
    print(signal.Signals(os.read(caught, 1)[0]).name, flush=True)
`
	cmd := s.command("run", "c", "s", "--", python, "-S", "-c", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c, want := launch(t, cmd), "ready\n"
	for _, step := range []struct {
		pid    int
		signal syscall.Signal
		name   string
	}{{-cmd.Process.Pid, syscall.SIGTERM, "SIGTERM"}, {cmd.Process.Pid, syscall.SIGINT, "SIGINT"}, {-cmd.Process.Pid, syscall.SIGUSR1, "SIGUSR1"}, {cmd.Process.Pid, syscall.SIGTERM, "SIGTERM"}} {
		c.awaits(&c.stdout, want)
		check(t, syscall.Kill(step.pid, step.signal))
		want += step.name + "\n"
	}
	c.awaits(&c.stdout, want)
	<-c.signal(syscall.SIGUSR2).ended
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGUSR2 {
		t.Errorf("it has ended with %v", cmd.ProcessState)
	}
	sameLines(t, "the signals", s.run("replay", "c", "s", "-o", "raw"), want)

	for script, want := range map[string]string{
		`"$0" run c -- sh -c 'ulimit -c 0; kill -SEGV $$'; echo $?`:                       "139\n",
		`trap '' HUP INT; "$0" run c -- sh -c 'kill -HUP $$; kill -INT $$; echo immune'`:  "immune\n",
		`{ "$0" run c -- yes; echo $? >status; } | head -1; cat status`:                   "y\n141\n",
		`mkfifo go; { "$0" run c -- sh -c '(read x <go; echo late) &'; echo >go; } | cat`: "late\n",
	} {
		sameLines(t, script, launch(t, s.tool("sh", "-c", script, cmd.Path)).exits(0).stdout.String(), want)
	}
}

func TestRunOutlastsOutages(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.server = s.lastingAddr()
	server := &running{args: []string{"serve", "--data", "data", "--listen", s.server, "--http", ""}}
	never := s.start("run", "c", "s", "--server", noServer, "--retry-for", "0", "--", "sh", "-c", "echo a; echo b; exit 5")

	c, input := s.startPiped("run", "c", "s", "--buffer", "1KB", "--", "cat")
	say := func(text string) {
		feed(t, input, text)
		c.awaits(&c.stdout, text)
	}
	say("before the server\n")
	c.awaits(&c.stderr, "the command goes on")
	s.restart(server)
	s.awaitEvent("c", "s", "before the server")
	server.kill()
	say("kept\n")
	say(strings.Repeat("no room\n", 200))
	c.awaits(&c.stderr, "filled the buffer")
	s.restart(server)
	notice := "tidemark: 200 lines are missing here, as an outage filled the buffer"
	s.awaitEvent("c", "s", notice)
	say("after\n")
	check(t, input.Close())
	c.exits(0, "not known to be stored: 200")
	sameLines(t, "the story", s.run("replay", "c", "s", "-o", "raw"), fmt.Sprintf("before the server\nkept\n%s\nafter\n", notice))
	sameLines(t, "without a server", never.exits(5, "not known to be stored: 2").stdout.String(), "a\nb\n")
}

// Real Slurm has no accounting in the tests of deploy/slurm, so this has sacct's answer.
func TestJobChoosesItsNodesAndTimes(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.write("input", "1700000099 before\n1700000100 first\n1700000200.9 last\n1700000201 after\n")
	for _, story := range []string{"cn1", "cn2/slurmd.log", "cn3", "job42/rank0/cn1", "job43/rank0/cn1"} {
		s.run("append", "c", story, "input", "--time-field", "1", "--time-format", "unix")
	}
	check(t, os.Mkdir(s.path("slurm"), 0o700))
	s.write("slurm/script", "#!/bin/sh\n[ \"$2 $SLURM_TIME_FORMAT\" = '42 %s' ] && echo '42|cn[1-2]|1700000100|1700000200|COMPLETED'\n")
	s.startTool("install", "slurm/script", "slurm/sacct").exits(0) // A file that this process has written may still be open in a child.
	ask := func(args string) *child {
		cmd := s.command(strings.Fields(args)...)
		cmd.Env = append(cmd.Env, "PATH="+s.path("slurm"))
		return launch(t, cmd)
	}
	const rows = `{"story":"cn1","count":2}` + "\n" + `{"story":"cn2/slurmd.log","count":2}` + "\n" + `{"story":"job42/rank0/cn1","count":2}` + "\n"
	sameLines(t, "the count", ask("count c --job 42 --by story -o json").exits(0).stdout.String(), rows)
	sameLines(t, "the replay", ask("replay c cn3 --job 42 --since 0 -o raw").exits(0).stdout.String(), "1700000099 before\n1700000100 first\n1700000200.9 last\n")
	ask("replay c --job 7").exits(exitFailed, "sacct", "squeue", "--since")
	ask("replay c --job=--help").exits(exitUsage, "4242")
}

// The limit makes one batch take longer than the patience, which only an outage may use up.
func TestRunWaitsForAServerThatIsOnlySlow(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.run("create", "c")
	s.run("limit", "c", "--story-rate", "400kB/s")
	text := strings.Repeat("\n", 65_000) // The command's one write fits a pipe, and counts as 1.6 MB.
	s.write("input", text)
	ended := s.start("run", "c", "s", "--retry-for", "0", "--", "cat", "input").exits(0)
	sameLines(t, "the warnings", ended.stderr.String(), "")
	sameLines(t, "the count", s.run("count", "c"), "65000\n")
}

func TestASignalEndsRunThoughNobodyReadsItsOutput(t *testing.T) {
	t.Parallel()
	for story, script := range map[string]string{
		"running": "touch running; exec sleep 600",
		"ended":   "(sleep 0.2; touch ended) &",
		"ending":  "trap 'exit 0' TERM; touch ending; while :; do sleep 0.05; done",
	} {
		t.Run(story, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.serve()
			unread, stdout, err := os.Pipe()
			check(t, err)
			defer unread.Close()
			defer stdout.Close()
			cmd := s.command("run", "c", story, "--", "sh", "-c", "seq 15000; "+script) // which is more than one pipe holds
			cmd.Stdout = stdout
			c := launch(t, cmd)
			eventually(t, "the command's last line", func() bool { return len(s.glob(story)) > 0 })
			<-c.signal(syscall.SIGTERM).ended
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGTERM {
				t.Errorf("it has ended with %v", cmd.ProcessState)
			}
			sameLines(t, "the count", s.run("count", "c", story), "15000\n")
		})
	}
}
