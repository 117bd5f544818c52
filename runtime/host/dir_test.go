package host

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tidemark-log/tidemark/core/env"
)

func errOf[T any](_ T, err error) error { return err }

func tree(t *testing.T, root string) (paths []string) {
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			paths = append(paths, path+" "+entry.Type().String())
		}
		return err
	}))
	return paths
}

func TestNoLinkIsFollowedOrDisturbed(t *testing.T) {
	top := t.TempDir()
	for _, dir := range []string{"root/real/sub", "outside/sub"} {
		must(t, os.MkdirAll(filepath.Join(top, dir), dirMode))
		must(t, os.WriteFile(filepath.Join(top, dir, "../f"), nil, fileMode))
	}
	for link, target := range map[string]string{
		"entrance":       "root",
		"root/in":        "real",
		"root/out":       "../outside",
		"root/file":      "real/f",
		"root/dangling":  "absent",
		"root/real/loop": ".",
	} {
		must(t, os.Symlink(target, filepath.Join(top, link)))
	}
	before, d := tree(t, top), openDir(t, filepath.Join(top, "entrance"))
	must(t, errOf(d.Open("real/f")))
	must(t, d.Revalidate("."))

	for _, name := range []string{"in", "in/f", "in/sub", "in/new", "out", "out/f", "out/sub/new", "file", "dangling", "real/loop/f"} {
		t.Run(name, func(t *testing.T) {
			for _, err := range []error{
				errOf(d.Create(name)), errOf(d.Open(name)), errOf(d.Edit(name)), errOf(d.List(name)),
				d.Mkdir(name), d.Remove(name), d.SyncDir(name), d.Revalidate(name),
				d.Rename(name, "moved"), d.Rename("real/f", name),
			} {
				wantError(t, err, env.ErrSymlink)
			}
		})
	}
	if after := tree(t, top); !slices.Equal(after, before) {
		t.Errorf("%q became %q", before, after)
	}
}

func TestOpenDirNeedsADirectory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	wantError(t, errOf(OpenDir(path)), fs.ErrNotExist)
	must(t, os.WriteFile(path, nil, fileMode))
	wantError(t, errOf(OpenDir(path)), env.ErrNotDir)
}

func TestADirectoryThatHasBeenReplacedIsNoticedUntilItIsBack(t *testing.T) {
	top := t.TempDir()
	path, aside := filepath.Join(top, "root"), filepath.Join(top, "aside")
	must(t, os.MkdirAll(filepath.Join(path, "sub"), dirMode))
	d := openDir(t, path)
	wantAll := func(want error) {
		t.Helper()
		for _, dir := range []string{".", "sub"} {
			wantError(t, errOf(d.List(dir)), want)
			wantError(t, d.SyncDir(dir), want)
			wantError(t, d.Revalidate(dir), want)
		}
	}
	wantAll(nil)

	must(t, os.Rename(path, aside))
	wantAll(env.ErrReplaced)
	must(t, os.CopyFS(path, os.DirFS(aside)))
	wantAll(env.ErrReplaced)
	wantError(t, errOf(d.List("absent")), env.ErrReplaced) // which must not pass for a directory without files

	must(t, os.RemoveAll(path))
	must(t, os.Rename(aside, path))
	wantAll(nil)
}

func TestALinkToADirectoryMayBeMadeAgainButNotLeadElsewhere(t *testing.T) {
	link, target := filepath.Join(t.TempDir(), "link"), t.TempDir()
	must(t, os.Symlink(target, link))
	d := openDir(t, link)
	for to, want := range map[string]error{target: nil, t.TempDir(): env.ErrReplaced} {
		must(t, os.Remove(link))
		must(t, os.Symlink(to, link))
		wantError(t, d.SyncDir("."), want)
	}
}

func TestFIFOIsRefused(t *testing.T) {
	root := t.TempDir()
	must(t, unix.Mkfifo(filepath.Join(root, "fifo"), fileMode))
	d := openDir(t, root)
	wantError(t, errOf(d.Open("fifo")), errNotRegular)
	wantError(t, errOf(d.List("fifo")), env.ErrNotDir)
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode().Perm() != want {
		t.Errorf("%s has mode %v, want %v", path, info.Mode().Perm(), want)
	}
}

func TestWhatIsMadeIsPrivate(t *testing.T) {
	root := t.TempDir()
	d := openDir(t, root)
	must(t, d.Mkdir("d"))
	must(t, errOf(d.Create("d/f")))
	wantMode(t, filepath.Join(root, "d"), 0o700)
	wantMode(t, filepath.Join(root, "d/f"), 0o600)
}

func TestErrorsNameTheFullPathOnce(t *testing.T) {
	root := t.TempDir()
	d := openDir(t, root)
	must(t, errOf(d.Create("f")))
	f, err := d.Open("f")
	must(t, err)
	for _, err := range []error{errOf(f.WriteAt([]byte("x"), 0)), f.Allocate(1), errOf(d.List("f")), d.Mkdir("f"), d.Rename("absent", "f")} {
		if err == nil || strings.Count(err.Error(), filepath.Join(root, "f")) != 1 {
			t.Errorf("got %v", err)
		}
	}
}

func TestFullDiskAndQuotaAreNoSpace(t *testing.T) {
	for _, errno := range []error{unix.ENOSPC, unix.EDQUOT} {
		err := pathError("write", "/f", &fs.PathError{Op: "pwrite", Path: "/f", Err: errno})
		wantError(t, err, env.ErrNoSpace)
		if want := "write /f: " + errno.Error(); err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

func TestZerosStandInForFallocate(t *testing.T) {
	const size = 2<<20 + 7
	root := t.TempDir()
	must(t, os.WriteFile(filepath.Join(root, "f"), []byte("kept"), fileMode))
	f, err := openDir(t, root).Edit("f")
	must(t, err)
	must(t, f.(*file).growWithZeros(size))
	must(t, f.(*file).growWithZeros(2))
	if content, err := os.ReadFile(filepath.Join(root, "f")); string(content) != "kept"+string(make([]byte, size-4)) {
		t.Errorf("the file has %d bytes, or the wrong ones (%v)", len(content), err)
	}
}

func TestCloseClosesWhatWasLeftOpen(t *testing.T) {
	d := openDir(t, t.TempDir())
	f, err := d.Create("f")
	must(t, err)
	must(t, d.Close())
	wantError(t, f.Sync(), fs.ErrClosed)
	wantError(t, errOf(d.Open("f")), fs.ErrClosed)
	wantError(t, d.Remove("f"), fs.ErrClosed)
}
