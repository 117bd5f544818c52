package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// oldestPython is the one that scripts/install-tools provides, or else any. It needs no library.
func oldestPython(t *testing.T) string { return testtools.Program(t, "python3") }

func TestPythonWriter(t *testing.T) {
	t.Parallel()
	testWriter(t, newClientSite(t), []string{oldestPython(t), "-S", "client/python/tests/driver.py"})
}

func TestPythonPackage(t *testing.T) {
	t.Parallel()
	python, s := oldestPython(t), newClientSite(t)
	tests := launch(t, s.user(python, "-S", "-W", "error", "client/python/tests/test_package.py")).exits(0, "\nOK")
	if said := tests.stderr.String(); strings.Contains(said, "Warning") {
		t.Error(said)
	}
}

func TestPythonSendsAndReplaysWholeLogs(t *testing.T) {
	t.Parallel()
	const script = `
import sys, tidemark
client = tidemark.Client()
with client.writer("logs", sys.argv[1]) as writer, open(sys.argv[2], "rb") as lines:
    for line in lines:
        writer.log(line.rstrip(b"\r\n"))
sys.stdout.buffer.writelines(event.data + b"\n" for event in client.replay("logs", sys.argv[1]))
`
	python := oldestPython(t)
	eachWholeLog(t, newClientSite(t), func(s *clientSite, name, path string, lines []string) {
		want := strings.Join(lines, "\n") + "\n"
		sameLines(s.t, "Python's replay", s.output(s.user(python, "-c", script, name, path)), want)
		sameLines(s.t, "the command's replay", s.run("replay", "logs", name, "-o", "raw"), want)
	})
}

// damageAStory leaves the story "damaged" of the chronicle "c" with the event "kept", and with one that cannot be read.
func (s *clientSite) damageAStory() {
	for _, line := range []string{"lost", "kept"} {
		s.appendLines("damaged", line)
		s.run("flush")
		if line == "lost" {
			check(s.t, os.Truncate(s.glob("tidemark-data/archive/c/damaged/*")[0], 100))
		}
	}
	eventually(s.t, "the keeper to let go of the events", func() bool {
		replay := s.start("replay", "c", "damaged")
		<-replay.ended
		return replay.cmd.ProcessState.ExitCode() == exitPartial
	})
}

func TestPythonRaisesOnPartialReplaysAndFollowsThroughACrash(t *testing.T) {
	t.Parallel()
	const script = `
import sys, tidemark
replay = tidemark.Client().replay("c", sys.argv[1], follow=sys.argv[1] == "followed")
try:
    for event in replay:
        print(event.data.decode(), flush=True)
except tidemark.Incomplete as error:
    sys.exit(f"{replay.state}: {error}")
`
	python, s := oldestPython(t), newClientSite(t, slices.Concat(noVisibilityDelay, quickReplays)...)
	s.damageAStory()
	partial := launch(t, s.user(python, "-c", script, "damaged")).exits(1, "partial: ", ".cols.h5")
	sameLines(t, "the partial replay", partial.stdout.String(), "kept\n")

	for _, question := range []string{`count("c")`, `query('count_over_time({story="damaged"}[1h])')`, `select("c", fields="a")`} {
		launch(t, s.user(python, "-c", "import tidemark; list(tidemark.Client()."+question+")")).exits(1, "Incomplete: ", ".cols.h5")
	}

	s.appendLines("followed", "one")
	follower := launch(t, s.user(python, "-c", script, "followed"))
	follower.awaits(&follower.stdout, "one\n")
	s.daemon.kill()
	s.restart(s.daemon)
	s.appendLines("followed", "two")
	follower.awaits(&follower.stdout, "two\n")
	sameLines(t, "the follower's events", follower.stdout.String(), "one\ntwo\n")
	follower.kill()
}

func TestPythonChecksTheCertificate(t *testing.T) {
	t.Parallel()
	python, s := oldestPython(t), newTLSSite(t)
	s.run("cluster", "certs", "other")
	run := func(env ...string) *child {
		untilPandas, _, _ := strings.Cut(manualPage(t, "python.md"), "## pandas")
		cmd := s.user(python, "-c", fencedIn(untilPandas, "python"))
		cmd.Env = append(cmd.Env, env...)
		return launch(t, cmd)
	}
	run("TIDEMARK_CA=other/ca.pem", "TIDEMARK_INSECURE=1").exits(1, "Refused: the certificate", "TIDEMARK_CA")
	run().exits(1, "Refused: the certificate")
	run("TIDEMARK_CA=absent.pem").exits(1, "ValueError: cannot read the CA's certificate in absent.pem")
	wantText(t, run("TIDEMARK_CA=tls/ca.pem").exits(0).stdout.String(), "b'fan 3 stopped'")
}

func TestPythonManual(t *testing.T) {
	t.Parallel()
	// The package is built without a network, so what builds it must be installed already.
	builder := testtools.PythonWith(t, "setuptools", "wheel", "pip") // Setuptools cannot be imported after pip.
	python, page, s := testtools.Python(t, "pandas"), manualPage(t, "python.md"), newClientSite(t)
	offline := []string{"--no-index", "--no-build-isolation", "--no-cache-dir"}
	s.output(s.user(builder, append(strings.Fields("-m "+shownIn(t, page, "pip wheel")), offline...)...))
	check(t, os.RemoveAll(s.path("client/python/tidemark")))
	s.output(s.user(builder, append([]string{"-m", "pip", "install", s.glob("tidemark-*.whl")[0], "--target", "site"}, offline...)...))
	s.read("site/tidemark/py.typed")
	run := func(args ...string) string {
		cmd := s.user(python, args...)
		cmd.Env = append(cmd.Env, "PYTHONPATH=site")
		return s.output(cmd)
	}
	// This goes on to the example and to odd frames in one process, as pandas is slow to import.
	const frames = `
import runpy, sys
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
old = client.replay("rack7", until="1d").to_pandas()
print(old.index[0], list(old), len(client.replay("rack7", until=old.index[0]).to_pandas()))
with client.writer("odd", "s") as writer:
    writer.log({"id": 2**53 + 1, "time": "then", "a": {"b": 1.5}})
    writer.log("done story=x a.b=2")
odd = client.replay("odd").to_pandas()
print(list(odd)[4:], list(odd["id"]), list(odd["a.b"]))
`
	printed := run(append([]string{"-c", fencedIn(page, "python") + frames}, strings.Fields(shownIn(t, page, "python3 client/python/examples/to_pandas"))[1:]...)...)
	wantText(t, printed, "+00:00 b'fan 3 stopped'\n['lab', 'rack7'] ['fans']\n[1710512430000000001] complete\n", "[{'level': 'WARNING', 'count': 2}]\n['0.25', '0.5']\n1.0\n", "0.5 ['WARNING', 'WARNING']\n['solver'] 2\n")
	wantText(t, strings.Join(strings.Fields(printed), " "), "story fans time ",
		":00+00:00 1 2024-03-15 14:20:30.000000001+00:00 ['story', 'client', 'index', 'data'] 0",
		"['id', 'field.time', 'a.b', 'field.story'] [9007199254740993, <NA>] [1.5, 2.0]")

	s.run("flush")
	wantText(t, run(strings.Fields(shownIn(t, page, "python3 client/python/examples/read_archive"))[1:]...), "1710512430000000001 ", "b'fan 3 stopped'\n")
}

func TestPythonReadsEveryLayoutAndNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	const script = `
import glob, os, tidemark
client, archive = tidemark.Client(), tidemark.Archive("tidemark-data/archive")
for stories, options in ([], {}), (["columns"], {"match": "ch*"}), ([], {"since": 4100 * 10**9, "until": 9000 * 10**9}):
    events = list(archive.replay("c", *stories, **options))
    seconds = {name: value // 10**9 if name != "match" else value for name, value in options.items()}
    print(len(events), events == list(client.replay("c", *stories, **seconds)))
for pattern in "c/columns/*", "%manifest/*.log":
    path = glob.glob("tidemark-data/archive/" + pattern)[0]
    os.truncate(path, os.path.getsize(path) - 50)
    try:
        list(archive.replay("c", "columns"))
    except tidemark.Incomplete as error:
        print(os.path.basename(path) in str(error))
`
	python, s := testtools.PluginPython(t), newClientSite(t)
	var input strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&input, "%d %s\n", i, strings.Repeat("x", i%7*300))
	}
	s.write("input", input.String())
	for _, layout := range []string{"chronolog", "columns-zstd", "columns"} {
		s.run("archive", "layout", layout)
		s.run("append", "c", layout, "input", "--time-field", "1", "--time-format", "unix")
		s.run("flush")
	}
	sameLines(t, "the comparisons", s.output(s.user(python, "-c", script)), "30000 True\n20000 True\n14700 True\nTrue\nTrue\n")
}

func TestPythonMergesMoreStoriesThanItMayOpenFiles(t *testing.T) {
	t.Parallel()
	const script = `
import resource, tidemark
client = tidemark.Client()
for rank in range(24):
    with client.writer("c", f"rank{rank}") as writer:
        writer.log("first", time_ns=rank)
        writer.log("last", time_ns=100 + rank)
client.flush()
want = list(client.replay("c"))
tidemark._archive._OPEN_DATASETS = 4
resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))
print(len(want), list(tidemark.Archive("tidemark-data/archive").replay("c")) == want)
`
	s := newClientSite(t)
	sameLines(t, "the comparison", s.output(s.user(testtools.Python(t), "-c", script)), "48 True\n")
}

func TestPythonReadsOnlyTheArchivesLiveEvents(t *testing.T) {
	t.Parallel()
	python, s := testtools.Python(t), newClientSite(t, "--set", "keeper.archive_visibility_delay_secs=0")
	load := func(chronicle, story, text string, args ...string) {
		s.write("input", text)
		s.run(append([]string{"append", chronicle, story, "input", "--time-field", "1", "--time-format", "unix"}, args...)...)
		s.run("flush")
	}
	same := func(situation, chronicle, story string, want ...string) {
		t.Helper()
		eventually(t, "the right events with "+situation, func() bool { // the grapher writes the inventory when it likes
			var got []string
			for line := range strings.Lines(s.output(s.user(python, "client/python/examples/read_archive.py", "tidemark-data/archive", chronicle, story))) {
				got = append(got, strings.Split(line, "'")[1])
			}
			t.Logf("%s: got %q, want %q", situation, got, want)
			return slices.Equal(got, want)
		})
	}
	// A grapher that is slow to remove a destroyed story's files leaves them beside the new ones.
	load("c", "a/b", "1 destroyed\n")
	load("gone", "s", "1 destroyed\n")
	old := s.glob("tidemark-data/archive/c/*/*")[0]
	content, err := os.ReadFile(old)
	check(t, err)
	s.run("destroy", "c", "a/b", "--yes")
	s.run("destroy", "gone", "--yes")
	eventually(t, "the files' removal", func() bool { return len(s.glob("tidemark-data/archive/*/*/*.h5")) == 0 })
	check(t, os.WriteFile(old, content, 0o600))
	same("a destroyed chronicle", "gone", "s")

	load("c", "a/b", "0 a\n3 c\n", "--id", "twice")
	load("c", "a/b", "0 a\n3 c\n2 b\n3 c\n", "--id", "twice")
	s.run("archive", "layout", "chronolog")
	load("c", "a/b", "100 d\n")
	same("overlapping files", "c", "a/b", "0 a", "2 b", "3 c", "3 c", "100 d")

	recent := fmt.Sprint(time.Now().Unix(), " e")
	load("c", "a/b", recent)
	merged := s.glob("tidemark-data/archive/c/*/*")
	s.run("archive", "compact")
	live := s.run("archive", "ls", "-o", "paths")
	for _, path := range merged {
		if !strings.Contains(live, filepath.Base(path)) {
			check(t, os.RemoveAll(path))
		}
	}
	same("merged files removed", "c", "a/b", "0 a", "2 b", "3 c", "3 c", "100 d", recent)

	s.run("retain", "c", "1d", "--yes")
	s.run("archive", "compact")
	same("expired events", "c", "a/b", recent)
}
