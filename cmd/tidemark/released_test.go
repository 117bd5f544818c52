package main

// What a release has stored must open whole in every later one. So testdata/released has a
// directory of samples for each release, which that release's own binary wrote:
//
//	git worktree add /tmp/release COMMIT && go build -C /tmp/release -o tidemark ./cmd/tidemark
//	go test ./cmd/tidemark -run TestWriteSamples -release COMMIT -release-binary /tmp/release/tidemark
//
// Never write a release's samples again to make a test pass: users have what it wrote.

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/internal/local"
)

var (
	release       = flag.String("release", "", "the name under which TestWriteSamples keeps its samples")
	releaseBinary = flag.String("release-binary", "", "the program with which TestWriteSamples writes them")
)

const (
	samplesDir = "testdata/released"
	// The samples have their own token, which opens nothing else.
	sampleToken = "the-token-of-the-released-samples"
	// No event of a sample is ever this old, so the tests do not depend on the date.
	sampleAge = "200y"
	// A small log has small segments, which keeps the samples small.
	smallWAL = "keeper.wal_cap_mb=8"
	// A catalog remembers its members' addresses, and calls them when it is opened again. These
	// are the last of the tests' own ports, which are given out from the other end.
	samplePorts = "--port 32600"
)

// sampleDay returns the made-up lines of a story on a day of March 2024.
func sampleDay(story string, day int) string {
	var b strings.Builder
	for i := range 20 {
		at := time.Date(2024, time.March, day, 12, 0, 0, i*int(time.Millisecond), time.UTC)
		fmt.Fprintf(&b, "%s %s event %d\n", at.Format(time.RFC3339Nano), story, i)
	}
	return b.String()
}

// sampleStory says on which days a story of the samples has events.
type sampleStory struct {
	chronicle, name      string
	archived, unarchived []int
}

var sampleStories = []sampleStory{
	{"lab", "both", []int{1, 2, 3}, []int{4}},
	{"lab", "archived", []int{1}, nil},
	{"lab", "unarchived", nil, []int{4}},
	{"lab", "empty", nil, nil},
	{"lab", "reborn", []int{2}, []int{4}}, // an earlier incarnation had day 1
	{"ops", "trimmed", []int{2}, nil},     // day 1 has expired
	{"ops", "a/b %", []int{1}, []int{4}},
}

func (story sampleStory) lines(days ...[]int) (text string) {
	for _, some := range days {
		for _, day := range some {
			text += sampleDay(story.name, day)
		}
	}
	return text
}

// appendDays returns the command, which may have ended.
func (s *sandbox) appendDays(chronicle, story string, days ...int) *child {
	cmd := s.command("append", chronicle, story, "--time-field", "1")
	cmd.Stdin = strings.NewReader(sampleStory{name: story}.lines(days))
	return launch(s.t, cmd)
}

func newSampleSandbox(t *testing.T) *sandbox {
	s := newSandbox(t)
	for _, config := range []string{".config", "Library/Application Support"} {
		check(t, os.MkdirAll(s.path(config+"/tidemark"), 0o700))
		s.write(config+"/tidemark/token", sampleToken)
	}
	return s
}

func TestWriteSamples(t *testing.T) {
	if *release == "" || *releaseBinary == "" {
		t.Skip("it takes -release and -release-binary")
	}
	dir := filepath.Join(samplesDir, *release)
	check(t, os.Mkdir(dir, 0o755))

	s := newSampleSandbox(t)
	s.program = *releaseBinary
	server := s.serve(append([]string{"--set", smallWAL}, noVisibilityDelay...)...)
	s.fillArchive()
	s.run("backup", "backup")
	s.fillWAL()
	server.kill()
	for _, story := range sampleStories {
		sameLines(t, "the archive of "+story.name, s.archived(story, "data/archive"), story.lines(story.archived))
	}
	s.pack(filepath.Join(dir, "data.tar.gz"), "data", "reader.token", "revoked.token")
	s.pack(filepath.Join(dir, "backup.tar.gz"), "backup")

	s = newSampleSandbox(t)
	s.program = *releaseBinary
	s.startCluster(append(strings.Fields(samplePorts+" --visors 1 --keepers 2 --graphers 1 --players 1 --stores 6 --set "+smallWAL), noVisibilityDelay...)...)
	s.run("class", "set", "--default", "2")
	s.fillArchive()
	s.run("class", "set", "ops", "@4+1")
	s.awaitStatus("the conversion to parts", func(admin.Status) bool { return len(s.glob("tidemark-cluster/store-*/ops/*/*.copy")) == 0 })
	s.fillWAL()
	s.killCluster(func(local.Daemon) bool { return true })
	s.freePorts()
	s.pack(filepath.Join(dir, "stores.tar.gz"), "--exclude=logs", "--exclude=pids", "tidemark-cluster", "reader.token", "revoked.token")
}

// fillArchive makes all of a sample but the events that only keepers have.
func (s *sandbox) fillArchive() {
	s.run("create", "lab", "--retain", sampleAge)
	s.run("create", "lab", "empty")
	s.run("create", "lab", "unarchived")
	for _, doomed := range [][2]string{{"lab", "destroyed"}, {"lab", "reborn"}, {"gone", "story"}, {"ops", "trimmed"}} {
		s.appendDays(doomed[0], doomed[1], 1).exits(exitDone)
	}
	s.run("flush")
	s.run("destroy", "lab", "destroyed", "--yes", "--force")
	s.run("destroy", "lab", "reborn", "--yes", "--force")
	s.run("destroy", "gone", "--yes", "--force")
	for _, story := range sampleStories {
		for _, day := range story.archived {
			s.appendDays(story.chronicle, story.name, day).exits(exitDone)
			s.run("flush")
		}
	}
	s.run("retain", "ops", "trimmed", "1kB", "--yes")
	s.run("archive", "compact", "lab")
	s.run("retain", "ops", "trimmed", "10GiB")

	s.write("revoked.token", s.run("token", "create", "--rights", "read"))
	s.write("reader.token", s.run("token", "create", "--rights", "read", "--chronicle", "lab"))
	s.run("token", "revoke", strings.Split(s.tokenIn("revoked.token"), "_")[1])
}

func (s *sandbox) fillWAL() {
	for _, story := range sampleStories {
		s.appendDays(story.chronicle, story.name, story.unarchived...).exits(exitDone)
	}
}

// freePorts has a local cluster take any ports at its next start.
func (s *sandbox) freePorts() {
	c, err := local.Open(s.path("tidemark-cluster"), false)
	check(s.t, err)
	for i := range c.Daemons {
		d := &c.Daemons[i]
		d.Listen, d.HTTP = anyPort, anyPort
		if d.Peer != "" {
			d.Peer = anyPort
		}
	}
	check(s.t, errors.Join(c.Save(), c.Close()))
}

func (s *sandbox) pack(sample string, args ...string) {
	sample, err := filepath.Abs(sample)
	check(s.t, err)
	launch(s.t, s.tool("tar", append([]string{"--owner=0", "--group=0", "--numeric-owner", "-czf", sample}, args...)...)).exits(0)
}

func (s *sandbox) unpack(sample string) {
	file, err := os.Open(sample)
	check(s.t, err)
	defer file.Close()
	plain, err := gzip.NewReader(file)
	check(s.t, err)
	for entries := tar.NewReader(plain); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		check(s.t, err)
		if entry.Typeflag == tar.TypeDir {
			check(s.t, os.Mkdir(s.path(entry.Name), 0o700))
			continue
		}
		content, err := io.ReadAll(entries)
		check(s.t, err)
		s.write(entry.Name, string(content))
	}
}

// forEachRelease runs a test in a sandbox that has the samples of those names.
func forEachRelease(t *testing.T, test func(*testing.T, *sandbox), samples ...string) {
	t.Parallel()
	releases, err := os.ReadDir(samplesDir)
	check(t, err)
	for _, r := range releases {
		t.Run(r.Name(), func(t *testing.T) {
			s := newSampleSandbox(t)
			for _, name := range samples {
				s.unpack(filepath.Join(samplesDir, r.Name(), name+".tar.gz"))
			}
			test(t, s)
		})
	}
}

func TestReleasedDataDirectoryOpensWhole(t *testing.T) {
	forEachRelease(t, func(t *testing.T, s *sandbox) {
		s.run("archive", "verify", "data")
		for _, story := range sampleStories {
			sameLines(t, "the archive of "+story.name, s.archived(story, "data/archive"), story.lines(story.archived))
		}
		server := s.serve()
		s.wantSample(sampleStories)
		s.wantSampleTokens()
		s.run("status", "--check")
		grown := s.growSample(sampleStories)
		s.run("flush")
		if files := s.run("archive", "ls", "-o", "paths"); strings.Contains(files, ".cols.h5") {
			t.Errorf("the archive has not kept its layout:\n%s", files)
		}
		s.run("archive", "layout", "columns")
		s.run("archive", "compact")
		if files := s.run("archive", "ls", "-o", "paths"); strings.Contains(files, ".vlen.h5") {
			t.Errorf("the archive has not been converted:\n%s", files)
		}

		// The released backup is of this cluster, so the nightly run goes on with it.
		s.run("backup", "backup")
		s.run("archive", "verify", "backup")
		server.signal(syscall.SIGTERM).exits(exitDone)
		s.run("archive", "verify", "data")
		s.serve()
		s.wantSample(grown)
	}, "data", "backup")
}

// The sample's server was killed, so only its keeper knows that the archive had any log.
func TestAnUpgradeWaitsForAnArchiveThatIsNotMounted(t *testing.T) {
	forEachRelease(t, func(_ *testing.T, s *sandbox) {
		s.move("data/archive", "volume")
		s.mkdir("data/archive")
		server := s.serve()
		s.awaitCheck(exitFailed, "the archive's directory is not as the cluster left it: it lacks %manifest/")
		server.kill()
		check(s.t, os.Remove(s.path("data/archive"))) // which fails unless it has stayed empty
		s.move("volume", "data/archive")
		s.serve()
		s.wantSample(sampleStories)
		s.awaitCheck(exitDone)
	}, "data")
}

func TestReleasedStoreClusterOpensWhole(t *testing.T) {
	forEachRelease(t, func(t *testing.T, s *sandbox) {
		s.startCluster()
		s.wantSample(sampleStories)
		s.wantSampleTokens()
		if classes := s.run("class", "ls"); !strings.Contains(classes, "@4+1") {
			t.Errorf("a class is lost:\n%s", classes)
		}
		s.wantSample(s.growSample(sampleStories))
	}, "stores")
}

func TestReleasedBackupRestores(t *testing.T) {
	forEachRelease(t, func(_ *testing.T, s *sandbox) {
		stories := slices.Clone(sampleStories)
		for i := range stories {
			stories[i].unarchived = nil // those came after the backup
		}
		s.run("archive", "verify", "backup")
		s.run("restore", "backup", "--data", "data")
		s.serve()
		s.wantSample(stories)
		s.wantSample(s.growSample(stories))
		s.run("status", "--check")
	}, "backup")
}

// archived returns what an archive has of a story, without a server.
func (s *sandbox) archived(story sampleStory, archive string) string {
	replay := s.start("replay", story.chronicle, story.name, "-o", "raw", "--archive", archive)
	<-replay.ended // it fails for a story without files
	return replay.stdout.String()
}

// wantSample checks that the server has those stories, whole, and nothing else.
func (s *sandbox) wantSample(stories []sampleStory) {
	s.t.Helper()
	for _, story := range stories {
		replay := s.start("replay", story.chronicle, story.name, "-o", "raw").exits(exitDone)
		sameLines(s.t, story.name, replay.stdout.String(), story.lines(story.archived, story.unarchived))
		sameLines(s.t, "what the replay of "+story.name+" says", replay.stderr.String(), "")
	}
	sameLines(s.t, "the chronicles", s.run("ls"), "lab\nops\n")
	sameLines(s.t, "the stories", s.run("ls", "lab"), "archived\nboth\nempty\nreborn\nunarchived\n")
	if retentions := s.run("retain", "lab") + s.run("retain", "ops"); !strings.Contains(retentions, sampleAge) || !strings.Contains(retentions, "10GiB") {
		s.t.Errorf("a retention is lost:\n%s", retentions)
	}
	s.appendDays("ops", "trimmed", 1).exits(exitFailed, "retention")
}

// growSample adds a day to each story, and has all events archived.
func (s *sandbox) growSample(stories []sampleStory) (grown []sampleStory) {
	s.t.Helper()
	const day = 5
	for _, story := range stories {
		s.appendDays(story.chronicle, story.name, day).exits(exitDone)
		grown = append(grown, sampleStory{story.chronicle, story.name, slices.Concat(story.archived, story.unarchived, []int{day}), nil})
	}
	s.run("flush")
	s.run("archive", "compact")
	return grown
}

func (s *sandbox) tokenIn(file string) string {
	token, err := os.ReadFile(s.path(file))
	check(s.t, err)
	return strings.TrimSpace(string(token))
}

func (s *sandbox) wantSampleTokens() {
	s.t.Helper()
	replay := func(tokenFile, chronicle string) *child {
		cmd := s.command("replay", chronicle, "-o", "raw")
		cmd.Env = append(cmd.Env, "TIDEMARK_TOKEN="+s.tokenIn(tokenFile))
		return launch(s.t, cmd)
	}
	sameLines(s.t, "the reader's replay", replay("reader.token", "lab").exits(exitDone).stdout.String(), s.run("replay", "lab", "-o", "raw"))
	replay("reader.token", "ops").exits(exitFailed, "token")
	replay("revoked.token", "lab").exits(exitFailed, "token")
}
