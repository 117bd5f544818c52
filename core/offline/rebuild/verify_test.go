package rebuild

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
)

func TestVerifyNoticesAFlipAnywhere(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.publish(r.create("a"), 1, 2)
		r.keepInventory()
		r.checkpoint(nil)
		r.wantFindings()
		for name, data := range filesIn(r.direct.FS, ".") {
			for bit := int64(0); bit < 8*int64(len(data)); bit += 29 {
				ok(r.disk.FlipBit(name, bit))
				verdict, err := Verify(r.Env, r.direct, 0, nil)
				if err != nil || !slices.ContainsFunc(verdict.Findings, func(f Finding) bool { return f.Path == name }) {
					t.Errorf("bit %d of %s: %v, %v", bit, name, verdict, err)
				}
				ok(r.disk.FlipBit(name, bit))
			}
		}
	})
}

func TestVerifyMissesALogThatIsOnlyKnownToExist(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.publish(r.create("a"), 1)
		ok(r.direct.MakeDirs(archive.LogListDir))
		put(r.direct.FS, archive.LogListDir+"/2.0", "")
		put(r.direct.FS, manifest.Path("2"), "")
		r.wantFindings()
		r.remove(manifest.Path("2"))
		if verdict := must(Verify(r.Env, r.direct, 0, nil)); len(verdict.Findings) != 1 || verdict.Findings[0].Path != manifest.Path("2") {
			t.Errorf("it finds %v", verdict.Findings)
		}
	})
}

func (r *rig) checkpoint(falsify func(*manifest.Index)) string {
	x := manifest.NewIndex(r.log.Cluster, 0)
	if must(archive.CatchUp(r.direct, x)); falsify != nil {
		falsify(x)
	}
	name := manifest.Checkpoint{Records: x.Records(), Sequence: r.draft().Sequence}.Path()
	ok(r.direct.Put(name, r.draft(), func(w io.Writer) error { return x.WriteCheckpoint(w, nil, manifest.PageFiles) }))
	return name
}

func TestVerifyNamesEachDamagedLineAndWhatItHides(t *testing.T) {
	play(t, 1, func(r *rig) {
		a := r.create("a")
		var files []string
		for t := range uint64(6) {
			files = append(files, r.publish(a, t).Path)
		}
		log := manifest.Path("1")
		lines := strings.SplitAfter(r.read(log), "\n")
		lines[1], lines[3], lines[5] = "nonsense\n", "", strings.Replace(lines[5], `"events":1`, `"events":2`, 1)
		put(r.direct.FS, log, strings.Join(lines, "")+`{"op":"pub`)
		found := r.wantFindings(log+" damaged", log+" damaged", log+" damaged", files[0]+" unrecorded", files[2]+" unrecorded", files[4]+" unrecorded")
		for i, line := range []string{"line 2:", "line 4:", "line 5:"} {
			if !strings.HasPrefix(found[i].Cause, line) {
				t.Errorf("got %v, want %s", found[i], line)
			}
		}
		r.rebuild()
		r.wantReplays("a[0 1 2 3 4 5]")
		r.wantFindings()
	})
}

func TestVerifyComparesCheckpointsWithLogs(t *testing.T) {
	play(t, 1, func(r *rig) {
		a := r.create("a")
		r.publish(a, 1)
		log, short := manifest.Path("1"), r.read(manifest.Path("1"))
		second, last := r.publish(a, 2), r.publish(a, 3)
		almost := strings.SplitAfter(r.read(log), "\n")[2]
		forgetful := r.checkpoint(func(x *manifest.Index) {
			*x = *manifest.NewIndex(x.Cluster, 0)
			x.Add(manifest.News{Log: "1", Cursor: manifest.Cursor{Records: r.log.Records, Bytes: r.log.Bytes}})
		})
		r.wantFindings(forgetful + " damaged")
		r.remove(forgetful)
		r.checkpoint(nil)
		put(r.direct.FS, log, short)
		r.wantFindings(log+" damaged", second.Path+" unrecorded", last.Path+" unrecorded")
		// A checkpoint may have one record whose sync had failed.
		put(r.direct.FS, log, short+almost)
		r.wantFindings(last.Path + " unrecorded")
	})
}

func TestVerifyExcusesFilesOnTheirWayOut(t *testing.T) {
	play(t, 1, func(r *rig) {
		a, purged, unswept := r.create("a"), r.create("purged"), r.create("unswept")
		one, two := r.publish(a, 5), r.publish(a, 6)
		r.merge(a, one, two)
		r.flip(one.Path, 5)
		r.remove(two.Path, r.publish(purged, 1).Path)
		r.publish(a, 1)
		r.record(manifest.Expiry(a, 2, 1))
		r.recordDestroy(unswept)
		r.write(unswept, 1)
		ok(r.Session.Destroy(scope("purged"), false))
		r.keepInventory()
		r.wantFindings()
	})
}

func TestVerifyWaitsForARunningCluster(t *testing.T) {
	play(t, 1, func(r *rig) {
		a, doomed := r.create("a"), r.create("doomed")
		var purging []string
		for t := range uint64(6) {
			purging = append(purging, r.publish(doomed, t).Path)
		}
		r.remove(purging[0])
		slow, takenBack, orphan := r.write(a, 1), r.write(a, 2), r.write(a, 3)
		r.Env.Go("grapher", func() {
			r.Env.Sleep(time.Second / 2)
			r.record(slow)
			r.remove(takenBack.File)
			for _, file := range purging {
				r.remove(file)
				r.Env.Sleep(time.Second / 3)
			}
			r.recordDestroy(doomed)
		})
		r.wantFindings(orphan.File + " unrecorded")
	})
}
