package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/runtime/catalog"
)

// httpURL waits until a server is ready, and returns where its HTTP port is.
func httpURL(server *child) string {
	server.address()
	return "http://" + regexp.MustCompile(`HTTP on ([^,)]+)`).FindStringSubmatch(server.stdout.String())[1]
}

// catalogBytes returns the size of the largest of the catalog's files that match.
func (s *sandbox) catalogBytes(dirs string) (most int64) {
	for _, path := range s.glob(filepath.Join(dirs, "catalog/member/snap/db")) {
		if info, err := os.Stat(path); err == nil {
			most = max(most, info.Size())
		}
	}
	return most
}

func TestACatalogThatIsFilledOnPurposeTakesAppendsAgain(t *testing.T) {
	t.Parallel()
	const quota = 16 << 20
	s := newSandbox(t)
	s.write("line", "x\n")
	s.run("append", "--data", "data", "c", "s", "line")
	// Large keys stand for all that can fill it, and are deleted only after the alarm has stopped every write.
	store, err := catalog.Embed(s.path("data/catalog"), quota, nil)
	check(t, err)
	for key := 0; !errors.Is(err, env.ErrNoSpace); key++ {
		check(t, err)
		_, err = store.Commit("-", 0, []env.Write{{Key: fmt.Sprint("record/", key), Value: make([]byte, quota/32)}})
	}
	check(t, store.Close())

	url := httpURL(s.serve("--set", "visor.catalog_quota_mb=16"))
	s.run("append", "c", "s", "line")
	eventually(t, "a ready server", func() bool {
		answer, err := http.Get(url + "/readyz")
		check(t, err)
		return answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
	s.start("append", "c", "new", "line").exits(1, "near its quota", "visor.catalog_quota_mb")
	s.start("status", "--check").exits(1)
	s.run("destroy", "c", "--yes")
}

func TestACommandOnADirectoryEndsTheHoldOfOneThatWasKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve()
	load, input := s.startPiped("append", "c", "s")
	feed(t, input, "x\n")
	s.awaitEvent("c", "s", "x")
	load.kill()
	server.kill()
	s.run("destroy", "--data", "data", "c", "s", "--yes")
}

// TestAMillionKeys is a measurement, which takes many minutes. It runs with TIDEMARK_KEYS=1000000 and -timeout 0.
func TestAMillionKeys(t *testing.T) {
	var keys int64
	if _, err := fmt.Sscan(os.Getenv("TIDEMARK_KEYS"), &keys); err != nil {
		t.Skip("TIDEMARK_KEYS is not set")
	}
	const quota, senders = 64 << 20, 512
	s := newSandbox(t)
	visors, join := s.startVisorsWithQuota(quota)
	s.server = visors[0].address()
	for _, role := range [][]string{{"grapher"}, {"player"}, {"keeper", "--data", "keeper"}} {
		s.startLasting(append(role, "--listen", anyPort, "--join", join, "--set", "grapher.hdf5_archive_dir=archive")...).address()
	}
	url := "http://" + s.startLasting("gateway", "--listen", anyPort, "--join", join).address()
	token := strings.TrimSpace(s.run("token", "create", "--rights", "write"))
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
	post := func(key int64) error { return postWithKey(web, url+"/v1/chronicles/c/stories/s/events", token, key) }

	var (
		sent    atomic.Int64
		sending sync.WaitGroup
	)
	began, done := time.Now(), make(chan struct{})
	for range senders {
		sending.Go(func() {
			for key := sent.Add(1); key <= keys && !t.Failed(); key = sent.Add(1) {
				if err := post(key); err != nil {
					t.Errorf("key %d: %v", key, err)
				}
			}
		})
	}
	go func() { sending.Wait(); close(done) }()
	largest := s.electEveryMinute(visors, done)
	took := time.Since(began)

	check(t, post(1))
	stored := strings.Split(strings.TrimSpace(s.run("replay", "c", "s", "-o", "raw")), "\n")
	if int64(len(stored)) != keys || largest > quota {
		t.Errorf("%d events are stored, and a catalog has had %d bytes", len(stored), largest)
	}
	t.Logf("%d keys in %v with %d changes of leader; the largest catalog file had %.1f MiB",
		keys, took.Round(time.Second), strings.Count(visors[0].stderr.String(), "the catalog has a leader")-1, float64(largest)/(1<<20))
}

// startLasting starts a daemon that may run for longer than hangLimit.
func (s *sandbox) startLasting(args ...string) *child {
	cmd := s.command(args...)
	cmd.Cancel = nil
	return launch(s.t, cmd)
}

func (s *sandbox) startVisorsWithQuota(quota int) (visors []*child, join string) {
	check(s.t, os.Mkdir(s.path("archive"), 0o700))
	for i := range 3 {
		args := []string{"visor", "--data", fmt.Sprint("visor", i), "--listen", anyPort,
			"--set", fmt.Sprint("visor.catalog_quota_mb=", quota>>20), "--set", "visor.keeper_copies=1"}
		if i > 0 {
			args = append(args, "--join", join)
		}
		visors = append(visors, s.startLasting(args...))
		join = strings.TrimPrefix(join+","+visors[i].address(), ",")
	}
	return visors, join
}

func postWithKey(web *http.Client, url, token string, key int64) error {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(fmt.Sprintln(key)))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Idempotency-Key": {fmt.Sprint("key-", key)}}
	answer, err := web.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", answer.Status, body)
	}
	return err
}

// electEveryMinute stops the leader for long enough to be replaced, and returns the largest size that a catalog has had.
func (s *sandbox) electEveryMinute(visors []*child, done <-chan struct{}) (largest int64) {
	leaders := regexp.MustCompile(`the catalog has a leader.* visor=(\S+)`)
	for elections := time.Tick(time.Minute); ; {
		select {
		case <-done:
			return largest
		case <-time.After(100 * time.Millisecond):
			largest = max(largest, s.catalogBytes("visor*"))
		case <-elections:
			named := leaders.FindAllStringSubmatch(visors[0].stderr.String(), -1)
			for _, v := range visors {
				if v.address() == named[len(named)-1][1] {
					v.signal(syscall.SIGSTOP)
					time.Sleep(3 * time.Second)
					v.signal(syscall.SIGCONT)
				}
			}
		}
	}
}
