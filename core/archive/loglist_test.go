package archive_test

import (
	"maps"
	"testing"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/sim"
)

const cluster = 77

var someRecord = manifest.Expiry(manifest.Life{Chronicle: "c", Story: "s", Incarnation: 1}, 1, 1)

// checkListIsTrue cuts the power, and returns the list after holding it against the logs.
func checkListIsTrue(t *testing.T, disk *sim.Disk) archive.LogList {
	t.Helper()
	disk.PowerCut()
	d := archive.Directory{FS: disk.FS()}
	list := must(d.ReadLogList())
	for log, records := range list {
		if news := d.ReadLog(cluster, log, manifest.Cursor{}); news.Err != nil || news.Cursor.Records < records {
			t.Fatalf("log %s is listed with %d records, and has %d: %v", log, records, news.Cursor.Records, news.Err)
		}
	}
	return list
}

func TestNoFaultInAnAppendLeavesTheListAheadOrAUsedLogUnlisted(t *testing.T) {
	const appends = 3
	for seed, failed := 0, true; failed; seed++ {
		disk, left := sim.NewDisk(uint64(seed)), seed/8
		disk.FailIf(func(sim.Op, string) (error, bool) {
			if left--; left < 0 {
				return sim.ErrIO, left == -1 && seed%2 == 0
			}
			return nil, false
		})
		log, confirmed := manifest.Log{Name: "1", Cluster: cluster}, 0
		for ; confirmed < appends; confirmed++ {
			var err error
			if log, err = (archive.Directory{FS: disk.FaultyFS()}).Append(log, someRecord, 1); err != nil {
				break
			}
		}
		failed = confirmed < appends
		if list := must(archive.Directory{FS: disk.FS()}.ReadLogList()); confirmed > 0 && list["1"] <= uint64(confirmed) {
			t.Fatalf("seed %d: after %d appends the list is %v", seed, confirmed, list)
		}
		if list := checkListIsTrue(t, disk); confirmed > 0 && list["1"] == 0 {
			t.Fatalf("seed %d: a power cut has taken the entry of a log that was used", seed)
		}
	}
}

func TestTheLogsOfAnEarlierReleaseAreListed(t *testing.T) {
	disk := sim.NewDisk(1)
	d, ends := archive.Directory{FS: disk.FS()}, map[string]manifest.Log{}
	for _, name := range []string{"1", "2", "2", "2", "3", "3"} {
		log := ends[name]
		log.Name, log.Cluster = name, cluster
		ends[name] = must(log.Append(d.FS, someRecord, 1))
	}
	must(d.Append(ends["3"], someRecord, 1)) // a grapher continues this one
	if got, want := must(d.ReadLogList()), (archive.LogList{"1": 0, "2": 0, "3": 4}); !maps.Equal(got, want) {
		t.Errorf("the list begins as %v, want %v", got, want)
	}
	x := manifest.NewIndex(cluster, 0)
	must(archive.CatchUp(d, x))
	ok(d.CompleteLogList(x.Whole()))
	if got, want := checkListIsTrue(t, disk), (archive.LogList{"1": 0, "2": 3, "3": 4}); !maps.Equal(got, want) {
		t.Errorf("the list is %v, want %v", got, want)
	}
}
