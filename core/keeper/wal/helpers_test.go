package wal

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/sim"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func is(t tester, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

type entry struct {
	at   Location
	data string
}

// shown is a Visitor that keeps all that it is shown.
type shown struct {
	checkpoints []string
	entries     []entry
	damage      []string
}

func (s *shown) Damage(description string) { s.damage = append(s.damage, description) }

func (s *shown) Checkpoint(data []byte) error {
	s.checkpoints = append(s.checkpoints, string(data))
	return nil
}

func (s *shown) Record(at Location, data []byte) error {
	s.entries = append(s.entries, entry{at, string(data)})
	return nil
}

// segmentBytes is several sectors, so that a power cut can tear a group.
const segmentBytes = 2048

// rig is a log on a simulated disk, beside what that log has promised.
type rig struct {
	t       tester
	disk    *sim.Disk
	options Options
	log     *Log
	torn    string
	damage  []string // that the last Open found
	damaged bool     // the test has done some

	records  int
	promised []entry  // acknowledged, or shown by Open
	doubtful []string // the records of the groups that have failed since
	head     uint64   // the newest that a group may have named
}

func newRig(t tester, seed uint64) *rig {
	return &rig{t: t, disk: sim.NewDisk(seed), options: Options{SegmentBytes: segmentBytes}}
}

// tryOpen starts the log as a new process would, and holds it to its promises.
func (r *rig) tryOpen() (err error) {
	r.t.Helper()
	r.options.Seed[0]++
	var s shown
	if r.log, r.torn, err = Open(r.disk.FaultyFS(), r.options, &s); err != nil {
		return err
	}
	if r.damage = s.damage; len(s.damage) > 0 && !r.damaged {
		r.t.Fatalf("got the false alarms %q", s.damage)
	}
	trimmed := func(e entry) bool {
		return e.at.Segment < r.head && e.at.Segment < r.log.Extent().Oldest
	}
	want := slices.DeleteFunc(r.promised, trimmed)
	if len(s.entries) < len(want) || !slices.Equal(s.entries[:len(want)], want) {
		r.t.Fatalf("got the records\n%.8v, want\n%.8v", s.entries, want)
	}
	for _, e := range s.entries[len(want):] {
		if !slices.Contains(r.doubtful, e.data) {
			r.t.Fatalf("the record %.8v has come back", e)
		}
	}
	r.promised, r.doubtful = s.entries, nil
	return nil
}

func (r *rig) open() *rig {
	r.t.Helper()
	is(r.t, r.tryOpen(), nil)
	return r
}

// append writes a group with a new record of about each size.
func (r *rig) append(g Group, sizes ...int) error {
	var texts []string
	for _, size := range sizes {
		r.records++
		head, body := fmt.Sprint(r.records, ":"), bytes.Repeat([]byte{'a' + byte(r.records%26)}, size)
		g.Records, texts = append(g.Records, Record{[]byte(head), body}), append(texts, head+string(body))
	}
	r.doubtful, r.head = append(r.doubtful, texts...), max(r.head, g.Head)
	g.Head = max(g.Head, r.head, 1)
	locations, err := r.log.Append(g)
	if err != nil {
		return err
	}
	for i, at := range locations {
		r.promised = append(r.promised, entry{at, texts[i]})
	}
	r.doubtful = nil
	return nil
}

func (r *rig) add(sizes ...int) {
	r.t.Helper()
	is(r.t, r.append(Group{}, sizes...), nil)
}

// trim gives up all but the newest n closed segments.
func (r *rig) trim(n uint64) error {
	newest := r.log.Extent().Newest
	if err := r.append(Group{Class: Control, Head: newest - min(n, newest)}); err != nil {
		return err
	}
	return r.trimToHead()
}

func (r *rig) trimToHead() error {
	for e := r.log.Extent(); e.Oldest < e.Head; e = r.log.Extent() {
		if err := r.log.Trim(); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) newest() string { return segmentName(r.log.Extent().Newest) }

// failNth fails one call, counting from 0, and says afterwards whether it came.
func failNth(d *sim.Disk, n int, err error, takeEffect bool) (came func() bool) {
	d.FailIf(func(sim.Op, string) (error, bool) {
		if n--; n == -1 {
			return err, takeEffect
		}
		return nil, false
	})
	return func() bool {
		d.FailIf(nil)
		return n < 0
	}
}

func failEvery(d *sim.Disk, op sim.Op, takeEffect bool) {
	d.FailIf(func(called sim.Op, _ string) (error, bool) {
		if called == op {
			return sim.ErrIO, takeEffect
		}
		return nil, false
	})
}

// killedAt runs work until it begins its n-th call, and reports whether it got there.
func killedAt(d *sim.Disk, n int, work func()) (killed bool) {
	d.FailIf(func(sim.Op, string) (error, bool) {
		if n--; n < 0 {
			killed = true
			panic("killed")
		}
		return nil, false
	})
	defer func() {
		if d.FailIf(nil); killed {
			_ = recover()
		}
	}()
	work()
	return false
}

// files is a disk's contents by name.
type files map[string]string

func filesOf(d *sim.Disk) files {
	all := files{}
	for _, name := range must(d.FS().List(".")) {
		f := must(d.FS().Open(name))
		all[name] = string(must(io.ReadAll(io.NewSectionReader(f, 0, must(f.Size())))))
		ok(f.Close())
	}
	return all
}

func (all files) disk() *sim.Disk {
	d := sim.NewDisk(1)
	for name, data := range all {
		f := must(d.FS().Create(name))
		ok(errors.Join(writeSynced(f, []byte(data), 0), f.Close()))
	}
	ok(d.FS().SyncDir("."))
	return d
}

func (all files) with(name, data string) files {
	changed := maps.Clone(all)
	changed[name] = data
	return changed
}

func (all files) count(suffix string) (n int) {
	for name := range all {
		if strings.HasSuffix(name, suffix) {
			n++
		}
	}
	return n
}

// fork returns a rig with the same promises and other files.
func (r *rig) fork(all files) *rig {
	forked := *r
	forked.disk, forked.log, forked.promised = all.disk(), nil, slices.Clone(r.promised)
	return &forked
}
