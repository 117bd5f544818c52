package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/env/envtest"
	"github.com/tidemark-log/tidemark/runtime/host"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(childRole); role != "" {
		runChild(role, os.Getenv(childDir))
		return
	}
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// complaints fails a test with whatever is logged.
type complaints struct{ t testing.TB }

func (c complaints) Write(line []byte) (int, error) {
	c.t.Errorf("logged: %s", line)
	return len(line), nil
}

func embedded(t testing.TB, dir string) *Catalog {
	t.Helper()
	c, err := Embed(dir, 0, slog.New(slog.NewTextHandler(complaints{t}, nil)))
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func put(c env.Catalog, key, value string, lease env.Lease) error {
	_, err := c.Commit("absent", 0, []env.Write{{Op: env.Put, Key: key, Value: []byte(value), Lease: lease}})
	return err
}

func get(t testing.TB, c env.Catalog, key string) env.Item {
	t.Helper()
	item, err := c.Get(key)
	must(t, err)
	return item
}

// emptyCatalogs gives each test one.
type emptyCatalogs func(*testing.T) env.Catalog

func lone(*testing.T) emptyCatalogs {
	return func(t *testing.T) env.Catalog { return embedded(t, t.TempDir()) }
}

// locally has its reads go to the member's own store.
type locally struct{ *Catalog }

func (l locally) Get(key string) (env.Item, error) { return l.Local().Get(key) }

func (l locally) List(prefix, after string, limit int) ([]env.Item, error) {
	return l.Local().List(prefix, after, limit)
}

func loneReadLocally(*testing.T) emptyCatalogs {
	return func(t *testing.T) env.Catalog { return locally{embedded(t, t.TempDir())} }
}

func TestContract(t *testing.T) {
	t.Parallel()
	var forms sync.WaitGroup // all at once, as they mostly wait for leases
	for name, form := range map[string]func(*testing.T) emptyCatalogs{"Lone": lone, "Local": loneReadLocally, "ThreeMembers": threeMembers, "Outside": outside} {
		forms.Go(func() { t.Run(name, func(t *testing.T) { testContract(t, form(t)) }) })
	}
	forms.Wait()
}

func testContract(t *testing.T, empty emptyCatalogs) {
	envtest.TestCatalog(t, func(t *testing.T, task func(env.Env, env.Catalog)) {
		c, p := empty(t), host.NewProcess(host.Options{})
		defer p.Stop()
		must(t, p.Run(t.Context(), func() { task(p, c) }))
	})
}

func TestRestartKeepsKeysRevisionsAndLeases(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "made", "here")
	c := embedded(t, dir)
	lease, err := c.Grant(time.Hour)
	must(t, err)
	must(t, put(c, "k", "v", lease))
	before := get(t, c, "k")
	must(t, c.Close())

	c = embedded(t, dir)
	if after := get(t, c, "k"); string(after.Value) != "v" || after.Revision != before.Revision {
		t.Errorf("%+v became %+v", before, after)
	}
	must(t, c.Renew(lease))
}

func TestDirectoryInUseIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := embedded(t, dir)
	if _, err := Embed(dir, 0, nil); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("a second Embed gave %v", err)
	}
	must(t, put(first, "k", "v", 0))
}

func TestOverlappingWritesAreRefusedWhole(t *testing.T) {
	t.Parallel()
	c := embedded(t, t.TempDir())
	for _, other := range []env.Write{{Op: env.Put, Key: "a/b"}, {Op: env.Delete, Key: "a/b"}, {Op: env.DeletePrefix, Key: "a/"}} {
		done, err := c.Commit("absent", 0, []env.Write{other, {Op: env.Put, Key: "a/b"}})
		if done || err == nil || get(t, c, "a/b").Revision != 0 {
			t.Errorf("a put beside %+v gave %v, %v", other, done, err)
		}
	}
}

func TestCloseFailsCallsUnderWay(t *testing.T) {
	t.Parallel()
	c := embedded(t, t.TempDir())
	lease, err := c.Grant(time.Hour)
	must(t, err)
	var begun, ended sync.WaitGroup
	for _, try := range []func() error{
		func() error { return put(c, "k", "v", 0) },
		func() error { return c.Renew(lease) },
		func() error { _, err := c.List("", "", 10); return err },
	} {
		begun.Add(1)
		ended.Go(func() {
			err := try()
			begun.Done()
			for err == nil {
				err = try()
			}
			if !errors.Is(err, errClosed) {
				t.Errorf("got %v, want %v", err, errClosed)
			}
		})
	}
	begun.Wait()
	must(t, c.Close())
	ended.Wait()
}

// stuckKV heeds no context, like an etcd whose disk hangs.
type stuckKV struct {
	clientv3.KV
	freed chan struct{}
}

func (s stuckKV) Get(context.Context, string, ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	<-s.freed
	return &clientv3.GetResponse{}, nil
}

func TestCallsEndWhileEtcdIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kv := stuckKV{freed: make(chan struct{})}
		a := newAdapter(t.Context(), kv, nil, nil)
		for range maxCalls + 1 {
			if _, err := a.Get("k"); !errors.Is(err, errTimedOut) {
				t.Errorf("got %v, want %v", err, errTimedOut)
			}
		}
		close(kv.freed)
		get(t, a, "k")
	})
}

// lossyKV never answers its first request, like a member whose leader has just
// died, and refuses the second as one does when it hears of the next.
type lossyKV struct {
	clientv3.KV
	requests *atomic.Int32
}

func (l lossyKV) Get(ctx context.Context, _ string, _ ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	switch l.requests.Add(1) {
	case 1:
		<-ctx.Done()
		return nil, ctx.Err()
	case 2:
		return nil, rpctypes.ErrLeaderChanged
	default:
		return &clientv3.GetResponse{}, nil
	}
}

func TestReadRidesOutAnElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdapter(t.Context(), lossyKV{requests: new(atomic.Int32)}, nil, nil)
		a.tryTimeout = sharedTryTimeout
		began := time.Now() // on the bubble's clock
		get(t, a, "k")
		if time.Since(began) > 3*time.Second {
			t.Errorf("it took %v", time.Since(began))
		}
	})
}

func TestNewCatalogIsSmallAndPrivate(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "catalog")
	must(t, put(embedded(t, dir), "k", "v", 0))
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if err == nil && strings.HasSuffix(path, ".wal") && info.Size() > walSegmentBytes {
			t.Errorf("%s has %d bytes", path, info.Size())
		}
		return err
	}))
}

func BenchmarkCommit(b *testing.B) {
	c := embedded(b, b.TempDir())
	for i := 0; b.Loop(); i++ {
		must(b, put(c, fmt.Sprint("k", i%100), "value", 0))
	}
}

func BenchmarkGet(b *testing.B) {
	c := embedded(b, b.TempDir())
	must(b, put(c, "k", "value", 0))
	for b.Loop() {
		get(b, c, "k")
	}
}

func BenchmarkFirstStart(b *testing.B) {
	for b.Loop() {
		must(b, embedded(b, b.TempDir()).Close())
	}
}

func BenchmarkRestart(b *testing.B) {
	dir := b.TempDir()
	must(b, embedded(b, dir).Close())
	for b.Loop() {
		must(b, embedded(b, dir).Close())
	}
}
