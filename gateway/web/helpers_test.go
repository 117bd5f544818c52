package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/browsertest"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

var noon = time.Date(2024, 3, 15, 12, 0, 0, 0, time.UTC)

type server struct {
	*gatewaytest.Server
	t *testing.T
}

func serve(t *testing.T, o gatewaytest.Options) server {
	t.Helper()
	o.Mount = Mount
	o.Sets = append(o.Sets, "keeper.archive_visibility_delay_secs=0")
	return server{gatewaytest.Start(t, o), t}
}

// fill appends n events, which a function makes from their numbers.
func (s server) fill(chronicle, story string, n int, event func(i int) (time.Time, string)) {
	s.t.Helper()
	handle, err := s.Client.Acquire(s.t.Context(), chronicle, story)
	check(s.t, err)
	for i := range n {
		at, data := event(i)
		_, err := handle.AppendAtAsync(s.t.Context(), at, []byte(data))
		check(s.t, err)
	}
	check(s.t, handle.Release(s.t.Context()))
}

// every makes the events "line 0", "line 1" and so on, from noon on.
func every(step time.Duration) func(int) (time.Time, string) {
	return func(i int) (time.Time, string) { return noon.Add(time.Duration(i) * step), fmt.Sprint("line ", i) }
}

// put appends payloads, a second apart from noon on.
func (s server) put(chronicle, story string, payloads ...string) {
	s.t.Helper()
	s.fill(chronicle, story, len(payloads), func(i int) (time.Time, string) { return noon.Add(time.Duration(i) * time.Second), payloads[i] })
}

// lose archives a story and removes its file, whose path it returns.
func (s server) lose(chronicle, story string) string {
	s.t.Helper()
	check(s.t, s.Client.Flush(s.t.Context()))
	for {
		members, err := s.Client.Status(s.t.Context())
		check(s.t, err)
		if !slices.ContainsFunc(members, keepsChunks) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	files, err := s.Client.Files(s.t.Context(), chronicle, story)
	check(s.t, err)
	check(s.t, os.Remove(filepath.Join(files[0].Root, files[0].Path)))
	return files[0].Path
}

func keepsChunks(m client.Member) bool { return m.HeldChunks > 0 }

func get[T any](s server, path string) (value T) {
	s.t.Helper()
	answer := s.Do(http.MethodGet, path, "")
	if answer.Status != http.StatusOK {
		s.t.Fatalf("GET %s: %d %s", path, answer.Status, answer.Body)
	}
	check(s.t, json.Unmarshal([]byte(answer.Body), &value))
	return value
}

// browse opens a view. By the test's end the page must have thrown nothing, broken
// no policy, and asked for nothing but from its server.
func browse(t *testing.T, origin, fragment string) *browsertest.Tab {
	t.Helper()
	tab := browsertest.Open(t)
	tab.Visit(origin + "/#" + fragment)
	t.Cleanup(func() {
		requests := tab.Requests()
		if !slices.Contains(requests, origin+"/static/main.js") {
			t.Errorf("the page's requests were not seen: %q", requests)
		}
		for _, url := range requests {
			if !strings.HasPrefix(url, origin+"/") {
				t.Errorf("the page asked for %s", url)
			}
		}
		if faults := tab.Faults(); len(faults) > 0 {
			t.Errorf("the page's faults: %q", faults)
		}
	})
	return tab
}

const signedIn = "token=" + gatewaytest.Token + "&"

// seesRows waits until the list has n events, from one payload to another.
func seesRows(tab *browsertest.Tab, n int, first, last string) {
	tab.Await(fmt.Sprintf("%d rows from %q to %q", n, first, last), func() bool {
		rows := tab.Texts(".event .data")
		return len(rows) == n && rows[0] == first && rows[n-1] == last
	})
}

func wantStrings(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %d: %.100q\nwant %d: %.100q", len(got), got, len(want), want)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createHosts makes the stories node0, node1 and so on.
func (s server) createHosts(chronicle string, n int) {
	s.t.Helper()
	check(s.t, s.Client.CreateChronicle(s.t.Context(), chronicle))
	var group errgroup.Group
	group.SetLimit(64)
	for i := range n {
		group.Go(func() error { return s.Client.CreateStory(s.t.Context(), chronicle, fmt.Sprint("node", i)) })
	}
	check(s.t, group.Wait())
}
