package repair

import (
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

// State is what a store knows of a piece.
type State uint8

// The states of a piece.
const (
	Absent State = iota
	Valid
	Invalid // damaged, or of unknown content
)

// dir holds the objects that share a class and the start of their paths.
type dir struct {
	path            string
	class, asCopies class.Class
	objects         map[string]*object
}

// object is 80 bytes, and there are millions: what only a few of them need is in
// the planner's maps.
type object struct {
	name       string
	dir        *dir
	size       int64
	pieces     []piece
	prev, next *object // in its queue
	slot       uint32
	queue      queue
	health     health
	flags      flags
}

type flags uint8

const (
	working flags = 1 << iota // it has a job
	writing                   // it is being published
	resting                   // its last job failed a short while ago
	awaited                   // a reader has missed a data part
	doomed
)

func (o *object) is(f flags) bool { return o.flags&f != 0 }

func (o *object) path() string {
	if o.dir.path == "" {
		return o.name
	}
	return o.dir.path + "/" + o.name
}

// piece is a copy or a part on a disk. One whose disk is gone counts for nothing,
// and is kept for a time to tell where the object's losses were.
type piece struct {
	disk     uint32
	part     class.Part
	valid    bool
	deleting bool
}

func (o *object) find(d *disk, part class.Part) int {
	return slices.IndexFunc(o.pieces, func(c piece) bool { return c.disk == d.slot && c.part == part })
}

func split(path string) (dir, name string) {
	if i := strings.LastIndexByte(path, '/'); i > 0 {
		return path[:i], path[i+1:]
	}
	return "", path
}

func (p *Planner) lookup(path string) *object {
	dirPath, name := split(path)
	if d := p.dirs[dirPath]; d != nil {
		return d.objects[name]
	}
	return nil
}

// create clones the strings that it keeps, which may be slices of a large message.
func (p *Planner) create(path string) *object {
	dirPath, name := split(path)
	d := p.dirs[dirPath]
	if d == nil {
		d = &dir{path: strings.Clone(dirPath), objects: map[string]*object{}}
		d.setClass(p.classOf(d.path))
		p.dirs[d.path] = d
	}
	o := &object{name: strings.Clone(name), dir: d, pieces: make([]piece, 0, d.class.Slots())}
	o.slot = p.objects.add(o)
	d.objects[o.name] = o
	return o
}

func (p *Planner) forget(o *object) {
	p.dropPieces(o, func(piece, *disk) bool { return true })
	p.queues.remove(o)
	p.setHealth(o, 0)
	p.objects.remove(o.slot)
	o.flags &^= resting
	delete(p.troubles, o)
	delete(o.dir.objects, o.name)
	if len(o.dir.objects) == 0 {
		delete(p.dirs, o.dir.path)
	}
}

func (d *dir) setClass(c class.Class) { d.class, d.asCopies = c, c.AsCopies() }

// SetClasses gives the class of the objects in each directory; an object's path
// is dir/name. Call it again whenever an answer changes. Objects of the zero
// Class are left as they are.
func (p *Planner) SetClasses(classOf func(dir string) class.Class) {
	p.classOf = classOf
	for d := range ordered.Values(p.dirs) {
		d.setClass(classOf(d.path))
	}
	p.reviewAll()
}

// Report takes a store's word on one piece. The size is the whole object's, and
// is taken from valid pieces only. A report from a store that is not connected,
// or of a disk or a part that cannot be, is ignored.
func (p *Planner) Report(now env.Instant, storeID uint64, diskIndex int, path string, size int64, part class.Part, state State) {
	p.advance(now)
	s := p.connected(storeID)
	if s == nil || diskIndex < 0 || diskIndex >= len(s.disks) || !part.Valid() {
		return
	}
	o := p.lookup(path)
	if o == nil {
		if state == Absent {
			return
		}
		o = p.create(path)
	}
	if state == Valid {
		o.size = size
	}
	p.setPiece(o, s.disks[diskIndex], part, state)
	if state != Absent && o.is(writing) {
		p.landed(o, s, part)
	}
	p.review(o)
}

func (p *Planner) setPiece(o *object, d *disk, part class.Part, state State) {
	switch i := o.find(d, part); {
	case i >= 0 && state == Absent:
		o.pieces = slices.Delete(o.pieces, i, i+1)
		p.countPiece(d, -1, part.Bytes(o.size))
	case i >= 0:
		o.pieces[i].valid = state == Valid
	case state != Absent:
		p.dropPieces(o, func(c piece, was *disk) bool { return was.gone && was.store == d.store && c.part == part })
		if n := len(o.pieces); n == cap(o.pieces) {
			o.pieces = append(make([]piece, 0, n+1), o.pieces...) // append would double it
		}
		o.pieces = append(o.pieces, piece{disk: d.slot, part: part, valid: state == Valid})
		p.countPiece(d, 1, part.Bytes(o.size))
	}
}

// countPiece keeps a disk's usage current between its store's updates, so that
// rebalancing sees what it has done and does not overshoot.
func (p *Planner) countPiece(d *disk, n int, bytes int64) {
	d.pieces += n
	if d.store.state == Registered {
		d.Used = max(d.Used+int64(n)*bytes, 0)
		p.measure(d.store)
	}
}

// dropPieces forgets some of an object's pieces.
func (p *Planner) dropPieces(o *object, drop func(piece, *disk) bool) {
	o.pieces = slices.DeleteFunc(o.pieces, func(c piece) bool {
		d := p.disks.slots[c.disk]
		if !drop(c, d) {
			return false
		}
		d.pieces--
		if d.gone && d.pieces == 0 {
			p.disks.remove(d.slot)
		}
		return true
	})
}

// Locate returns an object's size and the pieces that can be read, which may be
// too few. It returns none for an object that is unknown or doomed. If the reader
// will have to rebuild a data part, the object goes to the first queue.
func (p *Planner) Locate(now env.Instant, path string) (size int64, pieces []class.Piece) {
	p.advance(now)
	o := p.lookup(path)
	if o == nil || o.is(doomed) {
		return 0, nil
	}
	v := p.survey(o)
	for _, h := range v.valid {
		if found := h.piece(); !slices.Contains(pieces, found) {
			pieces = append(pieces, found)
		}
	}
	if v.lacksData() && !o.is(awaited|writing) {
		o.flags |= awaited
		p.review(o)
	}
	return o.size, pieces
}

// Doom has every piece of an object deleted, in a pause too. The object is
// forgotten once no connected store has a piece or is fetching one, so Doom must
// be called again if a store reports it after that.
func (p *Planner) Doom(path string) {
	if o := p.lookup(path); o != nil {
		o.flags |= doomed
		p.endWrite(o)
		p.review(o)
	}
}

// Has reports whether the planner knows of an object, be it missing, being
// written, or doomed and not yet gone.
func (p *Planner) Has(path string) bool { return p.lookup(path) != nil }

// Doomed reports whether an object is being deleted.
func (p *Planner) Doomed(path string) bool {
	o := p.lookup(path)
	return o != nil && o.is(doomed)
}

// Dirs returns the directories that have objects, in order.
func (p *Planner) Dirs() []string { return ordered.Keys(p.dirs) }

// Names returns the names in a directory, in order and without the doomed.
func (p *Planner) Names(dir string) []string {
	d := p.dirs[dir]
	if d == nil {
		return nil
	}
	return slices.DeleteFunc(ordered.Keys(d.objects), func(name string) bool { return d.objects[name].is(doomed) })
}
