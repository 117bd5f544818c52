package host

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// writeUncached returns how many of the file's pages the write has left in the cache.
func writeUncached(t *testing.T, data []byte, offset int64) (cached int) {
	path := filepath.Join(t.TempDir(), "f")
	handle, err := os.Create(path)
	must(t, err)
	defer handle.Close()
	var system unix.Statfs_t
	must(t, unix.Statfs(path, &system))
	if setDirect(handle, true) != nil || system.Type != unix.EXT4_SUPER_MAGIC && system.Type != unix.XFS_SUPER_MAGIC {
		t.Skip("the temporary directory is not known to have direct writes")
	}
	must(t, setDirect(handle, false))
	must(t, (&file{handle: handle}).WriteUncached([][]byte{data}, offset))

	mapped, err := unix.Mmap(int(handle.Fd()), 0, int(offset)+len(data), unix.PROT_READ, unix.MAP_SHARED)
	must(t, err)
	defer func() { must(t, unix.Munmap(mapped)) }()
	pages := make([]byte, len(mapped)/unix.Getpagesize()+1)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		t.Fatal(errno)
	}
	if !bytes.Equal(mapped[offset:], data) {
		t.Error("the file has other bytes than were written")
	}
	return bytes.Count(pages, []byte{1})
}

func TestUncachedWriteLeavesOnlyItsEndsInTheCache(t *testing.T) {
	if cached := writeUncached(t, bytes.Repeat([]byte("tidemark"), 1<<20), 100); cached > 2 {
		t.Errorf("%d pages are cached", cached)
	}
}

func TestUncachedWriteUsesTheCacheIfItsAlignmentIsRefused(t *testing.T) {
	defer func(usual int64) { directAlignment = usual }(directAlignment)
	directAlignment = 2
	if cached := writeUncached(t, bytes.Repeat([]byte("tidemark"), 1<<17), 100); cached <= 2 {
		t.Errorf("only %d pages are cached, so the alignment was not refused", cached)
	}
}
