package envtest

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
)

// FSHarness runs task in a new process that has an empty FS with some megabytes
// free, and returns when task has.
type FSHarness func(t *testing.T, task func(env.Env, env.FS))

// TestFS checks an implementation of env.FS.
func TestFS(t *testing.T, run FSHarness) {
	for _, tc := range []struct {
		name string
		body func(fsCase)
	}{
		{"ReadsWhatWasWritten", fsCase.readsWhatWasWritten},
		{"ReadsPastTheEnd", fsCase.readsPastTheEnd},
		{"CreateIsExclusive", fsCase.createIsExclusive},
		{"OpenIsReadOnly", fsCase.openIsReadOnly},
		{"ClosedFileFails", fsCase.closedFileFails},
		{"AllocateOnlyGrows", fsCase.allocateOnlyGrows},
		{"UncachedWritesAreWrites", fsCase.uncachedWritesAreWrites},
		{"ListIsSorted", fsCase.listIsSorted},
		{"RenameReplaces", fsCase.renameReplaces},
		{"HandleFollowsItsFile", fsCase.handleFollowsItsFile},
		{"DirectoryIsNoFile", fsCase.directoryIsNoFile},
		{"MissingNames", fsCase.missingNames},
		{"FileIsNoDirectory", fsCase.fileIsNoDirectory},
		{"InvalidNames", fsCase.invalidNames},
		{"HasFreeSpace", fsCase.hasFreeSpace},
	} {
		t.Run(tc.name, func(t *testing.T) { run.play(t, tc.body) })
	}
}

func (run FSHarness) play(t *testing.T, body func(fsCase)) {
	ended := expectEnd(t)
	run(t, func(e env.Env, disk env.FS) {
		e.Offload(func() { check(t, func(c *checker) { body(fsCase{c, disk}) }) })
		ended()
	})
}

type fsCase struct {
	*checker
	env.FS
}

func (c fsCase) file(f env.File, err error) env.File {
	c.t.Helper()
	c.ok(err)
	return f
}

func (c fsCase) write(f env.File, offset int64, data string) {
	c.t.Helper()
	n, err := f.WriteAt([]byte(data), offset)
	c.ok(err)
	c.equal(n, len(data))
}

func (c fsCase) put(name, content string) {
	c.t.Helper()
	f := c.file(c.Create(name))
	c.write(f, 0, content)
	c.ok(f.Sync())
	c.ok(f.Close())
}

func (c fsCase) read(f env.File) string {
	c.t.Helper()
	size, err := f.Size()
	c.ok(err)
	content, err := io.ReadAll(io.NewSectionReader(f, 0, size))
	c.ok(err)
	c.equal(int64(len(content)), size)
	return string(content)
}

func (c fsCase) content(name string) string {
	c.t.Helper()
	f := c.file(c.Open(name))
	content := c.read(f)
	c.ok(f.Close())
	return content
}

func (c fsCase) names(dir string) string {
	c.t.Helper()
	names, err := c.List(dir)
	c.ok(err)
	return strings.Join(names, " ")
}

// everyCallFails tries all that can be done to a name, but for making it.
func (c fsCase) everyCallFails(name string, want error) {
	c.t.Helper()
	c.is(errOf(c.Open(name)), want)
	c.is(errOf(c.Edit(name)), want)
	c.is(errOf(c.List(name)), want)
	c.is(c.Rename(name, "renamed"), want)
	c.is(c.Remove(name), want)
	c.is(c.SyncDir(name), want)
	c.is(c.Revalidate(name), want)
}

func (c fsCase) cannotBeMade(name string, want error) {
	c.t.Helper()
	c.is(errOf(c.Create(name)), want)
	c.is(c.Mkdir(name), want)
	c.put("source", "")
	c.is(c.Rename("source", name), want)
	c.ok(c.Remove("source"))
}

func (c fsCase) readsWhatWasWritten() {
	f := c.file(c.Create("f"))
	c.equal(c.read(f), "")
	c.write(f, 0, "abcd")
	c.write(f, 6, "gh")
	c.write(f, 1, "B")
	c.equal(c.read(f), "aBcd\x00\x00gh")
	c.ok(f.Close())

	long := pattern(100_000)
	f = c.file(c.Edit("f"))
	_, err := f.WriteAt(long, 3)
	c.ok(err)
	want := "aBc" + string(long)
	clear(long) // the file must have a copy
	c.ok(f.Close())
	c.that(c.content("f") == want, "a long write reads back changed")
}

func (c fsCase) readsPastTheEnd() {
	c.put("f", "abcd")
	f := c.file(c.Open("f"))
	buf := make([]byte, 4)
	n, err := f.ReadAt(buf, 2)
	c.equal(err, io.EOF)
	c.equal(string(buf[:n]), "cd")
	n, err = f.ReadAt(buf, 100)
	c.equal(err, io.EOF)
	c.equal(n, 0)
	c.ok(f.Close())
}

func (c fsCase) createIsExclusive() {
	c.put("f", "kept")
	c.ok(c.Mkdir("d"))
	for _, name := range []string{"f", "d"} {
		c.is(errOf(c.Create(name)), fs.ErrExist)
		c.is(c.Mkdir(name), fs.ErrExist)
	}
	c.equal(c.content("f"), "kept")
}

func (c fsCase) openIsReadOnly() {
	c.put("f", "kept")
	f := c.file(c.Open("f"))
	c.that(errOf(f.WriteAt([]byte("lost"), 0)) != nil, "wrote to a file opened for reading")
	c.that(f.WriteUncached([][]byte{make([]byte, 1<<17)}, 0) != nil, "wrote past the cache to a file opened for reading")
	c.that(f.Allocate(100) != nil, "grew a file opened for reading")
	c.equal(c.read(f), "kept")
	c.ok(f.Close())
}

func (c fsCase) closedFileFails() {
	c.put("f", "kept")
	f := c.file(c.Edit("f"))
	c.ok(f.Close())
	c.is(errOf(f.ReadAt(make([]byte, 1), 0)), fs.ErrClosed)
	c.is(errOf(f.WriteAt([]byte("lost"), 0)), fs.ErrClosed)
	c.is(f.Sync(), fs.ErrClosed)
	c.equal(c.content("f"), "kept")
}

func (c fsCase) allocateOnlyGrows() {
	const size = 10_000
	want := "kept" + string(bytes.Repeat([]byte{0}, size-4))
	f := c.file(c.Create("f"))
	c.write(f, 0, "kept")
	for _, asked := range []int64{size, size, 2, 0} {
		c.ok(f.Allocate(asked))
		c.that(c.read(f) == want, "after Allocate(%d) the file is not its bytes and then zeros up to %d", asked, size)
	}
	c.ok(f.Close())
}

// The writes begin and end on and beside the edges of pages and of large buffers, over bytes that are cached and not yet synced.
func (c fsCase) uncachedWritesAreWrites() {
	const page, large = 4 << 10, 4 << 20
	f, want := c.file(c.Create("f")), make([]byte, large+4*page)
	c.write(f, 0, string(want))
	noise := rand.NewChaCha8([32]byte{})
	for _, w := range [][2]int{{page + 1, large + page}, {0, large}, {page, page}, {page - 1, page + 2}, {100, 3 * page}, {7, 9}, {5, 0}} {
		data := want[w[0]:][:w[1]]
		_, _ = noise.Read(data) // it never fails
		c.ok(f.WriteUncached([][]byte{data[:len(data)/3], nil, data[len(data)/3:]}, int64(w[0])))
		c.that(c.read(f) == string(want), "the file is wrong after %d bytes at %d", w[1], w[0])
	}
	c.ok(f.Sync())
	c.ok(f.Close())
	c.that(c.content("f") == string(want), "the file is wrong once it is opened again")
}

func (c fsCase) listIsSorted() {
	c.equal(c.names("."), "")
	c.ok(c.Mkdir("d"))
	c.equal(c.names("d"), "")
	c.ok(c.Mkdir("d/sub"))
	for _, name := range []string{"d/b", "d/sub/deep", "d/B", "d/a.1", "d/a", "d.x"} {
		c.put(name, "")
	}
	for _, dir := range []string{".", "d", "d/sub"} {
		c.ok(c.SyncDir(dir))
		c.ok(c.Revalidate(dir))
	}
	c.equal(c.names("."), "d d.x")
	c.equal(c.names("d"), "B a a.1 b sub")
	c.ok(c.Remove("d/a"))
	c.equal(c.names("d"), "B a.1 b sub")
}

func (c fsCase) renameReplaces() {
	c.ok(c.Mkdir("d"))
	c.put("a", "first")
	c.put("b", "second")
	c.ok(c.Rename("a", "d/f"))
	c.equal(c.content("d/f"), "first")
	c.ok(c.Rename("b", "d/f"))
	c.equal(c.content("d/f"), "second")
	c.equal(c.names("."), "d")
}

func (c fsCase) handleFollowsItsFile() {
	f := c.file(c.Create("old"))
	c.ok(c.Rename("old", "new"))
	c.put("old", "another")
	c.write(f, 0, "moved")
	c.ok(f.Sync())
	c.ok(f.Close())
	c.equal(c.content("new"), "moved")
	c.equal(c.content("old"), "another")
}

func (c fsCase) directoryIsNoFile() {
	c.ok(c.Mkdir("d"))
	c.put("f", "")
	c.that(errOf(c.Open("d")) != nil, "opened a directory as a file")
	c.that(errOf(c.Edit("d")) != nil, "edited a directory")
	c.that(c.Remove("d") != nil, "removed a directory")
	c.that(c.Rename("f", "d") != nil, "replaced a directory with a file")
	c.equal(c.names("."), "d f")
}

func (c fsCase) missingNames() {
	c.everyCallFails("absent", fs.ErrNotExist)
	c.everyCallFails("absent/f", fs.ErrNotExist)
	c.cannotBeMade("absent/f", fs.ErrNotExist)
}

func (c fsCase) fileIsNoDirectory() {
	c.put("f", "")
	c.is(errOf(c.List("f")), env.ErrNotDir)
	c.everyCallFails("f/below", env.ErrNotDir)
	c.cannotBeMade("f/below", env.ErrNotDir)
}

func (c fsCase) invalidNames() {
	c.ok(c.Mkdir("d"))
	c.put("d/f", "")
	for _, name := range []string{"", "..", "../f", "/d/f", "d/", "d//f", "./d", "d/../d/f"} {
		c.everyCallFails(name, fs.ErrInvalid)
		c.cannotBeMade(name, fs.ErrInvalid)
	}
}

func (c fsCase) hasFreeSpace() {
	free, err := c.Free()
	c.ok(err)
	c.that(free > 0, "an empty disk has %d bytes free", free)
}
