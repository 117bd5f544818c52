package scenarios

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/stores/store"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

func levelOfClass(expression string) int {
	c, _ := class.Parse(expression, "")
	return c.Level()
}

// noteClass keeps the lowest level that any object may have been held to. A planner goes by the
// class that it last heard of, and a grapher by the planner.
func (cl *cluster) noteClass(expression string) {
	if level := levelOfClass(expression); expression != "" && level < cl.leastLevel {
		cl.leastLevel = level
		cl.archiveDamaged = cl.archiveDamaged || cl.storeDamage > level
	}
}

// noteStoreDamage counts a fault that may have taken a piece of any object. Up to the lowest
// level of any class, that excuses nothing.
func (cl *cluster) noteStoreDamage() {
	cl.storeDamage++
	cl.archiveDamaged = cl.archiveDamaged || cl.storeDamage > cl.leastLevel
}

// noteLoss excuses a planner for counting on pieces until the faults have ended, and it has had time to hear.
func (s *shelves) noteLoss(pieces []storedPiece) {
	for _, p := range pieces {
		s.lost = append(s.lost, lostPiece{p, max(s.Faults.End(), s.world.Now()) + 3*wire.SessionTime + 2*s.Shape.Store.ScrubInterval})
	}
}

// believable returns the pieces of an object that are sound on a disk, or may be believed to be.
func (s *shelves) believable(object string, view func(*sim.Disk) env.FS) []storedPiece {
	pieces := slices.DeleteFunc(s.piecesOf(object, view), func(p storedPiece) bool { return s.storeDamage > 0 && !s.sound(p) })
	for _, p := range s.lost {
		if p.Path == object && s.world.Now() < p.until {
			pieces = append(pieces, p.storedPiece)
		}
	}
	return pieces
}

// wanted reports whether an object has been recorded, and nothing has deleted it since.
func (s *shelves) wanted(object string) bool {
	if file, ok := archive.ParseFileName(path.Base(object)); ok && !s.buried[object] {
		for _, n := range Stories {
			if life := (lifeKey{n, s.incarnation(n)}).inManifest(); life.Dir() == path.Dir(object) && life.Incarnation == file.Incarnation {
				return slices.ContainsFunc(s.durableIndex().Files(life, event.Always), func(f manifest.File) bool { return f.Path == object })
			}
		}
	}
	item, _ := s.catalog.Direct().Get("checkpoint/" + path.Base(object))
	return item.Revision != 0
}

// watchedDisk is a store's, and judges each piece that comes or goes.
type watchedDisk struct {
	env.FS
	shelves *shelves
	place   storedPiece
}

// expect notes a piece before the call that may make it, since the store may die in that.
func (d watchedDisk) expect(file string) (p storedPiece, isPiece bool) {
	p, made := d.place, d.shelves.made
	p.Key, isPiece = store.ParseFile(file)
	if isPiece && !slices.Contains(made[p.Path], p) {
		made[p.Path] = append(made[p.Path], p)
	}
	return p, isPiece
}

func (d watchedDisk) Create(file string) (env.File, error) {
	d.expect(file)
	return d.FS.Create(file)
}

func (d watchedDisk) Rename(from, to string) error {
	p, isPiece := d.expect(to)
	err := d.FS.Rename(from, to)
	if s := d.shelves; isPiece && err == nil && !s.sound(p) && store.Verify(p.disk.FS(), p.Key) == nil {
		s.world.Fail(violation(CheckRedundancy, "%s has made %s of other bytes than were written", p.host.host.Name(), to))
	}
	return err
}

func (d watchedDisk) Remove(file string) error {
	p, s := d.place, d.shelves
	var isPiece bool
	p.Key, isPiece = store.ParseFile(file)
	if isPiece {
		s.world.Fail(s.checkStandstill(p))
	}
	counted := isPiece && !s.buried[p.Path] && s.sound(p)
	err := d.FS.Remove(file)
	if counted && !s.archiveDamaged && s.wanted(p.Path) {
		left := s.believable(p.Path, (*sim.Disk).FS)
		if level := levelOf(left); level < s.levelAt(p.Path) && level < levelOf(append(left, p)) {
			s.world.Fail(violation(CheckRedundancy, "%s deletes %s, which leaves the object able to lose %d stores, and its class %d", p.host.host.Name(), file, level, s.levelAt(p.Path)))
		}
	}
	return err
}

// checkConfirmed makes sure that a file has its redundancy, durably, when it is recorded.
func (s *shelves) checkConfirmed(r manifest.Record) error {
	if r.Op != manifest.OpPublish || s.archiveDamaged || s.incarnation(StoryName{*r.Chronicle, *r.Story}) != r.Incarnation {
		return nil
	}
	if level := levelOf(s.believable(r.File, (*sim.Disk).Durable)); level < s.levelAt(r.File) {
		return violation(CheckRedundancy, "%s is recorded when it can lose %d stores, and its class %d", r.File, level, s.levelAt(r.File))
	}
	return nil
}

// checkClasses makes sure that every live file and checkpoint meets its class, with nothing to spare.
func (s *shelves) checkClasses(x *manifest.Index, checkpoints []manifest.Checkpoint) error {
	highest := 0
	items, _ := s.catalog.Direct().List("class/", "", maxHosts)
	classes := map[string]class.Class{}
	for _, item := range items {
		given, _ := wire.Unmarshal[wire.Class](item.Value)
		classes[item.Key], _ = class.Parse(given.Expression, given.Mode)
		highest = max(highest, classes[item.Key].Level())
	}
	for _, c := range checkpoints {
		if err := s.checkClass(c.Path(), class.Copies(highest+1)); err != nil {
			return err
		}
	}
	for _, n := range Stories {
		c, own := classes["class/"+name.Escape(n.Chronicle)+"/"]
		if !own {
			c = classes["class/"]
		}
		for _, f := range x.Files(lifeKey{n, s.incarnation(n)}.inManifest(), event.Span{Start: s.floor(n), End: event.Always.End}) {
			if err := s.checkClass(f.Path, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *shelves) checkClass(object string, c class.Class) error {
	pieces := s.piecesOf(object, (*sim.Disk).FS)
	var labels class.Labels
	var holders []string
	faulty, coded := false, false
	for _, p := range pieces {
		holders = append(holders, p.host.host.Name())
		labels, coded = labels|1<<(p.host.index%2), coded || p.Part != class.Copy
		faulty = faulty || s.marked(p.disk) || s.storeDamage > 0 && !s.sound(p)
	}
	var regular []string
	for _, m := range s.inService() {
		if !s.marked(m.disk) || m.spare != nil && !s.marked(m.spare) {
			regular = append(regular, m.host.Name())
		}
	}
	want := c.Level() + 1
	if c.Width() > 0 && (coded || len(regular) >= c.Slots()+c.Level()) {
		want = c.Slots()
	}
	if faulty || len(pieces) != want || levelOf(pieces) != c.Level() || coded != (want > c.Level()+1) || needsBoth(c) && labels != 3 {
		var where []string
		for _, p := range pieces {
			where = append(where, fmt.Sprint(p.Part, " on ", p.host.host.Name()))
		}
		return violation(CheckLive, "%s does not meet the class %v: it has %s, and damaged or marked ones: %v", object, c, strings.Join(where, ", "), faulty)
	}
	if c.Labelled() { // labels come before hosts
		return nil
	}
	return s.Shape.checkSpread(CheckLive, object, holders, regular)
}

func (s *shelves) marked(d *sim.Disk) bool {
	if !s.marks || s.root().GetStanding() == 0 {
		return false
	}
	item, _ := s.catalog.Direct().Get(fmt.Sprintf("mark/%016x", identityOf(d).ID))
	return item.Revision != 0
}

// needsBoth reports whether neither of the stores' two labels would do for all of a class's pieces.
func needsBoth(c class.Class) bool {
	suffices := func(labels class.Labels) bool {
		for slot := range c.Slots() {
			if !c.Allows(slot, labels) {
				return false
			}
		}
		return true
	}
	return !suffices(1) && !suffices(2)
}
