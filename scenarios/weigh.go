package scenarios

import (
	"reflect"
	"strings"
	"time"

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
			// And no merge can do without a piece of each batch that it is in the middle of.
			bytes, structs := weigh(m.role)
			readers, pieces := structs["wire.lease"], structs["event.cursor"]*min(cl.watcher.largest, 1<<10)
			limit, whole := int(m.memoryCap), 2*cl.watcher.largest
			if bytes > limit+whole+readers*(whole+limit/8)+pieces {
				return violation(CheckBounded, "%s has %d bytes in memory for a cap of %d, with %d readers and batches or chunks of up to %d",
					m.host.Name(), bytes, limit, readers, cl.watcher.largest)
			}
		}
		// A full WAL still takes the confirmations that it needs to drain, and with one
		// tiny event to a chunk they are about as large as the events.
		if limit := int64(cl.Shape.Keeper.WALCap); m.disk != nil && m.host.Name() != filesHost && limit > 0 && m.disk.Used() > 2*limit {
			return violation(CheckBounded, "%s has %d bytes on disk, under a cap of %d", m.host.Name(), m.disk.Used(), limit)
		}
	}
	return nil
}

// weigh returns the bytes in the slices that the core can reach from root,
// and how many structs of each type it can.
func weigh(root any) (bytes int, structs map[string]int) {
	s := scale{visited: map[uintptr]bool{}, arrays: map[uintptr]int{}, structs: map[reflect.Type]int{}}
	s.add(reflect.ValueOf(root))
	for _, size := range s.arrays {
		bytes += size
	}
	structs = map[string]int{}
	for each, count := range s.structs {
		structs[each.String()] = count
	}
	return bytes, structs
}

type scale struct {
	visited map[uintptr]bool
	arrays  map[uintptr]int // the most that is in use of each, by its end
	structs map[reflect.Type]int
}

func (s scale) add(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		end := v.Pointer() + uintptr(v.Cap())
		s.arrays[end] = max(s.arrays[end], v.Cap())
	case kind == reflect.Slice && v.Type().Elem().Kind() > reflect.Array:
		for i := range v.Len() {
			s.add(v.Index(i))
		}
	case kind == reflect.Map && v.Type().Elem().Kind() > reflect.Array:
		for each := v.MapRange(); each.Next(); {
			s.add(each.Value())
		}
	case kind == reflect.Interface:
		s.add(v.Elem())
	case kind == reflect.Pointer && !s.visited[v.Pointer()]:
		s.visited[v.Pointer()] = true
		s.add(v.Elem())
	case kind == reflect.Struct && (s.structs[v.Type()] > 0 || strings.Contains(v.Type().PkgPath(), "/tidemark/core/")):
		s.structs[v.Type()]++
		for i := range v.NumField() {
			s.add(v.Field(i))
		}
	}
}
