package rebuild

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// theirs has files that libhdf5 has written, by the times of their events.
type theirs map[string]string

func theirFiles(t *testing.T) theirs {
	dir, files := t.TempDir(), theirs{}
	names := []string{"1,2", "3", "666", "5,4"}
	testtools.Run(t, testtools.Python(t), append([]string{"testdata/theirs.py", dir}, names...)...)
	for _, name := range names {
		files[name] = string(must(os.ReadFile(dir + "/" + name)))
	}
	return files
}

// put gives a story a file, and returns its path and the line that would publish it.
func (files theirs) put(r *rig, story string, incarnation uint64, times string) (path, line string) {
	name := r.draft()
	name.Incarnation = incarnation
	path = "c/" + story + "/" + name.String()
	ok(r.direct.MakeDirs("c/" + story))
	put(r.direct.FS, path, files[times])
	return path, fmt.Sprintf(`{"op":"publish","chronicle":"c","story":%q,"file":%q,"start":0,"end":1000}`+"\n", story, path)
}

// layOut leaves a story with deleted, unrecorded and live files of several
// incarnations, and one that is deleted. It returns the unrecorded file.
func (files theirs) layOut(r *rig) (unrecorded string) {
	publish := func(story string, incarnation uint64, times string) string {
		_, line := files.put(r, story, incarnation, times)
		return line
	}
	remove := func(story string) string { return `{"op":"delete","chronicle":"c","story":"` + story + `"}` + "\n" }
	ok(r.direct.MakeDirs(manifest.Dir))
	put(r.direct.FS, manifest.Path("1"), `{"op":"open","writer":"1","time":1}`+"\n"+
		publish("a", 90, "666")+remove("a")+publish("a", 40, "1,2")+publish("a", 2, "3")+publish("gone", 3, "666")+remove("gone"))
	unrecorded, _ = files.put(r, "a", 40, "666")
	return unrecorded
}

func adopt(r *rig) *Report { return must(Adopt(r.Site, Options{})) }

func TestAdoption(t *testing.T) {
	files := theirFiles(t)
	t.Run("changes nothing of ChronoLog's, and nothing the second time", func(t *testing.T) {
		play(t, 1, func(r *rig) {
			r.wantError(Adopt(r.Site, Options{}))("no log of ChronoLog")
			r.wantFindings(files.layOut(r) + " unrecorded")
			r.wantError(Rebuild(r.Site, Options{}))("'tidemark archive adopt' takes it over")
			before := filesIn(r.direct.FS, ".")
			adopt(r)
			r.wantReplays("a[1 2 3]")
			r.wantFindings()
			after, epoch := filesIn(r.direct.FS, "."), r.inventory().Epoch
			if a := r.life("a"); a.Incarnation <= 90 || !epoch.Spares(a.Incarnation) || epoch.Spares(r.create("new").Incarnation) {
				t.Errorf("%v in the epoch {%v}", a, epoch)
			}
			repeated := adopt(r).Repeated
			if maps.Copy(after, before); !repeated || !maps.Equal(after, filesIn(r.direct.FS, ".")) {
				t.Error("a file has changed")
			}
			must(Adopt(r.Site, Options{Manage: true}))
			if adopt(r); !r.inventory().Epoch.Manage || !must(archive.ReadInventory(r.direct)).Epoch.Manage {
				t.Error("it is not managed")
			}
			r.loseCatalog()
			r.wantError(Adopt(r.Site, Options{}))("if it is lost run 'tidemark archive rebuild'")
		})
	})
	t.Run("needs a new catalog and files that are in order", func(t *testing.T) {
		play(t, 1, func(r *rig) {
			files.layOut(r)
			disordered, line := files.put(r, "a", 1, "5,4")
			put(r.direct.FS, manifest.Path("2"), line)
			r.create("mine")
			r.wantError(Adopt(r.Site, Options{}))("needs a new one")
			r.loseCatalog()
			r.wantError(Adopt(r.Site, Options{}))(disordered + ": damaged: row 1 is out of order")
			must(Adopt(r.Site, Options{AcceptLoss: true}))
			r.wantReplays("a[1 2 3]")
			r.remove(manifest.Path("e2"))
			r.rebuild() // the loss stays accepted
		})
	})
	t.Run("is cut short at each step", func(t *testing.T) {
		atEachStep(t, "a[1 2 3]", func(r *rig) func() error {
			files.layOut(r)
			return func() error { _, err := Adopt(r.Site, Options{}); return err }
		})
	})
}

func TestAnAdoptionOutlastsARebuild(t *testing.T) {
	files := theirFiles(t)
	t.Run("of a base log that has been cut", func(t *testing.T) {
		play(t, 1, func(r *rig) {
			files.layOut(r)
			adopt(r)
			lines := strings.SplitAfter(r.read(manifest.Path("e1")), "\n")
			put(r.direct.FS, manifest.Path("e1"), lines[0]+lines[1])
			r.remove(archive.InventoryDir)
			r.rebuild()
			r.wantReplays("a[1 2 3]")
		})
	})
	t.Run("whatever else is lost", func(t *testing.T) {
		base, inventory := manifest.Path("e1"), archive.InventoryPath(1)
		for _, lost := range [][]string{{}, {base}, {inventory}, {base, inventory}, {manifest.Dir}, {manifest.Dir, inventory}, {base, archive.InventoryDir}} {
			for _, ownFile := range []string{"", " 7"} {
				play(t, 1, func(r *rig) {
					files.layOut(r)
					if adopt(r); ownFile != "" {
						r.write(r.life("a"), 7)
					}
					r.remove(lost...)
					if r.loseCatalog(); ownFile != "" {
						r.wantError(Adopt(r.Site, Options{}))("archive rebuild")
					}
					if _, err := Rebuild(r.Site, Options{}); err != nil && strings.Contains(err.Error(), "is ChronoLog's") && ownFile == "" {
						adopt(r) // nothing is left of the first adoption
					}
					if got := r.replays(); got != "a[1 2 3"+ownFile+"]" || r.life("a").Incarnation <= 90 || !r.inventory().Epoch.Spares(r.life("a").Incarnation) {
						t.Errorf("without %q: %s in {%v}", lost, got, r.inventory())
					}
				})
			}
		}
	})
}
