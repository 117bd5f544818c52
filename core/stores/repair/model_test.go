package repair

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

var modelClasses = []string{
	"1", "2", "3", "4", "@4+1", "@4+2", "@8+1",
	"A,B", "2A,* loose", "A+B,A,!A", "2B strict", "@4+1,A,*", "@4+2,A+B,!A loose", "@4+1,A strict",
}

// model judges a planner's orders by what the stores really hold.
type model struct {
	*rig
	state  map[uint64]StoreState
	marked map[uint64]bool
	doomed map[string]bool
	paths  []string
	lastID uint64
	unsure []spot // where an order was cancelled
}

func newModel(t *rapid.T) *model {
	s := with(func(s *settings.Planner) {
		s.LoopMinTime = 4 * time.Second
		s.Strict = rapid.Bool().Draw(t, "strict")
		s.Topology = rapid.IntRange(0, 2).Draw(t, "topology")
		s.SoftDeletes = rapid.IntRange(1, 3).Draw(t, "deletes")
		s.QueueLength = rapid.SampledFrom([]int{1, 1000}).Draw(t, "queue length")
	})
	m := &model{state: map[uint64]StoreState{}, marked: map[uint64]bool{}, doomed: map[string]bool{}}
	m.rig = newRig(t, s, rapid.SampledFrom(modelClasses).Draw(t, "class"), "")
	m.onOrder = m.judge
	for id := range uint64(rapid.IntRange(2, 12).Draw(t, "stores")) {
		m.change(id+1, func(s *Store) {
			s.Labels = class.Labels(rapid.IntRange(0, 3).Draw(t, "labels"))
			s.Disks[0].Used = int64(rapid.IntRange(0, 8).Draw(t, "used")) * objectSize
			s.Disks[0].Total = 100 * objectSize
			s.Host = rapid.SampledFrom([]string{s.Host, "a", "b"}).Draw(t, "host")
			if rapid.Bool().Draw(t, "second disk") {
				s.Disks = append(s.Disks, Disk{ID: s.ID*10 + 1, Total: 100 * objectSize})
			}
		})
		m.state[id+1] = Registered
	}
	return m
}

func (m *model) onMarked(at spot) bool { return m.marked[m.infos[at.store].Disks[at.disk].ID] }

func (m *model) deleting(at spot) bool {
	return slices.ContainsFunc(m.pending, func(o Order) bool { return o.Kind == Delete && spotOf(o) == at })
}

func (m *model) valid(path string, counts func(spot) bool) (pieces []class.Piece) {
	for at, state := range m.pieces {
		if at.path == path && state == Valid && m.state[at.store] != Disconnected && !m.deleting(at) && counts(at) {
			pieces = append(pieces, class.Piece{Store: at.store, Part: at.part})
		}
	}
	return pieces
}

func anywhere(spot) bool { return true }

func rebuildable(pieces []class.Piece) bool {
	spread := slices.Clone(pieces)
	for i := range spread {
		spread[i].Store = uint64(i)
	}
	return class.Level(spread) >= 0
}

func (m *model) judge(o Order) {
	if o.ID <= m.lastID || m.state[o.Store] == Disconnected {
		m.t.Fatalf("%+v is out of turn, or for a store that is away", o)
	}
	m.lastID = o.ID
	if o.Kind == Cancel {
		m.unsure = append(m.unsure, spotOf(o))
	}
	switch {
	case o.Kind == Transfer:
		m.judgeTransfer(o)
	case o.Kind == Cancel || m.doomed[o.Path]:
	case m.pieces[spotOf(o)] == Valid && !o.Invalid:
		stays := m.valid(o.Path, func(at spot) bool { return at != spotOf(o) && !m.onMarked(at) && m.state[at.store] == Registered })
		if class.Level(stays) < m.class.Level() {
			m.t.Fatalf("%+v takes %s below %s", o, m.layout(o.Path), m.class)
		}
	case !rebuildable(m.valid(o.Path, func(at spot) bool { return at != spotOf(o) })):
		m.t.Fatalf("%+v deletes from %s, which cannot be read", o, m.layout(o.Path))
	}
}

func (m *model) judgeTransfer(o Order) {
	writes, reads := 0.0, map[uint64]float64{}
	for _, other := range m.pending {
		if other.Kind == Transfer && other.Store == o.Store {
			writes += Weight(other.Part)
		}
		for _, from := range other.Sources {
			reads[from.Store] += Weight(from.Part)
		}
	}
	if writes >= m.settings.WriteCaps[o.Position-1] {
		m.t.Fatalf("%+v goes to a store with %v in flight", o, writes)
	}
	for _, from := range o.Sources {
		if !slices.Contains(m.valid(o.Path, anywhere), from) || reads[from.Store] >= m.settings.ReadCaps[o.Position-1] {
			m.t.Fatalf("%+v reads %v, which is not valid in %s or has %v in flight", o, from, m.layout(o.Path), reads[from.Store])
		}
	}
	if !rebuildable(o.Sources) && (len(o.Sources) != 1 || o.Sources[0].Part != o.Part) {
		m.t.Fatalf("%+v cannot be made from its sources", o)
	}
	if m.pieces[spotOf(o)] != Absent || m.onMarked(spotOf(o)) || m.doomed[o.Path] {
		m.t.Fatalf("%+v is needless for %s, or goes to a marked disk", o, m.layout(o.Path))
	}
}

func pick[T any](t *rapid.T, label string, from []T) T {
	if len(from) == 0 {
		t.Skip()
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, label)]
}

func (m *model) anyStore(t *rapid.T) uint64 {
	return uint64(rapid.IntRange(1, len(m.infos)).Draw(t, "store"))
}

func (m *model) write(*rapid.T) {
	path := fmt.Sprint("c/s/", len(m.paths))
	targets, level, err := m.Place(m.now, path, nil)
	if err != nil {
		return
	}
	m.paths = append(m.paths, path)
	for _, to := range targets {
		m.set(spot{path, to.Store, to.Disk, to.Part}, Valid)
	}
	equal(m.t, "level of a new object", class.Level(m.valid(path, func(at spot) bool { return !m.onMarked(at) })), level)
	equal(m.t, "level promised", level, m.class.Level())
}

// stray is a piece that turns up unasked, as on a disk that was moved.
func (m *model) stray(t *rapid.T) {
	at := spot{path: pick(t, "path", m.paths), store: m.anyStore(t), part: pick(t, "like", m.spots()).part}
	at.disk = rapid.IntRange(0, len(m.infos[at.store].Disks)-1).Draw(t, "disk")
	if m.doomed[at.path] || m.pieces[at] != Absent || m.deleting(at) {
		t.Skip()
	}
	m.set(at, Valid)
}

func (m *model) actions() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"write": m.write,
		"stray": m.stray,
		"wait":  func(t *rapid.T) { m.wait(pick(t, "for", []time.Duration{roundTime, time.Second, 3 * time.Second})) },
		"stall": func(*rapid.T) { m.tickAt(m.now.Add(jobDeadline)) },
		"run":   func(t *rapid.T) { m.run(time.Duration(rapid.IntRange(1, 30).Draw(t, "rounds")) * roundTime) },
		"finish": func(t *rapid.T) {
			m.finish(pick(t, "order", m.pending), pick(t, "outcome", []Outcome{Succeeded, Succeeded, Failed, TimedOut}))
		},
		"damage": func(t *rapid.T) { m.set(pick(t, "piece", m.spots()), pick(t, "state", []State{Invalid, Absent})) },
		"leave": func(t *rapid.T) {
			id := m.anyStore(t)
			m.disconnect(id)
			m.state[id] = Disconnected
		},
		"wipe": func(t *rapid.T) {
			id := m.anyStore(t)
			for _, at := range m.spots() {
				if at.store == id {
					delete(m.pieces, at)
				}
			}
			m.join(id)
		},
		"load": func(t *rapid.T) {
			m.load(m.anyStore(t), rapid.Bool().Draw(t, "full"), rapid.Bool().Draw(t, "overloaded"))
		},
		"join":     func(t *rapid.T) { m.join(m.anyStore(t)) },
		"register": func(*rapid.T) { m.registerAll() },
		"mark": func(t *rapid.T) {
			id := pick(t, "disk", m.infos[m.anyStore(t)].Disks).ID
			m.marked[id] = !m.marked[id]
			m.SetMarked(id, m.marked[id])
		},
		"class": func(t *rapid.T) { m.setClass(pick(t, "class", modelClasses)) },
		"read":  func(t *rapid.T) { m.Locate(m.now, pick(t, "path", m.paths)) },
		"doom": func(t *rapid.T) {
			if path := pick(t, "path", m.paths); rapid.Bool().Draw(t, "really") {
				m.doomed[path] = true
				m.Doom(path)
			}
		},
	}
}

func (m *model) join(id uint64) {
	m.state[id] = Registering
	m.connect(id)
	for _, path := range m.paths {
		if m.doomed[path] {
			m.Doom(path)
		}
	}
}

func (m *model) load(id uint64, full, overloaded bool) {
	load := Load{Overloaded: overloaded}
	for i, d := range m.infos[id].Disks {
		for at := range m.pieces {
			d.Used += at.part.Bytes(objectSize) * int64(one(at.store == id && at.disk == i))
		}
		load.Disks = append(load.Disks, Space{d.Total, max(d.Used, d.Total*int64(one(full)))})
	}
	m.Update(m.now, id, load)
}

func (m *model) registerAll() {
	for id := range uint64(len(m.infos)) {
		if m.state[id+1] == Registering {
			m.state[id+1] = Registered
			m.Registered(m.now, id+1)
		}
	}
}

// usable returns the labels of the stores that could take a piece.
func (m *model) usable() (labels []class.Labels) {
	for id, info := range m.infos {
		if m.state[id] == Registered && slices.ContainsFunc(info.Disks, func(d Disk) bool { return !m.marked[d.ID] }) {
			labels = append(labels, info.Labels)
		}
	}
	return labels
}

// seatable reports whether the slots from one on can each have a suitable store.
func seatable(c class.Class, slot int, stores []class.Labels) bool {
	if slot == c.Slots() {
		return true
	}
	for i, labels := range stores {
		if c.Allows(slot, labels) && !slices.Contains(stores[:i], labels) && seatable(c, slot+1, slices.Delete(slices.Clone(stores), i, i+1)) {
			return true
		}
	}
	return false
}

func (m *model) checkAtRest(path string) {
	c, usable := m.class, m.usable()
	all := m.valid(path, anywhere)
	regular := m.valid(path, func(at spot) bool { return !m.onMarked(at) })
	fail := func(problem string) {
		m.t.Fatalf("%s, of class %s %s on %v, ends as %s: %s", path, c, c.Mode, usable, m.layout(path), problem)
	}
	switch {
	case m.doomed[path]:
		if len(all) > 0 || m.Has(path) {
			fail("it is not gone")
		}
		return
	case !rebuildable(all) || c.Mode == class.Strict && !seatable(c.AsCopies(), 0, usable):
		return
	case class.Level(regular) < min(c.Level(), len(usable)-1):
		fail("it is below its class")
	case len(usable) <= c.Level() || c.Mode == class.Strict && !seatable(c, 0, usable):
		return
	}
	goal := c
	if regular[0].Part == class.Copy && len(usable) < c.Slots()+c.Level() {
		goal = c.AsCopies()
	}
	var labels []class.Labels
	for at := range m.pieces {
		if at.path == path && m.state[at.store] == Registered {
			labels = append(labels, m.infos[at.store].Labels)
			if at.part.Width() != goal.Width() {
				fail("it has the wrong format")
			}
		}
	}
	if len(labels) != goal.Slots() {
		fail("it has the wrong number of pieces")
	}
	if goal.Width() == 0 && seatable(goal, 0, usable) && !seatable(goal, 0, labels) {
		fail("its labels could be kept")
	}
}

func TestNoOrderIsUnsafeAndEveryObjectEndsUpMeetingItsClass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		for range 4 {
			m.write(t)
		}
		t.Repeat(m.actions())
		m.registerAll()
		for id := range uint64(len(m.infos)) {
			m.load(id+1, false, false)
		}
		m.run(time.Second)
		for _, at := range m.unsure {
			if m.pieces[at] != Absent {
				m.set(at, m.pieces[at])
			}
		}
		m.run(5 * time.Minute)
		for _, path := range m.paths {
			m.checkAtRest(path)
		}
		// A gap of under 1% may go on closing, but slowly.
		for _, o := range m.run(20 * time.Second) {
			if o.Kind == Transfer && o.Position != NarrowGap {
				t.Fatalf("it has not come to rest: %+v", o)
			}
		}
		m.run(time.Second)
		for _, s := range m.Stats().Stores {
			if len(m.pending) == 0 && (s.Writes != 0 || s.Reads != 0 || s.Deletes != 0) {
				t.Fatalf("an idle store has counts: %+v", s)
			}
		}
	})
}

func TestTheSameCallsGiveTheSameOrders(t *testing.T) {
	history := func() []Order {
		r := newRig(t, with(func(s *settings.Planner) { s.LoopMinTime = time.Second }), "3", stores(12))
		for i := range 60 {
			r.put(fmt.Sprintf("d%d/o", i), fmt.Sprint(i%12+1, (i+3)%12+1))
		}
		orders := r.wait(time.Second)
		r.disconnect(4)
		r.setClass("@4+2")
		return append(orders, r.run(20*time.Second)...)
	}
	if first := history(); len(first) < 400 || !reflect.DeepEqual(first, history()) {
		t.Fatalf("two runs differ, or %d orders are too few to tell", len(first))
	}
}

func TestTheSeatingIsTheBestThereIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.IntRange(1, 5).Draw(t, "rows")
		columns := rapid.IntRange(rows, 6).Draw(t, "columns")
		worth := rapid.SliceOfN(rapid.Int64Range(0, 1<<54), rows*columns, rows*columns).Draw(t, "worth")
		var best func(row int, taken uint) int64
		best = func(row int, taken uint) (most int64) {
			for c := 0; c < columns && row < rows; c++ {
				if taken&(1<<c) == 0 {
					most = max(most, worth[row*columns+c]+best(row+1, taken|1<<c))
				}
			}
			return most
		}
		var got int64
		for c, row := range assign(worth, rows, columns) {
			if row != vacant {
				got += worth[row*columns+c]
			}
		}
		equal(t, "worth", got, best(0, 0))
	})
}
