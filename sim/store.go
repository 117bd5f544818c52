package sim

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// leaseSlack bounds how late a lease lapses. etcd looks twice a second.
const leaseSlack = 500 * time.Millisecond

// store is the catalog's state, and an env.Catalog without faults or time.
type store struct {
	world    *World
	dice     dice
	items    []storedItem // in key order
	revision int64
	leases   map[env.Lease]*lease
	granted  env.Lease
}

type storedItem struct {
	env.Item
	lease env.Lease
}

type lease struct {
	ttl   time.Duration
	timer timer
}

func (s *store) search(key string) (int, bool) {
	return sort.Find(len(s.items), func(i int) int { return strings.Compare(key, s.items[i].Key) })
}

func (s *store) Get(key string) (env.Item, error) {
	if i, found := s.search(key); found {
		item := s.items[i].Item
		item.Value = bytes.Clone(item.Value) // as in export
		return item, nil
	}
	return env.Item{Key: key}, nil
}

func (s *store) List(prefix, after string, limit int) ([]env.Item, error) {
	start, _ := s.search(max(prefix, after))
	if start < len(s.items) && s.items[start].Key == after {
		start++
	}
	end := start
	for end < len(s.items) && end-start < limit && strings.HasPrefix(s.items[end].Key, prefix) {
		end++
	}
	return export(s.items[start:end]), nil
}

// export copies the values, since a real catalog's callers may scribble on theirs.
func export(stored []storedItem) []env.Item {
	size := 0
	for i := range stored {
		size += len(stored[i].Value)
	}
	items, values := slices.Grow([]env.Item(nil), len(stored)), make([]byte, 0, size)
	for i := range stored {
		item, start := stored[i].Item, len(values)
		values = append(values, item.Value...)
		item.Value = slices.Clip(values[start:])
		items = append(items, item)
	}
	return items
}

func (s *store) Commit(guard string, revision int64, writes []env.Write) (bool, error) {
	if err := checkWrites(writes); err != nil {
		return false, err
	}
	var current int64
	if i, found := s.search(guard); found {
		current = s.items[i].Revision
	}
	if current != revision {
		return false, nil
	}
	for _, w := range writes {
		if w.Op == env.Put && w.Lease != 0 && s.leases[w.Lease] == nil {
			return false, leaseGone(w.Lease)
		}
	}
	s.revision++
	for _, w := range writes {
		s.apply(w)
	}
	return true, nil
}

func checkWrites(writes []env.Write) error {
	if len(writes) > env.MaxWrites {
		return fmt.Errorf("a commit of %d writes is too large", len(writes))
	}
	for i, a := range writes {
		for _, b := range writes[:i] {
			if covers(a, b.Key) || covers(b, a.Key) {
				return fmt.Errorf("the writes to %q and %q overlap", b.Key, a.Key)
			}
		}
	}
	return nil
}

func covers(w env.Write, key string) bool {
	return key == w.Key || w.Op == env.DeletePrefix && strings.HasPrefix(key, w.Key)
}

func (s *store) apply(w env.Write) {
	start, _ := s.search(w.Key)
	end := start
	for end < len(s.items) && covers(w, s.items[end].Key) {
		end++
	}
	if w.Op == env.Put {
		item := env.Item{Key: w.Key, Value: bytes.Clone(w.Value), Revision: s.revision}
		s.items = slices.Replace(s.items, start, end, storedItem{item, w.Lease})
	} else {
		s.items = slices.Delete(s.items, start, end)
	}
}

func (s *store) Grant(ttl time.Duration) (env.Lease, error) {
	s.granted++
	id := s.granted
	s.leases[id] = &lease{ttl: ttl, timer: timer{fire: func() { s.lapse(id) }}}
	return id, s.Renew(id)
}

func (s *store) Renew(id env.Lease) error {
	l := s.leases[id]
	if l == nil {
		return leaseGone(id)
	}
	s.world.timers.set(&l.timer, s.world.in(min(l.ttl, horizon)+s.dice.upTo(leaseSlack)))
	return nil
}

func (s *store) lapse(id env.Lease) {
	s.leases[id].timer.cancel()
	delete(s.leases, id)
	s.items = slices.DeleteFunc(s.items, func(i storedItem) bool { return i.lease == id })
	if s.world.Tracing() {
		s.world.tracef("catalog", "lease %d lapses", id)
	}
}

func leaseGone(id env.Lease) error { return fmt.Errorf("lease %d: %w", id, env.ErrLeaseGone) }
