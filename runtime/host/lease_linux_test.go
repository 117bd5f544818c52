package host

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tidemark-log/tidemark/core/env"
)

// An NFSv4 server holds such a lease for each delegation.
func TestAnOpenWaitsForALeaseToBeGivenBack(t *testing.T) {
	t.Parallel()
	path := t.TempDir()
	must(t, os.WriteFile(filepath.Join(path, "log"), nil, 0o600))
	dir, err := OpenDir(path)
	must(t, err)
	defer dir.Close()
	for lease, open := range map[int]func(string) (env.File, error){unix.F_RDLCK: dir.Edit, unix.F_WRLCK: dir.Open} {
		holder, err := os.Open(filepath.Join(path, "log"))
		must(t, err)
		if _, err := unix.FcntlInt(holder.Fd(), unix.F_SETLEASE, lease); err != nil {
			t.Skipf("this file system gives no lease: %v", err)
		}
		opened := make(chan error, 1)
		go func() {
			f, err := open("log")
			if err == nil {
				err = f.Close()
			}
			opened <- err
		}()
		for held := lease; held == lease; time.Sleep(time.Millisecond) { // until the kernel asks for it
			held, err = unix.FcntlInt(holder.Fd(), unix.F_GETLEASE, 0)
			must(t, err)
		}
		must(t, holder.Close())
		must(t, <-opened)
	}
}
