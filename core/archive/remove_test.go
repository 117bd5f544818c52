package archive_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// populated returns an archive and its files, which have the incarnations 1 to 5 in turn.
func populated() (*sim.Disk, []string) {
	d := sim.NewDisk(1)
	var paths []string
	for i, names := range [][2]string{{"c", "s"}, {"c", "s/t"}, {"cc", "s"}, {"c", "s"}, {"c", "s"}} {
		paths = append(paths, must(store(d.FS(), names[0], names[1], uint64(i+1), eventsAt(1, 1))).Path)
	}
	return d, paths
}

func touch(d *sim.Disk, paths ...string) {
	for _, path := range paths {
		ok(must(d.FS().Create(path)).Close())
	}
}

func wantFiles(t *testing.T, disk env.FS, want ...string) {
	t.Helper()
	got := filesIn(disk, ".")
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got the files %q, want %q", got, want)
	}
}

func TestPurgeGoesByIncarnation(t *testing.T) {
	d, paths := populated()
	ok(errors.Join((archive.Directory{FS: d.FS()}).Purge("c", new("s"), 4), (archive.Directory{FS: d.FS()}).Purge("c", new("absent"), 9), (archive.Directory{FS: d.FS()}).Purge("absent", nil, 9)))
	wantFiles(t, d.FS(), paths[1], paths[2], paths[4])
	ok((archive.Directory{FS: d.FS()}).Purge("c", nil, 4))
	wantFiles(t, d.FS(), paths[2], paths[4])
}

func TestPurgeLeavesDirectoriesAndOthersFiles(t *testing.T) {
	d, paths := populated()
	others := []string{"c/notes", "c/s/notes", paths[0] + ".bak"}
	touch(d, others...)
	ok((archive.Directory{FS: d.FS()}).Purge("c", nil, 9))
	wantFiles(t, d.FS(), append(others, paths[2])...)
	if _, err := d.FS().List("c/s%2Ft"); err != nil {
		t.Error(err)
	}
}

func TestAPurgeThatFailsAtAnyStepIsFinishedByTheNext(t *testing.T) {
	for _, takeEffect := range []bool{false, true} {
		for call, came := 0, true; came; call++ {
			d, paths := populated()
			which := failFrom(d, call, 1, takeEffect)
			err := (archive.Directory{FS: d.FaultyFS()}).Purge("c", nil, 4)
			if came = which() != ""; err != nil {
				ok((archive.Directory{FS: d.FaultyFS()}).Purge("c", nil, 4))
			}
			// The temporary names may come back, since their directory is not synced.
			if left := filesIn(d.Durable(), "c"); !slices.Equal(left, paths[4:]) {
				t.Errorf("call %d: got %q after %v", call, left, err)
			}
		}
	}
}

func TestALinkedDirectoryIsReportedAndPassedOver(t *testing.T) {
	for _, link := range []string{"c", "c/s"} {
		d, paths := populated()
		ok(d.Symlink(link))
		for _, story := range []*string{new("s"), nil} {
			if err := (archive.Directory{FS: d.FS()}).CheckPurge("c", story); !errors.Is(err, env.ErrSymlink) {
				t.Errorf("%s: got %v", link, err)
			}
			ok((archive.Directory{FS: d.FS()}).Purge("c", story, 9))
		}
		wantFiles(t, d.FS(), paths[2])
		if _, err := d.FS().List(link); !errors.Is(err, env.ErrSymlink) {
			t.Errorf("%s is no longer a link: %v", link, err)
		}
		ok(errors.Join((archive.Directory{FS: d.FS()}).CheckPurge("cc", nil), (archive.Directory{FS: d.FS()}).CheckPurge("cc", new("absent"))))
	}
}

func TestALinkInPlaceOfAFileDoesNotShieldTheOthers(t *testing.T) {
	d, paths := populated()
	ok(d.Symlink(paths[0]))
	ok((archive.Directory{FS: d.FS()}).Purge("c", new("s"), 9))
	wantFiles(t, d.FS(), paths[1], paths[2])
}

func TestOnlyAbandonedTemporariesAreRemoved(t *testing.T) {
	abandoned := func(n archive.FileName) bool { return n.Process < 5 }
	d := sim.NewDisk(1)
	ok((archive.Directory{FS: d.FS()}).RemoveDrafts(abandoned))
	ok(d.FS().Mkdir(archive.TempDir))
	temp := func(group uint32, process uint64) string {
		return archive.TempDir + "/" + archive.FileName{Group: group, Process: process}.String() + ".tmp"
	}
	kept := []string{temp(2, 5), temp(2, 6), archive.TempDir + "/notes"}
	touch(d, append(kept, temp(2, 4))...)
	ok((archive.Directory{FS: d.FS()}).RemoveDrafts(abandoned))
	wantFiles(t, d.FS(), kept...)
}

func TestPurgeFindsWhatItsHostHasCachedAsAbsent(t *testing.T) {
	w := sim.New(1, nil)
	defer w.Close()
	d, done := w.NewHost("server").NewDisk(), false
	w.NewHost("grapher").Start("grapher", func(p *sim.Process) {
		nfs := p.MountNFS(d, sim.NFSOptions{})
		p.Offload(func() {
			ok((archive.Directory{FS: nfs}).Purge("c", new("s"), 1))
			must(store(d.FS(), "c", "s", 1, eventsAt(1, 1)))
			ok((archive.Directory{FS: nfs}).Purge("c", new("s"), 1))
		})
		done = true
	})
	ok(w.Run(time.Minute, func() bool { return done }))
	wantFiles(t, d.FS())
}
