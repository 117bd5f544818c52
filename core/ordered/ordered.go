// Package ordered walks maps in key order, so that Go's random map order never
// reaches an effect.
//
// This package is implementation and may change.
package ordered

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// Keys returns the keys of m, sorted.
func Keys[K cmp.Ordered, V any](m map[K]V) []K {
	keys := slices.AppendSeq(make([]K, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}

// Values yields the values of m in key order. The map may change meanwhile:
// entries that are added are not visited, nor are those deleted before their turn.
func Values[K cmp.Ordered, V any](m map[K]V) iter.Seq[V] {
	return func(yield func(V) bool) {
		keys := make([]K, 0, 8) // which keeps those of a small map off the heap
		for key := range m {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		for _, key := range keys {
			if value, ok := m[key]; ok && !yield(value) {
				return
			}
		}
	}
}
