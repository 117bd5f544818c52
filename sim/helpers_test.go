package sim_test

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// seeds is enough for an outcome with a chance of one in twenty to turn up.
const seeds = 200

const day = 24 * time.Hour

func newWorld(t testing.TB, seed uint64) *sim.World {
	w := sim.New(seed, nil)
	t.Cleanup(w.Close)
	return w
}

// idle starts a process that waits to be given tasks.
func idle(h *sim.Host) *sim.Process { return h.Start(h.Name(), func(*sim.Process) {}) }

// try runs the world until a new task of p has returned.
func try(w *sim.World, p *sim.Process, task func()) error {
	done := false
	p.Go("test", func() {
		task()
		done = true
	})
	return w.Run(w.Now()+day, func() bool { return done })
}

func run(t testing.TB, w *sim.World, p *sim.Process, task func()) {
	t.Helper()
	if err := try(w, p, task); err != nil {
		t.Fatal(err)
	}
}

func offload(t testing.TB, w *sim.World, p *sim.Process, work func()) {
	t.Helper()
	run(t, w, p, func() { p.Offload(work) })
}

func never() bool { return false }

// ok and must panic, which Run reports with a stack, since t.Fatal has no place in a task.
func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func errOf[T any](_ T, err error) error { return err }

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func between(t testing.TB, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("got %v, want %v to %v", got, least, most)
	}
}

// outcomes plays a case under many seeds. It must end in each of the wanted ways, and in no other.
func outcomes(t *testing.T, play func(seed uint64) string, want ...string) {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(seeds) {
		seen[play(seed)] = true
	}
	slices.Sort(want)
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Errorf("got the outcomes %q, want %q", got, want)
	}
}

func write(f env.File, offset int64, data string) { must(f.WriteAt([]byte(data), offset)) }

// put makes a file and syncs it, but not its directory.
func put(disk env.FS, name, data string) {
	f := must(disk.Create(name))
	write(f, 0, data)
	ok(f.Sync())
	ok(f.Close())
}

func read(f env.File) string {
	return string(must(io.ReadAll(io.NewSectionReader(f, 0, must(f.Size())))))
}

const absent = "-"

func get(disk env.FS, name string) string {
	f, err := disk.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return absent
	}
	ok(err)
	defer func() { ok(f.Close()) }()
	return read(f)
}
