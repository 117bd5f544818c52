//go:build vm

package tests

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
)

// eventTime is the time of every event, so that the names of their files can be foreseen.
var eventTime = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// nfsCluster has its grapher and its player on two NFS clients.
type nfsCluster struct {
	*cluster
	written, read string
	states        map[client.State]int // of all replays
}

// tale is a story whose n-th event is the number n.
type tale struct {
	*client.Story
	chronicle, name string
	acknowledged    atomic.Int64
}

func TestReplaysOnNFS(t *testing.T) {
	for version := range nfsVersions {
		t.Run(version, func(t *testing.T) {
			export := newExport(t)
			must(t, os.Mkdir(filepath.Join(export, "archive"), 0o700))
			written, read := clientA.mount(t, export, version, "")+"/archive", clientB.mount(t, export, version, "")+"/archive"
			c := nfsCluster{newCluster(t, written, read), written, read, map[client.State]int{}}

			first := c.acquire("one", "first")
			c.hides(first, manifest.Dir, "one")
			c.hidesOneOf(first, c.nextFiles(first))
			c.hides(c.acquire("one", "second"), "one/second")
			c.hides(c.acquire("two", "first"), "two")
			c.grapher.restart()
			c.hides(first, manifest.Path(manifest.LogName(0, 1, 1)))
			c.replaysDuringWrites(first)
			t.Logf("the replays' states: %v", c.states)
		})
	}
}

func (c nfsCluster) acquire(chronicle, name string) *tale {
	story, err := c.Acquire(c.t.Context(), chronicle, name)
	must(c.t, err)
	return &tale{Story: story, chronicle: chronicle, name: name}
}

// hides has the player's host miss names, and then archives events that only they lead to.
func (c nfsCluster) hides(s *tale, names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.miss(name)
	}
	must(c.t, c.append(s))
	c.archiveAll()
	c.replaysDespite(s, names)
}

// hidesOneOf is hides for names in one directory, of which only one will be used.
func (c nfsCluster) hidesOneOf(s *tale, names []string) {
	c.t.Helper()
	c.missAll(names)
	must(c.t, c.append(s))
	c.archiveAll()
	used := slices.IndexFunc(names, func(name string) bool { return exists(c.written, name) })
	if used < 0 {
		c.t.Fatalf("the grapher has used none of %v", names)
	}
	c.replaysDespite(s, names[used:used+1])
}

func (c nfsCluster) replaysDespite(s *tale, names []string) {
	c.t.Helper()
	for _, name := range names {
		if there, seen := exists(c.written, name), exists(c.read, name); !there || seen {
			c.t.Fatalf("%s should be hidden from the player, but the grapher sees it: %t, and the player: %t", name, there, seen)
		}
	}
	eventually(c.t, "a replay is complete", func() bool { return c.replay(s) == client.Complete })
}

// miss opens the parent first, so that the miss is kept for the whole of its timeout.
func (c nfsCluster) miss(name string) {
	c.t.Helper()
	for range 2 { // the first listing of a changed directory leaves its attributes out of date
		_, err := os.ReadDir(filepath.Join(c.read, path.Dir(name)))
		must(c.t, err)
	}
	if exists(c.read, name) {
		c.t.Fatalf("%s is there too early", name)
	}
}

// missAll lists the names' directory only once, since another listing would end the misses so far.
func (c nfsCluster) missAll(names []string) {
	c.t.Helper()
	c.miss(names[0])
	for _, name := range names[1:] {
		if exists(c.read, name) {
			c.t.Fatalf("%s is there too early", name)
		}
	}
}

func exists(root, name string) bool {
	_, err := os.Stat(filepath.Join(root, name))
	return !errors.Is(err, fs.ErrNotExist)
}

// nextFiles foresees the names that the grapher's next file may have, if that and its last are both the
// story's. The drafts of its mark take numbers in between.
func (c nfsCluster) nextFiles(s *tale) (names []string) {
	const mostDrafts = 32
	dir := manifest.Life{Chronicle: s.chronicle, Story: s.name}.Dir()
	entries, err := os.ReadDir(filepath.Join(c.written, dir))
	must(c.t, err)
	var last archive.FileName
	for _, e := range entries {
		if name, ok := archive.ParseFileName(e.Name()); ok && cmp.Or(cmp.Compare(name.Process, last.Process), cmp.Compare(name.Sequence, last.Sequence)) > 0 {
			last = name
		}
	}
	for range 1 + mostDrafts {
		last.Sequence++
		names = append(names, dir+"/"+last.String())
	}
	return names
}

func (c nfsCluster) append(s *tale) error {
	const events = 20
	for i := range int64(events) {
		if _, err := s.AppendAtAsync(c.t.Context(), eventTime, strconv.AppendInt(nil, s.acknowledged.Load()+i, 10)); err != nil {
			return err
		}
	}
	err := s.Sync(c.t.Context())
	if err == nil {
		s.acknowledged.Add(events)
	}
	return err
}

// replay fails the test if a replay is called complete, or only degraded, without all that was acknowledged before it.
func (c nfsCluster) replay(s *tale) client.State {
	c.t.Helper()
	due := int(s.acknowledged.Load())
	r := c.Replay(c.t.Context(), client.Query{Chronicle: s.chronicle, Stories: []string{s.name}})
	var got, want []string
	for e := range r.All() {
		got = append(got, string(e.Data))
	}
	for i := range max(due, len(got)) {
		want = append(want, fmt.Sprint(i))
	}
	if c.states[r.State()]++; r.State() == client.Partial {
		c.t.Logf("a partial replay: %v", r.Err())
	} else if !slices.Equal(got, want) {
		c.t.Fatalf("a %v replay of %d acknowledged events has %v", r.State(), due, got)
	}
	return r.State()
}

// replaysDuringWrites replays without a pause while events move from the keeper to files that have been missed.
func (c nfsCluster) replaysDuringWrites(s *tale) {
	for range 8 {
		c.missAll(c.nextFiles(s))
		failure := make(chan error, 1)
		go func() { failure <- errors.Join(c.append(s), c.Flush(c.t.Context())) }()
		for len(failure) == 0 {
			c.replay(s)
		}
		must(c.t, <-failure)
	}
	c.archiveAll()
	eventually(c.t, "a replay is complete", func() bool { return c.replay(s) == client.Complete })
}
