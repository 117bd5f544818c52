//go:build vm

// Package tests holds the tests that run only in the guest of `make test-vm`,
// since they need its RDMA device, its NFS server and root.
package tests

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tidemark-log/tidemark/runtime/host"
)

func TestMain(m *testing.M) {
	if os.Getenv("TIDEMARK_GUEST") == "" {
		log.Fatal("these tests mount file systems and enter namespaces: use `make test-vm`")
	}
	m.Run()
}

// patience bounds the waits for what must happen.
const patience = 90 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func newProcess(t *testing.T, n *host.Network) *host.Process {
	p := host.NewProcess(host.Options{Network: n})
	t.Cleanup(p.Stop)
	return p
}

func run(t *testing.T, p *host.Process, task func()) { must(t, p.Run(context.Background(), task)) }

func openDir(t *testing.T, path string) *host.Dir {
	d, err := host.OpenDir(path)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

// nfsClient is a network namespace, which the server takes for a host of its own.
type nfsClient struct{ name, server string }

var clientA, clientB = nfsClient{"a", "192.0.2.1"}, nfsClient{"b", "192.0.2.5"}

// nfsVersions are mount options. Those for 3 only make up for the guest's lack of mount.nfs and rpc.statd.
var nfsVersions = map[string]string{"v3": "vers=3,proto=tcp,nolock", "v4": "vers=4.2"}

// newExport returns an empty directory of the NFS server.
func newExport(t *testing.T) string {
	// With a parent of its own, whose changes would otherwise refresh the clients.
	parent, err := os.MkdirTemp("/export", "")
	must(t, err)
	dir := filepath.Join(parent, "share")
	must(t, os.Mkdir(dir, 0o755))
	return dir
}

// mount returns where the client has mounted a directory of the server, with caches that no other mount shares.
func (c nfsClient) mount(t *testing.T, export, version, options string) string {
	if version == "v4" {
		export = export[len("/export"):]
	}
	dir, done := t.TempDir(), make(chan error)
	options = fmt.Sprintf("%s,addr=%s,nosharecache,%s", nfsVersions[version], c.server, options)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		err := c.enter()
		if err == nil {
			err = unix.Mount(c.server+":"+export, dir, "nfs", 0, options)
		}
		done <- err
	}()
	must(t, <-done)
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// enter gives the thread the client's network and host name. NFSv4 tells clients apart by the latter.
func (c nfsClient) enter() error {
	namespace, err := os.Open("/run/netns/" + c.name)
	if err != nil {
		return err
	}
	defer namespace.Close()
	if err := errors.Join(unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET), unix.Unshare(unix.CLONE_NEWUTS)); err != nil {
		return err
	}
	return unix.Sethostname([]byte(c.name))
}
