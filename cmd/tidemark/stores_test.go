package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/store"
	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/internal/local"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// startStores starts a local cluster whose replays read from stores.
func (s *sandbox) startStores(stores int, sets ...string) {
	s.t.Helper()
	args := strings.Fields(fmt.Sprintf("%s --visors 1 --keepers 1 --graphers 1 --players 1 --stores %d", s.lastingPorts(4+stores), stores))
	for _, set := range append(sets, "visor.keeper_copies=1", "planner.replications_delay_init=0") {
		args = append(args, "--set", set)
	}
	s.startCluster(append(args, noVisibilityDelay...)...)
}

func (s *sandbox) status() admin.Status {
	s.t.Helper()
	return decodeLines[admin.Status](s.t, s.run("status", "-o", "json"))[0]
}

// awaitStatus asks at a pace that leaves the daemons some of the machine.
func (s *sandbox) awaitStatus(what string, holds func(admin.Status) bool) {
	s.t.Helper()
	eventually(s.t, what, func() bool {
		time.Sleep(100 * time.Millisecond)
		return holds(s.status())
	})
}

func (s *sandbox) disk(number int) string {
	return s.path(fmt.Sprintf("tidemark-cluster/store-%d", number))
}

func (s *sandbox) empty(dir string) {
	s.t.Helper()
	entries, err := os.ReadDir(dir)
	check(s.t, err)
	for _, e := range entries {
		check(s.t, os.RemoveAll(filepath.Join(dir, e.Name())))
	}
}

// pieces returns the files on all the stores' disks, by object and part.
func (s *sandbox) pieces() map[string]map[class.Part][]string {
	pieces := map[string]map[class.Part][]string{}
	for _, disk := range s.glob("tidemark-cluster/store-*") {
		files, _ := fs.Glob(os.DirFS(disk), "*/*/*.h5.*") // the pattern is sound
		for _, file := range files {
			if key, ok := store.ParseFile(file); ok {
				if pieces[key.Path] == nil {
					pieces[key.Path] = map[class.Part][]string{}
				}
				pieces[key.Path][key.Part] = append(pieces[key.Path][key.Part], filepath.Join(disk, file))
			}
		}
	}
	return pieces
}

// awaitPieces goes by the disks, and not by the planner's word: each object must have
// exactly the pieces of a class, and no disk two of them.
func (s *sandbox) awaitPieces(expression string, objects int) {
	s.t.Helper()
	c, err := class.Parse(expression, "")
	check(s.t, err)
	want := map[class.Part]int{}
	for slot := range c.Slots() {
		want[c.Part(slot)]++
	}
	eventually(s.t, "every object to be "+expression, func() bool {
		pieces := s.pieces()
		for _, parts := range pieces {
			got, dirs := map[class.Part]int{}, map[string]bool{}
			for part, files := range parts {
				for _, file := range files {
					got[part]++
					dirs[filepath.Dir(file)] = true
				}
			}
			if !maps.Equal(got, want) || len(dirs) != c.Slots() {
				return false
			}
		}
		return len(pieces) == objects
	})
}

// wantExport also has h5py open the files, and returns their payloads.
func (s *sandbox) wantExport(dir string, want map[string][]byte) (payloads []string) {
	s.t.Helper()
	s.run("archive", "export", dir, "--layout", "columns")
	files := s.glob(dir + "/*/*/*")
	if len(files) != len(want) {
		s.t.Fatalf("the export has %d files, want %d", len(files), len(want))
	}
	for path, data := range want {
		if got, err := os.ReadFile(s.path(dir + "/" + path)); err != nil || !bytes.Equal(got, data) {
			s.t.Fatalf("the exported %s differs from what was written: %v", path, err)
		}
	}
	for _, rows := range testtools.H5pyRows(s.t, files...) {
		for _, row := range rows {
			payloads = append(payloads, string(row.Payload))
		}
	}
	return payloads
}

// someLogs returns the lines of real logs, or of generated ones where those are absent.
func someLogs() map[string]string {
	logs := map[string]string{}
	for i, l := range realLogs {
		logs[l.name] = numberedLines(2000*i, 2000*(i+1))
		if text, err := os.ReadFile(filepath.Join(os.Getenv("TIDEMARK_TEST_DATA"), "loghub", l.name+"_2k.log")); err == nil {
			logs[l.name] = strings.TrimSuffix(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n") + "\n"
		}
	}
	return logs
}

// keepReplaying replays the stories over and over, until the function that it returns is called.
func (s *sandbox) keepReplaying(logs map[string]string) (stop func()) {
	var replays int
	var running sync.WaitGroup
	stopped := make(chan struct{})
	running.Go(func() {
		for {
			for story, want := range logs {
				var stderr bytes.Buffer
				cmd := s.command("replay", "logs", story, "-o", "raw")
				cmd.Stderr = &stderr
				if got, err := cmd.Output(); err != nil || stderr.Len() > 0 || string(got) != want {
					s.t.Errorf("replay %d, of %s: %d of %d bytes, %v\n%s", replays, story, len(got), len(want), err, &stderr)
					return
				}
				replays++
			}
			select {
			case <-stopped:
				return
			case <-time.After(200 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopped)
		running.Wait()
		s.t.Logf("%d replays were complete", replays)
	})
	s.t.Cleanup(stop)
	return stop
}

func TestTheArchiveOutlivesTwoWipedStores(t *testing.T) {
	t.Parallel()
	for _, expression := range []string{"3", "@4+2"} {
		t.Run(expression, func(t *testing.T) {
			t.Parallel()
			s, logs := newSandbox(t), someLogs()
			s.startStores(8, "grapher.compaction_file_mb=0") // so that the files stay as they were written
			s.run("class", "set", "logs", expression)
			var lines []string
			for story, text := range logs {
				lines = append(lines, strings.Split(strings.TrimSuffix(text, "\n"), "\n")...)
				for part := range slices.Chunk(slices.Collect(strings.Lines(text)), 700) {
					s.write("part", strings.Join(part, ""))
					s.run("append", "logs", story, "part")
					s.run("flush")
				}
			}
			objects := strings.Count(s.run("archive", "ls"), "\n")
			s.awaitPieces(expression, objects)
			written := s.objectsOnDisk()
			s.awaitStatus("the keeper to free what is archived", func(r admin.Status) bool {
				return !slices.ContainsFunc(r.Members, func(m admin.Member) bool { return m.HeldChunks > 0 })
			})

			stop := s.keepReplaying(logs)
			returning, dead := s.holdersOfOneObject()
			began, underItsFeet := time.Now(), expression == "3"
			s.killCluster(func(d local.Daemon) bool {
				return d.Name() == filepath.Base(dead) || d.Name() == filepath.Base(returning) && !underItsFeet
			})
			s.empty(returning)
			s.empty(dead)
			if !underItsFeet {
				s.restartStore(returning)
			}
			s.replaceDisk(returning)
			s.awaitPieces(expression, objects)
			t.Logf("%d objects had their redundancy back in %v", objects, time.Since(began))
			s.awaitStatus("the planner to agree", func(r admin.Status) bool {
				return !r.AtRisk && r.Repair.Undergoal == 0 && slices.ContainsFunc(r.Stores, func(s admin.Store) bool { return s.State == "down" })
			})
			stop()

			payloads := s.wantExport("export", written)
			slices.Sort(payloads)
			if !slices.Equal(payloads, slices.Sorted(slices.Values(lines))) {
				t.Errorf("h5py finds %d events, which are not the %d lines", len(payloads), len(lines))
			}
			sameLines(t, "the export", s.run("replay", "--archive", "export", "logs", "HPC", "-o", "raw"), logs["HPC"])
		})
	}
}

// objectsOnDisk puts each object together from the stores' files, without the product's
// reader. One in parts must be a single stripe, so that its data parts are its quarters.
func (s *sandbox) objectsOnDisk() map[string][]byte {
	objects := map[string][]byte{}
	for path, parts := range s.pieces() {
		files := parts[class.Copy][:min(len(parts[class.Copy]), 1)]
		if len(files) == 0 {
			files = slices.Concat(parts[class.PartOf(4, 0)], parts[class.PartOf(4, 1)], parts[class.PartOf(4, 2)], parts[class.PartOf(4, 3)])
		}
		for _, file := range files {
			data, err := os.ReadFile(file)
			check(s.t, err)
			key, _ := store.ParseFile(filepath.Dir(path) + "/" + filepath.Base(file))
			// Checksums follow a piece's bytes, and the last part is padded.
			objects[path] = append(objects[path], data[:min(key.Part.Bytes(key.Size), key.Size-int64(len(objects[path])))]...)
		}
	}
	return objects
}

// holdersOfOneObject returns two disks whose loss leaves some object with no redundancy.
func (s *sandbox) holdersOfOneObject() (first, second string) {
	pieces := s.pieces()
	path := slices.Min(slices.Collect(maps.Keys(pieces)))
	var disks []string
	for _, part := range slices.Sorted(maps.Keys(pieces[path])) {
		for _, file := range pieces[path][part] {
			disks = append(disks, filepath.Dir(filepath.Dir(filepath.Dir(file))))
		}
	}
	return disks[0], disks[1]
}

// replaceDisk waits for status to say how a disk is given up, and does just that.
func (s *sandbox) replaceDisk(disk string) {
	s.t.Helper()
	var step []string
	advice := regexp.MustCompile(`gone for good run 'tidemark (store replace \w+ ` + regexp.QuoteMeta(disk) + `)'`)
	s.awaitStatus("the step for "+disk, func(r admin.Status) bool {
		step = advice.FindStringSubmatch(strings.Join(r.Risks, "\n"))
		return step != nil
	})
	s.run(strings.SplitN(step[1], " ", 4)...)
}

// restartStore starts one of the local cluster's by hand, at its old address.
func (s *sandbox) restartStore(disk string) {
	c, err := local.Open(s.path("tidemark-cluster"), false)
	check(s.t, err)
	defer c.Close()
	d := c.Daemons[slices.IndexFunc(c.Daemons, func(d local.Daemon) bool { return d.Name() == filepath.Base(disk) })]
	s.start("store", "--disk", disk, "--listen", d.Listen, "--join", s.server).address()
}

func TestALargeFileChangesClassBothWays(t *testing.T) {
	t.Parallel()
	s, random := newSandbox(t), rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for range 420 {
		for range 100_000 / 16 {
			fmt.Fprintf(&text, "%016x", random.Uint64())
		}
		text.WriteByte('\n')
	}
	s.write("big", text.String())
	s.startStores(8, "grapher.removal_grace_secs=0")
	s.run("class", "set", "logs", "3")
	s.run("append", "logs", "big", "big")
	s.run("flush")
	s.run("archive", "compact")
	s.awaitPieces("3", 1)
	written := s.objectsOnDisk()
	for path, data := range written {
		if len(data) < 20e6 {
			t.Fatalf("%s has only %d bytes", path, len(data))
		}
	}

	s.run("class", "set", "logs", "@4+2")
	s.awaitPieces("@4+2", 1)
	first, second := s.holdersOfOneObject()
	s.killCluster(func(d local.Daemon) bool {
		return d.Name() == filepath.Base(first) || d.Name() == filepath.Base(second)
	})
	s.empty(first)
	s.empty(second)
	sameLines(t, "the story, without two data parts", s.run("replay", "logs", "big", "-o", "raw"), text.String())

	s.start("class", "set", "logs", "default").exits(exitDone, "lowers the number of stores that can be lost from 2 to 1")
	s.awaitPieces("2", 1)
	sameLines(t, "h5py's events", strings.Join(s.wantExport("export", written), "\n")+"\n", text.String())
}
