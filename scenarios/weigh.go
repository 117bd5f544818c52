package scenarios

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/settings"
)

const (
	// weighInterval is the time between two weighings.
	weighInterval = 900 * ms
	// weighUpTo is the largest memory cap that a workload could reach.
	weighUpTo = settings.MiB
)

// weighUntil checks now and then, up to the given time, that the keepers and
// graphers stay within their caps.
func (cl *cluster) weighUntil(end time.Duration) {
	cl.world.Fail(cl.checkBounds())
	if cl.world.Now() < end {
		cl.world.After(weighInterval, func() { cl.weighUntil(end) })
	}
}

// checkBounds does not believe a role's own accounts. It adds up the byte slices
// that can be reached from the role, and what is on a keeper's disk.
func (cl *cluster) checkBounds() error {
	for _, m := range cl.machines {
		if m.role != nil && m.memoryCap <= weighUpTo {
			// However small its cap, a role takes a whole batch or chunk and may copy it.
			// So does each of a keeper's readers, which has buffers too.
			// And no merge can do without a section of each batch that it is in the middle of.
			bytes, leases, cursors := weigh(m.role)
			readers, sections := leases, cursors*min(cl.watcher.largest, 1<<10)
			limit, whole := int(m.memoryCap), 2*cl.watcher.largest
			if bytes > limit+whole+readers*(whole+limit/8)+sections {
				return violation(CheckBounded, "%s has %d bytes in memory for a cap of %d, with %d readers and batches or chunks of up to %d",
					m.host.Name(), bytes, limit, readers, cl.watcher.largest)
			}
		}
		// A full WAL still takes the confirmations that it needs to drain, and with one
		// tiny event to a chunk they are about as large as the events.
		if limit := int64(cl.Shape.Keeper.WALCap); m.kind == "keeper" && limit > 0 && m.disk.Used() > 2*limit {
			return violation(CheckBounded, "%s has %d bytes on disk, under a cap of %d", m.host.Name(), m.disk.Used(), limit)
		}
	}
	return nil
}

// weigh returns the bytes in the slices that the core can reach from root,
// and how many leases and cursors of merges it can. The heads of frames belong to
// their connections, which no cap covers, so they are left out. Their bodies count.
func weigh(root any) (bytes, leases, cursors int) {
	s := scales.Get().(*scale)
	defer scales.Put(s)
	clear(s.visited)
	s.slices, s.leases, s.cursors = s.slices[:0], 0, 0
	s.add(reflect.ValueOf(root), s.recipeFor(reflect.TypeOf(root)))
	slices.SortFunc(s.slices, func(a, b addresses) int { return cmp.Compare(a.start, b.start) })
	var counted uintptr // slices overlap, and each byte counts once
	for _, a := range s.slices {
		if a.end > counted {
			bytes, counted = bytes+int(a.end-max(a.start, counted)), a.end
		}
	}
	return bytes, s.leases, s.cursors
}

var scales = sync.Pool{New: func() any {
	return &scale{recipes: map[reflect.Type]*recipe{}, visited: map[uintptr]bool{}}
}}

type scale struct {
	recipes         map[reflect.Type]*recipe
	visited         map[uintptr]bool
	slices          []addresses // of bytes, to their capacity
	leases, cursors int
}

type addresses struct{ start, end uintptr }

// recipe is how to weigh the values of a type. It is nil if they lead to nothing.
type recipe struct {
	elem    *recipe   // nil for a slice of bytes
	fields  []*recipe // of a struct
	counter *int
}

func (s *scale) recipeFor(t reflect.Type) *recipe {
	p, known := s.recipes[t]
	if !known {
		p = s.newRecipe(t)
		s.recipes[t] = p
	}
	return p
}

func (s *scale) newRecipe(t reflect.Type) *recipe {
	p := &recipe{}
	s.recipes[t] = p // for the types that lead back to this one
	switch kind := t.Kind(); {
	case t.String() == "rpc.enveloper":
		return nil
	case t == reflect.TypeFor[env.Frame]():
		p.fields = []*recipe{nil, s.recipeFor(reflect.TypeFor[[]byte]())}
	case kind == reflect.Interface, kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
	case kind == reflect.Slice, kind == reflect.Map, kind == reflect.Pointer:
		p.elem = s.recipeFor(t.Elem())
		if p.elem == nil {
			return nil
		}
	case kind == reflect.Struct && strings.Contains(t.PkgPath(), "/tidemark/core/"):
		p.counter = map[string]*int{"rpc.lease": &s.leases, "event.cursor": &s.cursors}[t.String()]
		for field := range t.Fields() {
			p.fields = append(p.fields, s.recipeFor(field.Type))
		}
		if p.counter == nil && cmp.Or(p.fields...) == nil {
			return nil
		}
	default:
		return nil
	}
	return p
}

func (s *scale) add(v reflect.Value, p *recipe) {
	switch kind := v.Kind(); {
	case p == nil || kind != reflect.Struct && v.IsNil():
	case kind == reflect.Slice && p.elem == nil:
		s.slices = append(s.slices, addresses{v.Pointer(), v.Pointer() + uintptr(v.Cap())})
	case kind == reflect.Slice:
		for i := range v.Len() {
			s.add(v.Index(i), p.elem)
		}
	case kind == reflect.Map:
		for each := v.MapRange(); each.Next(); {
			s.add(each.Value(), p.elem)
		}
	case kind == reflect.Interface:
		s.add(v.Elem(), s.recipeFor(v.Elem().Type()))
	case kind == reflect.Pointer && !s.visited[v.Pointer()]:
		s.visited[v.Pointer()] = true
		s.add(v.Elem(), p.elem)
	case kind == reflect.Struct:
		if p.counter != nil {
			*p.counter++
		}
		for i, field := range p.fields {
			if field != nil {
				s.add(v.Field(i), field)
			}
		}
	}
}
