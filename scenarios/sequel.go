package scenarios

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/stores"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// Sequel is a disaster that befalls a cluster once it has come to rest, in the middle of
// some last work. An operator then follows the manual.
type Sequel string

// The sequels with stores, in which every host loses power.
const (
	RebuildStores Sequel = "rebuild"        // with the catalog as it was
	LoseCatalog   Sequel = "lose catalog"   // on every visor
	LoseInventory Sequel = "lose inventory" // along with the catalog
)

// sequel is the state of one.
type sequel struct {
	*cluster
	host   *sim.Host // the operator's
	failed bool

	// These are as they were when the power failed.
	events   map[StoryName][]event.Record // of the living stories
	unsure   map[string]bool              // the events whose appends failed
	floors   map[StoryName]uint64
	standing *wire.Inventory        // as of the last destroy, by which the stores must have had it
	live     map[string]bool        // files
	filed    map[StoryName][]string // the events that the archive had
	wals     []rebuild.WAL
}

// playSequel follows a run that has passed its checks.
func (cl *cluster) playSequel() error {
	if cl.Sequel == "" || cl.beyondRepair() {
		return nil
	}
	cl.markFrail() // while the catalog still says which keepers were forgotten
	s := &sequel{cluster: cl, host: cl.world.NewHost("operator")}
	switch {
	case cl.Sequel == Ruin:
		return s.recoverFromRuin()
	case cl.Sequel == TakeOver:
		return s.takeOver()
	case cl.Sequel == AllGoesBack:
		return s.goBack()
	case cl.shelves == nil:
		return s.recoverFromCopy()
	}
	if err := s.operate("does some last work", s.lastWork); err != nil {
		return err
	}
	return s.recover()
}

// recover runs without the observer of the manifest, which knows of no epoch in stores.
func (s *sequel) recover() error {
	s.archiveDamaged = true
	defer func() { s.archiveDamaged = false }()
	absent := s.spareStore()
	if err := s.cutPower(s.Sequel != RebuildStores); err != nil {
		return err
	}
	if s.Sequel == LoseInventory {
		return s.recoverWithoutInventory()
	}
	s.startRoles(absent, "visor", "store")
	if err := s.rebuild(); err != nil {
		return err
	}
	s.startRoles(nil, "keeper", "grapher", "player")
	if err := s.operate("reads every story", s.checkStories); err != nil {
		return err
	}
	s.startRoles(nil, "store")
	return s.operate("verifies the archive", s.checkHealth)
}

// recoverWithoutInventory has only the pieces to go by.
func (s *sequel) recoverWithoutInventory() error {
	for _, m := range s.shelves.stores {
		for _, d := range m.disks() {
			for _, p := range piecesOn(m, d) {
				if path.Ext(p.Path) == ".inventory" {
					s.world.Fail(Lose.befall(d, p.File(), 0))
				}
			}
		}
	}
	s.classChanges, s.leastLevel, s.Shape.Class = nil, 0, "1" // No class can be known any more.
	s.startRoles(nil, "visor", "store")
	err := cmp.Or(s.world.RunFor(wire.SessionTime), s.operate("rebuilds", func(c *client) error {
		return failureOf(rebuild.Rebuild(c.site(), rebuild.Options{WALs: s.wals, AcceptLoss: true}))
	}))
	s.startRoles(nil, "keeper", "grapher", "player")
	return cmp.Or(err, s.operate("reads every story", func(c *client) error { return s.checkSaved(c, true, nil) }))
}

// operate runs a task of the operator's to its end.
func (s *sequel) operate(what string, task func(*client) error) (failure error) {
	if s.failed { // So a list of steps ends at the first that fails.
		return nil
	}
	defer func() { s.failed = failure != nil }()
	done := false
	p := s.begin(func(c *client) { failure, done = task(c), true })
	defer p.Crash()
	err := s.world.Run(s.world.Now()+2*restTime, func() bool { return done })
	if errors.Is(err, sim.ErrLimit) {
		return violation(CheckRebuilt, "the operator %s, and that does not end", what)
	}
	if _, checked := errors.AsType[*Violation](failure); failure != nil && !checked {
		return violation(CheckRebuilt, "the operator %s, and that fails: %v", what, failure)
	}
	return cmp.Or(err, failure)
}

func (s *sequel) begin(task func(*client)) *sim.Process {
	return s.host.Start("client-operator", func(p *sim.Process) {
		own := session.New(p, session.Options{Visors: s.visors(), RetryFor: time.Minute + s.mergesHiddenFor()})
		task(&client{cluster: s.cluster, number: len(s.clients), process: p, session: own, writers: map[int]*handle{}})
	})
}

// spareStore returns one that every class can do without, or as often nil.
func (s *sequel) spareStore() *machine {
	if s.shelves == nil {
		return nil
	}
	all := s.shelves.stores
	if len(s.shelves.inService()) < len(all) || s.marks || s.storeDamage > 0 || s.world.Rand().IntN(2) == 0 {
		return nil
	}
	return all[s.world.Rand().IntN(len(all))]
}

// lastWork leaves a destroyed story's pieces on a store that is down, and events with the keepers alone.
func (s *sequel) lastWork(c *client) (err error) {
	if away := s.spareStore(); away != nil {
		away.main = nil
		away.PowerCut()
		c.process.Sleep(2 * wire.SessionTime)
	}
	doomed := s.world.Rand().IntN(len(Stories))
	c.take(Step{Op: Create, Story: doomed})
	s.standing, err = c.session.Inventory()
	if err != nil {
		return err
	}
	c.take(Step{Op: Destroy, Story: doomed, Force: true})
	c.process.Sleep(rpc.LongPoll)
	first := len(s.history.Operations)
	for story := range Stories {
		if story != doomed {
			c.take(Step{Op: Append, Story: story, Bytes: 20})
		}
	}
	s.unsure = map[string]bool{}
	for _, o := range s.history.Operations[first:] {
		s.unsure[string(o.Event)] = o.Err != nil
	}
	s.events, err = c.readAll()
	return err
}

// readAll returns the events of every story, from replays that are complete.
func (c *client) readAll() (map[StoryName][]event.Record, error) {
	all := map[StoryName][]event.Record{}
	for _, name := range Stories {
		for deadline := c.world.Now() + restTime/2 + c.mergesHiddenFor(); c.incarnation(name) != 0; c.process.Sleep(sec) {
			o, r := &Operation{Client: c.number, Op: Replay, Story: name}, c.session.Replay(Step{Op: Replay}.query([]StoryName{name}))
			o.Err = c.read(r, r.Next, []*Operation{o}, 0)
			r.Close()
			all[name] = o.Events
			if o.Err == nil && o.State == wire.State_COMPLETE {
				break
			}
			if c.world.Now() > deadline {
				return nil, violation(CheckRebuilt, "this is not complete: %v %q", o, o.Reasons)
			}
		}
	}
	return all, nil
}

func (s *sequel) noteFloors() {
	s.floors = map[StoryName]uint64{}
	for _, name := range Stories {
		s.floors[name] = s.floor(name)
	}
}

func (s *sequel) cutPower(loseCatalog bool) error {
	s.noteFloors()
	s.live = map[string]bool{}
	for _, name := range Stories {
		for _, f := range s.durableIndex().Files(lifeKey{name, s.incarnation(name)}.inManifest(), event.Always) {
			s.live[f.Path] = f.Span.End > s.floors[name]
		}
	}
	for _, m := range s.machines {
		m.main = nil
		m.PowerCut()
	}
	if loseCatalog && s.shelves != nil {
		s.shelves.wipeForeignDisks()
		s.shelves.orders, s.shelves.catalogLost = orderLog{}, true
	}
	if loseCatalog {
		s.takeWALs()
		s.catalog.OnCommit = nil
		s.catalog.Restore(&sim.CatalogSnapshot{})
	}
	return s.world.RunFor(sec)
}

// takeWALs copies those of the keepers that have not left, and empties every keeper's disk.
func (s *sequel) takeWALs() {
	for _, m := range s.machinesOf("keeper") {
		if len(s.keepersAt(m.host.Name())) > 0 {
			copied := sim.NewDisk(0)
			copied.Restore(m.disk.Snapshot())
			s.wals = append(s.wals, rebuild.WAL{Name: m.host.Name(), Disk: copied.FS()})
		}
		m.disk.Wipe()
	}
}

func (s *sequel) startRoles(but *machine, roles ...string) {
	for _, m := range s.machinesOf(roles...) {
		if m != but && m.main == nil && !m.doomed {
			m.main = s.mainOf(m)
			m.start()
		}
	}
}

func (c *client) site() rebuild.Site {
	site := rebuild.Site{Env: c.process, Session: c.session, GraphersStopped: true}
	if c.shelves == nil {
		site.Archive = archive.Directory{FS: c.process.Mount(c.archive())}
	} else {
		site.Archive = stores.NewTree(c.process, c.visors())
	}
	return site
}

// interrupt runs a task of the operator's on the archive, and has it end early at some point.
func (s *sequel) interrupt(task func(*client) error) error {
	if s.shelves != nil {
		return s.interruptOn(nil, task)
	}
	return s.interruptOn(s.archive(), task)
}

// interruptOn kills the task, or has a call to its disk fail, if it has one.
func (s *sequel) interruptOn(disk *sim.Disk, task func(*client) error) error {
	d, ended := dice{s.world.Rand()}, false
	first := s.begin(func(c *client) { _, ended = task(c), true })
	if disk != nil && !d.oneIn(3) {
		mishap := oneOf(d, ProcessDies, CallFails, CallFails, CallFailsAfter)
		arrange(mishap, d.IntN(400>>d.IntN(4)), s.world, s.host, disk, func() *sim.Process { return first })
		defer disk.FailIf(nil)
		s.world.After(10*sec, first.Crash)
	} else {
		s.world.After(time.Duration(d.Int64N(int64(sec)>>d.IntN(4))), first.Crash)
	}
	err := s.world.Run(s.world.Now()+restTime, func() bool { return ended || !first.Alive() })
	first.Crash()
	return cmp.Or(err, s.world.RunFor(sec/2)) // by when its last request has landed
}

// rebuild interrupts a first run.
func (s *sequel) rebuild() error {
	if err := s.world.RunFor(wire.SessionTime); err != nil {
		return err
	}
	err := s.interrupt(func(c *client) error {
		_, err := rebuild.Rebuild(c.site(), rebuild.Options{WALs: s.wals})
		return err
	})
	if err != nil {
		return err
	}
	return s.operate("rebuilds", func(c *client) error {
		_, err := rebuild.Rebuild(c.site(), rebuild.Options{WALs: s.wals})
		if losses, refused := errors.AsType[rebuild.LossError](err); refused && !slices.ContainsFunc(losses, s.isNoDebris) {
			_, err = rebuild.Rebuild(c.site(), rebuild.Options{WALs: s.wals, AcceptLoss: true})
		}
		return err
	})
}

// isNoDebris reports whether a loss is other than an object that was half written or half
// deleted when the power failed. Without the catalog, nothing tells that from one that is lost.
func (s *sequel) isNoDebris(f rebuild.Finding) bool {
	return s.Sequel != LoseCatalog || s.live[f.Path] || !strings.HasSuffix(f.Path, ".h5")
}

// checkStories holds the cluster to all that it had, and has it archive one more event.
func (s *sequel) checkStories(c *client) error {
	now, err := c.readAll()
	if err != nil {
		return err
	}
	for _, name := range Stories {
		if err := s.checkStory(name, now); err != nil {
			return err
		}
	}
	if s.Sequel == BringBack || s.Sequel == AdoptExport { // the stories have new lives
		return nil
	}
	return s.checkStanding(c)
}

func (s *sequel) checkStory(name StoryName, now map[StoryName][]event.Record) error {
	before, lived := s.events[name]
	after, lives := now[name]
	if s.Sequel == AdoptExport && !lives { // An export has nothing of a story whose events have expired.
		before = slices.DeleteFunc(slices.Clone(before), func(e event.Record) bool { return e.Time() < s.floors[name] })
	}
	// One that was made since the inventory is known only by its events.
	if lives && !lived || lived && !lives && len(before) > 0 {
		return violation(CheckRebuilt, "%v lived before the rebuild: %v, and after it: %v", name, lived, lives)
	}
	floor := max(s.floors[name], s.floor(name))
	uncertain := func(e event.Record) bool { return e.Time() < floor || s.unsure[string(e)] }
	before, after = slices.DeleteFunc(slices.Clone(before), uncertain), slices.DeleteFunc(after, uncertain)
	if !slices.EqualFunc(before, after, slices.Equal) {
		return violation(CheckRebuilt, "%v had %d events before the rebuild, and has %d others after it", name, len(before), len(after))
	}
	return nil
}

// checkStanding makes sure of the classes, floors and retentions.
func (s *sequel) checkStanding(c *client) error {
	now, err := c.session.Inventory()
	if err != nil {
		return err
	}
	if !slices.EqualFunc(s.standing.Classes, now.Classes, func(a, b *wire.Class) bool { return proto.Equal(a, b) }) {
		return violation(CheckRebuilt, "the classes were %v, and are %v", s.standing.Classes, now.Classes)
	}
	for _, was := range s.standing.Stories {
		if _, lived := s.events[StoryName{was.Chronicle, was.Name}]; !lived {
			continue
		}
		kept := func(is *wire.Inventory_Story) bool {
			return manifest.LifeOf(is) == manifest.LifeOf(was) && is.Floor >= was.Floor && proto.Equal(is.Retention, was.Retention)
		}
		if !slices.ContainsFunc(now.Stories, kept) {
			return violation(CheckRebuilt, "{%v} is not among %v", was, now.Stories)
		}
		if before, after := attributesIn(s.standing, was.Chronicle), attributesIn(now, was.Chronicle); !proto.Equal(before, after) {
			return violation(CheckRebuilt, "the attributes of %q were {%v}, and are {%v}", was.Chronicle, before, after)
		}
		if before, after := limitsIn(s.standing, was.Chronicle), limitsIn(now, was.Chronicle); !proto.Equal(before, after) {
			return violation(CheckRebuilt, "the limits of %q were {%v}, and are {%v}", was.Chronicle, before, after)
		}
	}
	return nil
}

// checkHealth has new events archived, and then all verified. Only a store that has missed
// the rebuild may have brought files without a record.
func (s *sequel) checkHealth(c *client) error {
	const chronicle = "sequel"
	if err := c.appendTo(chronicle); err != nil {
		return err
	}
	if _, err := c.session.Flush(&wire.Scope{Chronicle: chronicle}); err != nil {
		return err
	}
	verdict, err := rebuild.VerifyStores(c.site(), sec, nil)
	if err != nil {
		return err
	}
	if findings := slices.DeleteFunc(verdict.Findings, func(f rebuild.Finding) bool { return f.Fault == rebuild.Unrecorded }); len(findings) > 0 || verdict.Files == 0 {
		return violation(CheckRebuilt, "verify finds %d sound files, and\n%v", verdict.Files, rebuild.LossError(findings))
	}
	return nil
}

// checkStandstill is told of each piece that a store deletes.
func (s *shelves) checkStandstill(p storedPiece) error {
	// An order from after one rebuild may be carried out during the next, whose catalog is not blank.
	if s.catalogLost && (s.root().GetEpoch() == nil || stored[wire.Founding](s.catalog.Direct(), "founding").GetBlank()) {
		return violation(CheckRebuilt, "%s deletes %s before the lost catalog has been rebuilt", p.host.host.Name(), p.File())
	}
	return nil
}
