package sim_test

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

func TestRestoreBringsBackWhatWasDurable(t *testing.T) {
	d := sim.NewDisk(1)
	disk := d.FS()
	f := must(disk.Create("synced"))
	write(f, 0, "old")
	ok(f.Sync())
	ok(disk.SyncDir("."))
	write(f, 3, " and unsynced")
	snapshot := d.Snapshot()

	for range 2 { // a restored disk shares nothing with its snapshot
		f = must(disk.Edit("synced"))
		write(f, 0, "new")
		ok(f.Sync())
		put(disk, "later", "x")
		d.Restore(snapshot)
		equal(t, get(disk, "synced"), "old")
		equal(t, get(disk, "later"), absent)
		equal(t, d.Used(), 3)
	}
}

func TestTruncateLasts(t *testing.T) {
	d := sim.NewDisk(1)
	put(d.FS(), "f", "long enough")
	ok(d.FS().SyncDir("."))
	ok(d.Truncate("f", 4))
	d.PowerCut()
	equal(t, get(d.FS(), "f"), "long")
	equal(t, d.Used(), 4)
}

func TestRestoredCatalogHasNoLaterChangeAndNoLease(t *testing.T) {
	c := newWorld(t, 1).NewCatalog()
	lease := must(c.Direct().Grant(time.Hour))
	must(c.Direct().Commit("a", 0, []env.Write{{Key: "a", Value: []byte("1")}, {Key: "leased", Value: []byte("1"), Lease: lease}}))
	snapshot := c.Snapshot()
	must(c.Direct().Commit("b", 0, []env.Write{{Key: "b", Value: []byte("2")}}))
	c.Restore(snapshot)
	equal(t, has(c, "a")+has(c, "b")+has(c, "leased"), "1"+absent+absent)
	is(t, c.Direct().Renew(lease), env.ErrLeaseGone)
}
