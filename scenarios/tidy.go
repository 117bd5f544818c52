package scenarios

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/wire"
)

// checkTidy makes sure that an idle cluster keeps nothing of the readers that have left, or of the stories that are gone.
func (cl *cluster) checkTidy() error {
	reading := slices.ContainsFunc(cl.history.Operations, func(o *Operation) bool { return o.Return == never })
	var dead []uint64
	for _, o := range cl.history.Operations {
		if o.Incarnation != 0 && o.Incarnation != cl.incarnation(o.Story) {
			dead = append(dead, o.Incarnation)
		}
	}
	for _, m := range cl.machines {
		if m.disk != nil && m.disk.OpenFiles() > 2 {
			return violation(CheckTidy, "%s has %d files open", m.host.Name(), m.disk.OpenFiles())
		}
		if m.role == nil {
			continue
		}
		if _, leases, _ := weigh(m.role); leases > 0 && !reading {
			return violation(CheckTidy, "nobody reads, and %s has %d leases", m.host.Name(), leases)
		}
		if where := findKey(m.role, dead); where != "" {
			return violation(CheckTidy, "%s has a destroyed story in %s", m.host.Name(), where)
		}
	}
	for _, c := range cl.clients {
		if where := findKey(c.session, slices.Collect(maps.Keys(cl.writerOf))); where != "" && len(c.writers) == 0 {
			return violation(CheckTidy, "%s has a writer that was released in %s", clientHost(c.number), where)
		}
	}
	for key := range cl.chosenClasses() {
		chronicle, own := strings.CutSuffix(strings.TrimPrefix(key, "class/"), "/")
		if own && stored[wire.ChronicleEntry](cl.catalog.Direct(), "chronicle/"+chronicle) == nil {
			return violation(CheckTidy, "the catalog's %s has outlived its chronicle", key)
		}
	}
	return nil
}

// findKey returns the field of a map in the core that can be reached from root and has one of the keys, or "".
func findKey(root any, keys []uint64) string {
	keys, visited := slices.DeleteFunc(slices.Clone(keys), func(key uint64) bool { return key < 1<<20 }), map[uintptr]bool{} // Much else has small numbers.
	var find func(v reflect.Value, field string) string
	find = func(v reflect.Value, field string) (where string) {
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			if v.IsNil() || v.Kind() == reflect.Pointer && visited[v.Pointer()] {
				return ""
			} else if v.Kind() == reflect.Pointer {
				visited[v.Pointer()] = true
			}
			return find(v.Elem(), field)
		case reflect.Struct:
			for i := 0; i < v.NumField() && strings.Contains(v.Type().PkgPath(), "/tidemark/core/"); i++ {
				where = cmp.Or(where, find(v.Field(i), v.Type().String()+"."+v.Type().Field(i).Name))
			}
		case reflect.Map:
			for each := v.MapRange(); each.Next(); {
				if each.Key().Kind() == reflect.Uint64 && slices.Contains(keys, each.Key().Uint()) {
					return field
				}
				where = cmp.Or(where, find(each.Value(), field))
			}
		default:
		}
		return where
	}
	return find(reflect.ValueOf(root), "")
}
