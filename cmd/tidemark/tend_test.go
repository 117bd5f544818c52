package main

import (
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/internal/local"
	"github.com/tidemark-log/tidemark/runtime/config"
)

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

func (s *sandbox) storeOn(disk string) admin.Store {
	s.t.Helper()
	stores := decodeLines[admin.Store](s.t, s.run("store", "ls", "-o", "json"))
	i := slices.IndexFunc(stores, func(each admin.Store) bool { return len(each.Disks) > 0 && sameFile(each.Disks[0].Path, disk) })
	if i < 0 {
		return admin.Store{}
	}
	return stores[i]
}

// metricsOf scrapes the local cluster's first daemon of a role.
func (s *sandbox) metricsOf(role config.Daemon, token string) string {
	c, err := local.Open(s.path("tidemark-cluster"), false)
	check(s.t, err)
	defer c.Close()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+c.Of(role)[0].HTTP+"/metrics", nil)
	check(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(s.t, err)
	return string(body)
}

func TestSIGHUPEndsThePlannersDelay(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("c.yaml", "archive: stores\nplanner: {replications_delay_init: 3600}")
	s.start("serve", "--data", "data", "--listen", anyPort, "--http", "", "--config", "c.yaml").exits(exitFailed, "--advertise")
	server := s.serve("--advertise", "127.0.0.1", "--config", "c.yaml")
	s.start("store", "--listen", anyPort, "--join", s.server).address()
	s.awaitStatus("a pause", func(r admin.Status) bool { return r.Repair != nil && slices.Contains(r.Repair.Paused, "delayed") })
	wantText(t, s.run("status"), "repair is paused: the planner is new")

	s.write("c.yaml", "archive: stores\nplanner: {replications_delay_init: 0, chunks_read_rep_limit: many}")
	server.signal(syscall.SIGHUP).awaits(&server.stderr, "changed planner.replications_delay_init from 3600 to 0")
	wantText(t, server.stderr.String(), "keeping 10,5,2,5,10")
	s.awaitStatus("its end", func(r admin.Status) bool { return len(r.Repair.Paused) == 0 })
}

func TestAStoreIsReplaced(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startStores(2)
	s.write("lines", linesAt(time.Now(), 100))
	s.run("append", "logs", "a", "lines", "--time-field", "1")
	s.run("flush")
	old := s.storeOn(s.disk(1))

	s.start("store", "mark", old.ID[:len(old.ID)-1], s.disk(1)+"/").exits(exitDone, "marked for removal", "no file can have 2 copies")
	s.awaitStatus("the mark to be reviewed", func(r admin.Status) bool { return !r.Repair.Reviewing && len(r.Repair.Paused) == 0 })
	wantText(t, s.run("store", "ls"), "draining")
	s.start("store", "forget", old.Address).exits(exitFailed, "is running")
	s.start("store", "mark", "127.").exits(exitFailed, "fits 2 stores")

	s.start("store", "--disk", "new", "--join", s.server, "--listen", anyPort).exits(exitFailed, "does not exist; mount it")
	s.start("store", "--disk", s.disk(2), "--join", s.server, "--listen", anyPort).exits(exitFailed, "in use by another")
	check(t, os.Mkdir(s.path("new"), 0o755))
	s.start("store", "--data", "new", "--disk", "new/", "--join", s.server, "--listen", anyPort).exits(exitFailed, "name each disk once")
	s.write("store.yaml", "store: {scrub_rate_mb: 1}")
	fresh := s.start("store", "--disk", "new", "--join", s.server, "--listen", anyPort, "--labels", "b,a", "--location", "x|\x1b[2J", "--config", "store.yaml")
	fresh.address()
	if info, err := os.Stat(s.path("new")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the new disk is not private: %v, %v", info, err)
	}
	eventually(t, "the disk to be safe to pull", func() bool { return s.storeOn(s.disk(1)).Disks[0].SafeToPull })
	if len(s.glob("new/logs/a/*")) != 1 {
		t.Error("the disk is safe to pull before its file is on the new one")
	}
	wantText(t, s.run("store", "ls"), "safe to pull", " AB ", `x|\x1b[2J`)
	s.write("store.yaml", "store: {scrub_rate_mb: 2}")
	fresh.signal(syscall.SIGHUP).awaits(&fresh.stderr, "changed store.scrub_rate_mb from 1 to 2")

	s.run("store", "maintenance", old.Address, "ON", "--for", "1h")
	wantText(t, s.run("status"), "maintenance until", "queues 1 to 9 hold 0 0 0 0 0 0 0 0 0")
	s.run("store", "maintenance", old.Address, "off")
	fresh.signal(syscall.SIGTERM).exits(exitDone)
	s.awaitStatus("repair to wait for the store", func(r admin.Status) bool { return slices.Contains(r.Repair.Paused, "maintenance") })

	s.killCluster(func(d local.Daemon) bool { return d.Name() == "store-1" })
	eventually(t, "the store to be missed", func() bool { return s.storeOn(s.disk(1)).State == "down" })
	s.awaitStatus("the file to be endangered", func(r admin.Status) bool { return r.Repair.Endangered > 0 })
	wantText(t, s.start("status", "--check").exits(exitFailed, "endangered").stdout.String(), "can lose 0 stores, and its class asks for 1")
	s.run("store", "forget", old.ID)
	if s.storeOn(s.disk(1)).ID != "" {
		t.Error("the store is still listed")
	}
}

func TestTheArchivesCommandsOnOneStore(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startStores(1, "grapher.removal_grace_secs=0")
	wantText(t, s.run("class", "ls", "-o", "json"), `{"chronicle":null,"class":"1"`)
	for i, story := range []string{"a", "a", "b", "gone"} {
		s.write("lines", numberedLines(100*i, 100*(i+1)))
		s.run("append", "logs", story, "lines")
		s.run("flush")
	}
	s.write("lines", "1000000000 old\n1000000001 older than a day\n")
	s.run("append", "logs", "old", "lines", "--time-field", "1")
	s.run("flush")
	s.run("destroy", "logs", "gone", "--yes")
	s.run("retain", "logs", "old", "1d", "--yes")
	s.run("archive", "compact")
	s.awaitPieces("1", 2)
	s.start("archive", "ls").exits(exitDone, "on no disk")
	s.run("status", "--check")

	token := strings.TrimSpace(s.run("token", "create", "--rights", "read"))
	wantText(t, s.metricsOf(config.Store, token), "\ntidemark_store_pieces ", `tidemark_role_up{name="store",role="store"} 1`)
	wantText(t, s.metricsOf(config.Visor, token), "\ntidemark_planner_up 1\n", `tidemark_repair_queue_length{queue="9"} 0`)

	s.run("backup", "backup")
	sameLines(t, "the backup", s.run("replay", "--archive", "backup", "logs", "a", "-o", "raw"), numberedLines(0, 200))
	check(t, os.Mkdir(s.path("empty"), 0o700))
	s.start("restore", "backup", "--archive", "empty").exits(exitFailed, "is in stores", "archive import")
	s.start("archive", "rebuild", "--data", "tidemark-cluster").exits(exitFailed, "is in stores")
	s.start("archive", "verify", s.disk(1)).exits(exitFailed, "archive export")
	s.start("player", "--join", s.server, "--listen", anyPort, "--set", "player.story_files_dir=empty").exits(exitFailed, "set archive=stores")

	s.run("cluster", "stop")
	s.startCluster()
	sameLines(t, "after a restart", s.run("replay", "logs", "a", "-o", "raw"), numberedLines(0, 200))
	s.run("cluster", "stop")
	s.run("cluster", "clean", "--yes")
	if left := s.glob("tidemark-cluster"); left != nil {
		t.Errorf("clean has left %q", left)
	}
}

func TestADirectorysExportIsChronoLogs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve("--advertise", "127.0.0.1")
	lines := linesAt(time.Now(), 100)
	s.write("lines", lines)
	s.run("append", "logs", "a", "lines", "--time-field", "1")
	s.run("append", "logs", "b", "lines", "--time-field", "1")
	s.run("flush")
	s.start("store", "--join", s.server, "--listen", anyPort).exits(exitFailed, "archive is a directory")
	s.start("archive", "export", ".").exits(exitFailed, "other things in it")
	s.start("archive", "export", "export", "logs", "c").exits(exitFailed, "no such story")

	// The first run ends at a file that is missing, and the second wants only the other.
	hidden := s.glob("data/archive/logs/b/*")[0]
	check(t, os.Rename(hidden, s.path("hidden")))
	s.start("archive", "export", "export", "--retry-for", "0").exits(exitFailed, "is missing")
	if logs := s.glob("export/%manifest/*"); logs != nil || len(s.glob("export/logs/a/*")) != 1 {
		t.Fatalf("the unfinished export has the logs %q, or lacks the file that could be copied", logs)
	}
	check(t, os.Rename(s.path("hidden"), hidden))
	s.start("archive", "export", "export/").exits(exitDone, "2 stories in 2 files", "copied 1 file")
	s.start("archive", "export", "export").exits(exitFailed, "has an archive already")
	s.start("archive", "export", "one", "logs", "b").exits(exitDone, "1 story in 1 file")

	log, err := os.ReadFile(s.path("export/%manifest/1.log"))
	check(t, err)
	if strings.Count(string(log), "\n") != 3 || strings.Contains(string(log), `"seq"`) || len(s.glob("export/*")) != 2 {
		t.Errorf("the export has %q, and the log\n%s", s.glob("export/*"), log)
	}
	s.run("archive", "verify", "export")
	s.run("archive", "adopt", "export", "--data", "adopted")
	sameLines(t, "the adopted export", s.run("replay", "logs", "b", "-o", "raw", "--data", "adopted"), lines)
}
