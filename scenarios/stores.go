package scenarios

import (
	"bytes"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/piece"
	"github.com/tidemark-log/tidemark/core/stores/store"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// shelves is what an observer knows of an archive in stores. It looks at the stores'
// disks itself, and has its own copy of the manifest's logs, which is never trimmed.
type shelves struct {
	*cluster
	stores  []*machine
	logs    *sim.Disk
	written map[string][]byte        // each object as a grapher has put it
	made    map[string][]storedPiece // by object, every piece that a store has ever tried to make
	buried  map[string]bool
	lost    []lostPiece
	orders  orderLog

	catalogLost bool
	standIns    map[place]*standIn
	hangs       []hang
}

// lostPiece is one that a fault has taken. Until it can know of that, a planner may count on it.
type lostPiece struct {
	storedPiece
	until time.Duration
}

// storedPiece is a piece on a disk.
type storedPiece struct {
	store.Key
	host *machine
	disk *sim.Disk
}

func newShelves(cl *cluster) *shelves {
	s := &shelves{cluster: cl, logs: sim.NewDisk(0), written: map[string][]byte{}, made: map[string][]storedPiece{}, buried: map[string]bool{}}
	s.stores, s.standIns = cl.machinesOf("store"), map[place]*standIn{}
	_ = s.logs.FS().Mkdir(manifest.Dir)
	// As if an operator had run 'class set' before all else.
	usual := wire.Marshal(&wire.Class{Expression: cl.Shape.Class})
	_, _ = cl.catalog.Direct().Commit("class/", 0, []env.Write{{Op: env.Put, Key: "class/", Value: visor.AppendChecksum("class/", usual)}})
	return s
}

// disks returns a store's. Every other store has a second one.
func (m *machine) disks() []*sim.Disk {
	if m.spare == nil {
		return []*sim.Disk{m.disk}
	}
	return []*sim.Disk{m.disk, m.spare}
}

func (s *shelves) startStore(m *machine, p *sim.Process, visors []env.Addr) error {
	var disks []store.Disk
	for number := range m.disks() {
		disks = append(disks, s.diskAt(place{m, number}, p))
	}
	settings := s.Shape.Store
	settings.Labels, settings.Location = string(rune('A'+m.index%2)), fmt.Sprint("site|rack", m.index/2)
	st, err := store.Start(p, settings, disks, visors)
	if err == nil {
		m.drain = st.Drain
	}
	return err
}

// checkTrimmed makes sure that the catalog has every record of the manifest that either checkpoint lacks.
func (s *shelves) checkTrimmed() error {
	catalog := s.catalog.Direct()
	heads, _ := catalog.List("head/", "", math.MaxInt)
	checkpoints, _ := catalog.List("checkpoint/", "", math.MaxInt)
	for _, item := range heads {
		head := stored[wire.LogHead](catalog, item.Key)
		records, _ := catalog.List("record/"+head.Name+"/", "", math.MaxInt)
		for _, c := range checkpoints {
			if covered := stored[wire.CheckpointEntry](catalog, c.Key).Covers[head.Name]; covered+uint64(len(records)) < head.Records {
				return violation(CheckManifest, "log %s has had %d records, %s covers %d, and only %d are left", head.Name, head.Records, c.Key, covered, len(records))
			}
		}
	}
	return nil
}

func (s *shelves) watchCommit(writes []env.Write) {
	if slices.ContainsFunc(writes, func(w env.Write) bool { return w.Op != env.Put && strings.HasPrefix(w.Key, "record/") }) {
		s.world.Fail(s.checkTrimmed())
	}
	for _, w := range writes {
		if rest, ok := strings.CutPrefix(w.Key, "record/"); ok && w.Op == env.Put {
			name := manifest.Path(path.Dir(rest))
			f, err := s.logs.FS().Edit(name)
			if err != nil {
				f, _ = s.logs.FS().Create(name)
			}
			size, _ := f.Size()
			_, _ = f.WriteAt(w.Value, size)
			_ = f.Close()
		} else if strings.HasPrefix(w.Key, "tombstone/") && w.Op == env.Put {
			t, _ := wire.Unmarshal[wire.Tombstone](w.Value)
			for _, name := range t.Names {
				s.buried[t.Dir+"/"+name] = true
			}
		}
	}
}

// inService leaves out a store that has died for good.
func (s *shelves) inService() []*machine {
	return slices.DeleteFunc(slices.Clone(s.stores), func(m *machine) bool { return m.doomed })
}

// piecesOn returns those on a disk, sound or not.
func piecesOn(m *machine, d *sim.Disk) (pieces []storedPiece) {
	for _, file := range filesUnder(d.FS(), ".") {
		if key, ok := store.ParseFile(file); ok {
			pieces = append(pieces, storedPiece{key, m, d})
		}
	}
	return pieces
}

// piecesOf returns an object's, sound or not, as the view shows them.
func (s *shelves) piecesOf(object string, view func(*sim.Disk) env.FS) (pieces []storedPiece) {
	for _, p := range s.made[object] {
		if f, err := view(p.disk).Open(p.File()); err == nil && f.Close() == nil && !p.host.doomed {
			pieces = append(pieces, p)
		}
	}
	return pieces
}

// sound reports whether a piece has the bytes that it should.
func (s *shelves) sound(p storedPiece) bool {
	content, _ := s.recall.read(archive.Directory{FS: p.disk.FS()}, p.File(), 0)
	key := pieceKey{p.Key, s.recall.sum(content)}
	if !s.recall.sound[key] {
		want := piece.Cut(s.written[p.Path], []class.Part{p.Part})[0]
		s.recall.sound[key] = bytes.HasPrefix(content, want) && store.Verify(p.disk.FS(), p.Key) == nil
	}
	return s.recall.sound[key]
}

func levelOf(pieces []storedPiece) int {
	counted := make([]class.Piece, len(pieces))
	for i, p := range pieces {
		counted[i] = class.Piece{Store: uint64(p.host.index), Part: p.Part}
	}
	return class.Level(counted)
}

// observed is the archive as the checks read it: the observer's logs, and the objects
// that the stores' disks would yield after a power cut.
type observed struct {
	recalled
	shelves *shelves
}

func (o observed) Contents() (manifest.Contents, error) {
	contents, err := o.Directory.Contents()
	items, _ := o.shelves.catalog.Direct().List("checkpoint/", "", 10)
	var names []string
	for _, item := range items {
		names = append(names, path.Base(item.Key))
	}
	contents.Checkpoints = manifest.ContentsOf(names).Checkpoints
	return contents, err
}

// Open has the object's bytes from the grapher. Every piece is held to those when it is made.
func (o observed) Open(object string) (archive.Object, error) {
	s := o.shelves
	var sound []class.Piece
	for i, p := range s.piecesOf(object, (*sim.Disk).Durable) {
		if s.storeDamage == 0 || s.sound(p) {
			sound = append(sound, class.Piece{Store: uint64(i), Part: p.Part})
		}
	}
	if class.Level(sound) < 0 {
		return nil, fs.ErrNotExist
	}
	return inMemory{bytes.NewReader(s.written[object])}, nil
}

type inMemory struct{ *bytes.Reader }

func (m inMemory) Size() (int64, error) { return m.Reader.Size(), nil }
func (inMemory) Close() error           { return nil }

// objects returns the paths of all of which some store has something, and of their drafts.
// It leaves out the inventory, which is there whatever else is.
func (s *shelves) objects() (paths []string) {
	for _, m := range s.inService() {
		for _, d := range m.disks() {
			for _, file := range filesUnder(d.FS(), ".") {
				if key, ok := store.ParseFile(file); ok && path.Ext(key.Path) != ".inventory" {
					paths = append(paths, key.Path)
				} else if path.Dir(file) == archive.TempDir {
					paths = append(paths, file+".tmp")
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// storeID returns the id under which the catalog has a host's store, or 0.
func (cl *cluster) storeID(number int) uint64 {
	items, _ := cl.catalog.Direct().List("store/", "", maxHosts)
	for _, item := range items {
		if entry, _ := wire.Unmarshal[wire.StoreEntry](item.Value); strings.HasPrefix(entry.Address, "store"+strconv.Itoa(number)+"/") {
			return entry.Id
		}
	}
	return 0
}
