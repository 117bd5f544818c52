package ordered

// Recent has the highest number that each key has been given, and forgets the keys that were given one longest ago.
// It keeps at least Keep of them, and at most twice as many.
type Recent[K comparable] struct {
	Keep         int
	newer, older map[K]uint64
}

// Raise gives a key a number, unless it has a higher. It reports whether the next keys to be forgotten are now all but this.
func (r *Recent[K]) Raise(key K, number uint64) (turned bool) {
	number = max(number, r.Of(key))
	_, known := r.newer[key]
	turned = !known && len(r.newer) >= r.Keep
	if turned || r.newer == nil {
		r.newer, r.older = map[K]uint64{}, r.newer
	}
	r.newer[key] = number
	return turned
}

// Of returns a key's number, or 0.
func (r *Recent[K]) Of(key K) uint64 { return max(r.newer[key], r.older[key]) }
