package repair

import "slices"

// A class counts stores, but those on one host are lost together. So an object's pieces are
// spread over the hosts as evenly as its labels and the stores' space allow.

// sameHost reports whether two stores are one, or are known to be on one host.
func sameHost(a, b *store) bool { return a == b || a.host == b.host && a.host != "" }

// noteNeighbours finds the stores that share a host. Where none does, hosts cost the scan nothing.
func (p *Planner) noteNeighbours() {
	stores := map[string]int{}
	for _, s := range p.stores {
		stores[s.host]++
	}
	for _, s := range p.stores {
		s.hasNeighbour = s.host != "" && stores[s.host] > 1
	}
}

// onHostOf counts those of the stores that are on a store's host. Some may be nil.
func onHostOf(s *store, stores []*store) (n int) {
	for _, other := range stores {
		n += one(other != nil && sameHost(s, other))
	}
	return n
}

// seatedOnHostOf counts the seated pieces on a store's host.
func (v *survey) seatedOnHostOf(s *store) (n int) {
	for _, i := range v.seats {
		n += one(i != vacant && sameHost(s, v.valid[i].store))
	}
	return n
}

// crowded reports whether two seated pieces are on one host.
func (v *survey) crowded() bool {
	return slices.ContainsFunc(v.seats, func(i int) bool {
		return i != vacant && v.valid[i].store.hasNeighbour && v.seatedOnHostOf(v.valid[i].store) > 1
	})
}

// wishForRoom wishes each piece that shares a host onto one with at least two fewer. The
// seating then prefers the new piece, and the old one is surplus.
func (v *survey) wishForRoom() {
	if !v.whole() {
		return
	}
	for slot, i := range v.seats {
		from := v.valid[i]
		if n := v.seatedOnHostOf(from.store); n > 1 {
			v.wished = append(v.wished, wish{part: from.part, slots: 1 << slot, fit: fitOf(v.goal, slot, from.store), crowd: n - 1})
		}
	}
}

// keepsSpread reports whether a piece can move between two stores without crowding a host more.
func (v *survey) keepsSpread(from, to *store) bool {
	return sameHost(from, to) || v.seatedOnHostOf(to) < v.seatedOnHostOf(from)
}

// leastCrowded returns the index of the first candidate whose host has the fewest chosen stores.
func leastCrowded(candidates, chosen []*store) (best int) {
	fewest := len(chosen) + 1
	for i := 0; i < len(candidates) && fewest > 0; i++ {
		if n := onHostOf(candidates[i], chosen); n < fewest {
			best, fewest = i, n
		}
	}
	return best
}
