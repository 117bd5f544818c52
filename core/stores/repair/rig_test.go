package repair

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

const (
	diskSize   = 1 << 40
	objectSize = 1 << 20
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// spot is where a piece lies.
type spot struct {
	path  string
	store uint64
	disk  int
	part  class.Part
}

func spotOf(o Order) spot { return spot{o.Path, o.Store, o.Disk, o.Part} }

// rig is a planner among stores that do only what a test tells them to.
type rig struct {
	*Planner
	t       failer
	now     env.Instant
	size    int64
	class   class.Class
	infos   map[uint64]Store
	pieces  map[spot]State
	pending []Order
	onOrder func(Order)
}

func plain() settings.Planner {
	s := settings.DefaultPlanner()
	s.InitialDelay = 0
	return s
}

func with(change func(*settings.Planner)) settings.Planner {
	s := plain()
	change(&s)
	return s
}

// newRig has a store for each of the labels, numbered from 1, with "-" for none.
func newRig(t failer, s settings.Planner, expression, labels string) *rig {
	r := &rig{t: t, now: env.Instant(time.Second), size: objectSize, infos: map[uint64]Store{}, pieces: map[spot]State{}, onOrder: func(Order) {}}
	r.Planner = New(s, rand.New(rand.NewPCG(1, 2)).Uint64, r.now)
	r.setClass(expression)
	for i, text := range strings.Fields(labels) {
		set, _ := class.ParseLabels(strings.Trim(text, "-"))
		r.change(uint64(i+1), func(s *Store) { s.Labels = set })
	}
	return r
}

func stores(n int) string { return strings.Repeat("- ", n) }

func parseClass(t failer, text string) class.Class {
	expression, mode, _ := strings.Cut(text, " ")
	c, err := class.Parse(expression, mode)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return c
}

// setClass takes an expression, and after a space a mode.
func (r *rig) setClass(text string) {
	r.class = parseClass(r.t, text)
	r.SetClasses(func(string) class.Class { return r.class })
}

// change starts a store, or starts it again, with another description.
func (r *rig) change(id uint64, edit func(*Store)) {
	info, ok := r.infos[id]
	if !ok {
		info = Store{ID: id, Host: fmt.Sprint("host", id), Disks: []Disk{{ID: id * 10, Total: diskSize}}}
	}
	edit(&info)
	r.infos[id] = info
	r.connect(id)
	r.Registered(r.now, id)
}

func (r *rig) spots() []spot {
	return slices.SortedFunc(maps.Keys(r.pieces), func(a, b spot) int {
		return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.store, b.store), a.disk-b.disk, int(a.part)-int(b.part))
	})
}

// connect has a store report all that it holds, short of saying that it is done.
func (r *rig) connect(id uint64) {
	r.dropOrders(id)
	r.Connect(r.now, r.infos[id])
	for _, at := range r.spots() {
		if at.store == id {
			r.set(at, r.pieces[at])
		}
	}
}

func (r *rig) disconnect(id uint64) {
	r.dropOrders(id)
	r.Disconnect(r.now, id)
}

func (r *rig) dropOrders(id uint64) {
	r.pending = slices.DeleteFunc(r.pending, func(o Order) bool { return o.Store == id })
}

func (r *rig) set(at spot, state State) {
	if r.pieces[at] = state; state == Absent {
		delete(r.pieces, at)
	}
	r.Report(r.now, at.store, at.disk, at.path, r.size, at.part, state)
}

// put lays out an object. Each field is a store's number, for a copy, or a store
// and a part as in 3:4.0. An exclamation mark makes the piece invalid.
func (r *rig) put(path, layout string) {
	for field := range strings.FieldsSeq(layout) {
		at, state := spot{path: path}, Valid
		if strings.HasSuffix(field, "!") {
			state = Invalid
		}
		store, part, _ := strings.Cut(strings.TrimSuffix(field, "!"), ":")
		_, err := fmt.Sscan(store, &at.store)
		if err == nil && part != "" {
			at.part, err = class.ParsePart(part)
		}
		if err != nil {
			r.t.Fatalf("layout %q: %v", layout, err)
		}
		r.set(at, state)
	}
	r.refile(path)
}

// refile gives an object the entry that it would have had, had all its pieces been
// reported at once.
func (r *rig) refile(path string) {
	if o := r.lookup(path); o != nil {
		r.queues.remove(o)
		r.review(o)
	}
}

func (r *rig) putMany(prefix string, n int, layout string) {
	for i := range n {
		r.put(fmt.Sprint(prefix, i), layout)
	}
}

// parts lays the first n parts of a width on the first n stores.
func parts(width, n int) (layout string) {
	for i := range n {
		layout += fmt.Sprintf("%d:%d.%d ", i+1, width, i)
	}
	return layout
}

// layout is the reverse of put.
func (r *rig) layout(path string) string {
	var fields []string
	for _, at := range r.spots() {
		if at.path == path {
			field := strings.TrimSuffix(fmt.Sprintf("%d:%s", at.store, at.part), ":copy")
			fields = append(fields, field+strings.Repeat("!", one(r.pieces[at] == Invalid)))
		}
	}
	return strings.Join(fields, " ")
}

// use says how full a store is, in percent.
func (r *rig) use(id uint64, percent float64) {
	r.Update(r.now, id, Load{Disks: []Space{{diskSize, int64(math.Ceil(percent / 100 * diskSize))}}})
}

func (r *rig) tickAt(now env.Instant) []Order {
	r.now = now
	orders := r.Tick(now)
	for _, o := range orders {
		r.onOrder(o)
		if o.Kind == Cancel {
			r.pending = slices.DeleteFunc(r.pending, func(p Order) bool { return p.ID == o.Cancels })
		} else {
			r.pending = append(r.pending, o)
		}
	}
	return orders
}

func (r *rig) oneRound() []Order { return r.tickAt(r.now.Add(roundTime)) }

// wait ticks when due, and carries nothing out.
func (r *rig) wait(d time.Duration) (orders []Order) {
	for end := r.now.Add(d); r.now < end; {
		orders = append(orders, r.tickAt(min(r.Due(r.now), end))...)
	}
	return orders
}

// run carries out every order as it comes.
func (r *rig) run(d time.Duration) (orders []Order) {
	for end := r.now.Add(d); r.now < end; {
		for len(r.pending) > 0 {
			r.finish(r.pending[0], Succeeded)
		}
		orders = append(orders, r.tickAt(min(r.Due(r.now), end))...)
	}
	return orders
}

func (r *rig) finish(o Order, outcome Outcome) {
	r.pending = slices.DeleteFunc(r.pending, func(p Order) bool { return p.ID == o.ID })
	switch {
	case outcome != Succeeded:
	case o.Kind == Transfer:
		r.set(spotOf(o), Valid)
	default:
		r.set(spotOf(o), Absent)
	}
	r.Done(r.now, o.ID, outcome)
}

// only returns the one order that the next few seconds bring.
func (r *rig) only() Order {
	r.t.Helper()
	orders := r.wait(3 * time.Second)
	if len(orders) != 1 {
		r.t.Fatalf("got %d orders, want one: %+v", len(orders), orders)
	}
	return orders[0]
}

func (r *rig) quiet(d time.Duration) {
	r.t.Helper()
	if orders := r.wait(d); len(orders) > 0 {
		r.t.Fatalf("got %d orders, want none; the first is %+v", len(orders), orders[0])
	}
}

func equal[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func between[T cmp.Ordered](t failer, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Fatalf("%s: got %v, want %v to %v", what, got, least, most)
	}
}
