package catalog

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tidemark-log/tidemark/core/env"
)

const smallQuota = 4 << 20

var ballast = make([]byte, smallQuota/quotaParts/2)

func withQuota(t *testing.T, dir string, quota int64) *Catalog {
	t.Helper()
	c, err := Embed(dir, quota, nil)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func write(c env.Catalog, writes ...env.Write) error {
	_, err := c.Commit("absent", 0, writes)
	return err
}

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func TestOldRevisionsNeverFillTheCatalog(t *testing.T) {
	t.Parallel()
	c := withQuota(t, t.TempDir(), smallQuota)
	for range 3 * smallQuota / len(ballast) {
		await(t, "room", func() bool { return write(c, env.Write{Key: "k", Value: ballast}) == nil })
		if c.Crowded() {
			t.Fatal("one key crowds the catalog")
		}
	}
}

func TestACatalogSaysThatItIsFullWhileItStillTakesChanges(t *testing.T) {
	t.Parallel()
	c := withQuota(t, t.TempDir(), smallQuota)
	// Half-empty pages can make it full for a moment, and packing them can leave it not even crowded.
	for keys := 0; !c.Full() || !c.Crowded(); keys++ {
		await(t, "room", func() bool { return write(c, env.Write{Key: fmt.Sprint("k/", keys), Value: ballast}) == nil })
		c.etcd.Server.Backend().ForceCommit() // so that its size is up to date
		await(t, "a full catalog to be crowded or packed", func() bool { return !c.Full() || c.Crowded() })
	}
	await(t, "a delete", func() bool {
		return write(c, env.Write{Op: env.DeletePrefix, Key: "k/"}, env.Write{Key: "root"}) == nil
	})
	await(t, "room", func() bool { return !c.Crowded() && c.Writable() == nil })
}

// fillPastTheAlarm takes no notice of Full, like an earlier release.
func fillPastTheAlarm(t *testing.T, c *Catalog) {
	t.Helper()
	for i := 0; ; i++ {
		_, err := c.kv.Put(t.Context(), fmt.Sprint("k/", i), string(ballast))
		if errors.Is(err, rpctypes.ErrNoSpace) {
			return
		}
		must(t, err)
	}
}

func TestACatalogThatWasLeftWithAnAlarmMendsItself(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := withQuota(t, dir, smallQuota)
	fillPastTheAlarm(t, c)
	if err := c.Writable(); !errors.Is(err, env.ErrNoSpace) {
		t.Errorf("got %v", err)
	}
	must(t, c.Close())

	c = withQuota(t, dir, smallQuota)
	must(t, write(c, env.Write{Op: env.DeletePrefix, Key: "k/"}, env.Write{Key: "root"}))
	await(t, "room", func() bool { return c.Writable() == nil })
	// If packing alone has ended the alarm, the deleted keys go with the next compaction, which writes bring about.
	await(t, "a smaller file", func() bool {
		return write(c, env.Write{Key: "k", Value: ballast}) == nil && c.home.databaseBytes() < smallQuota/2
	})
	await(t, "a write", func() bool { return write(c, env.Write{Key: "k", Value: ballast}) == nil })
}

func TestTheAlarmOfAMemberThatIsDownEnds(t *testing.T) {
	t.Parallel()
	c := withQuota(t, t.TempDir(), smallQuota)
	_, err := c.etcd.Server.Alarm(t.Context(), &etcdserverpb.AlarmRequest{
		Action: etcdserverpb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: etcdserverpb.AlarmType_NOSPACE,
	})
	must(t, err)
	await(t, "a write", func() bool { return write(c, env.Write{Key: "k"}) == nil })
}

func TestBriefRunsLeaveNoHistoryAndNoLeases(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := withQuota(t, dir, 0)
	for key, ttl := range map[string]time.Duration{"hold": time.Hour, "load": 7 * 24 * time.Hour} {
		lease, err := c.Grant(ttl)
		must(t, err)
		must(t, write(c, env.Write{Key: key, Lease: lease}))
	}
	for range 2 * staleRevisions {
		must(t, write(c, env.Write{Key: "root"}))
	}
	must(t, c.Close())

	c = withQuota(t, dir, 0)
	if kv := c.etcd.Server.KV(); kv.Rev()-kv.FirstRev() > staleRevisions {
		t.Errorf("it has the revisions from %d to %d", kv.FirstRev(), kv.Rev())
	}
	must(t, c.EndLeases())
	items, err := c.List("", "", 10)
	if err != nil || len(items) != 2 || items[0].Key != "load" {
		t.Errorf("got %v, %v", items, err)
	}
}

func TestAnOutsideEtcdIsNotWritableWhileItHasAnAlarm(t *testing.T) {
	t.Parallel()
	x := connect(t, outsideEtcd(t))
	must(t, x.Writable())
	_, err := etcdserverpb.NewMaintenanceClient(x.client.ActiveConnection()).Alarm(t.Context(), &etcdserverpb.AlarmRequest{
		Action: etcdserverpb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: etcdserverpb.AlarmType_NOSPACE,
	})
	must(t, err)
	if err := x.Writable(); !errors.Is(err, env.ErrNoSpace) {
		t.Errorf("got %v", err)
	}
	_, err = x.client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{})
	must(t, errors.Join(err, x.Writable()))
	if items, err := x.List("", "", 1); len(items) > 0 || err != nil {
		t.Errorf("etcd has %v, %v", items, err)
	}
}
