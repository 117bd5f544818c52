package scenarios

import (
	"reflect"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
)

const (
	// weighInterval is the time between two weighings.
	weighInterval = 500 * ms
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
	structs = map[string]int{}
	visited := map[uintptr]bool{}
	arrays := map[uintptr]int{} // the most that is in use of each, by its end
	for stack := []reflect.Value{reflect.ValueOf(root)}; len(stack) > 0; {
		v := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		switch kind := v.Kind(); {
		case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
			end := v.Pointer() + uintptr(v.Cap())
			arrays[end] = max(arrays[end], v.Cap())
		case kind == reflect.Slice:
			for i := range v.Len() {
				stack = append(stack, v.Index(i))
			}
		case kind == reflect.Map:
			for each := v.MapRange(); each.Next(); {
				stack = append(stack, each.Value())
			}
		case kind == reflect.Interface:
			stack = append(stack, v.Elem())
		case kind == reflect.Pointer && !visited[v.Pointer()]:
			visited[v.Pointer()], stack = true, append(stack, v.Elem())
		case kind == reflect.Struct && strings.Contains(v.Type().PkgPath(), "/tidemark/core/"):
			structs[v.Type().String()]++
			for i := range v.NumField() {
				stack = append(stack, v.Field(i))
			}
		}
	}
	for _, size := range arrays {
		bytes += size
	}
	return bytes, structs
}
