package wire

import (
	"slices"
	"sort"
)

// BuriedBlock is how many of a process's sequence numbers one Buried covers.
const BuriedBlock = 8192

// after returns how many bounds are at or below a sequence number.
func (b *Buried) after(sequence uint64) int {
	bounds := b.GetBounds()
	return sort.Search(len(bounds), func(i int) bool { return bounds[i] > sequence })
}

// Has reports whether the object with a sequence number has been deleted. It may be called on nil.
func (b *Buried) Has(sequence uint64) bool { return b.after(sequence)%2 == 1 }

// Add records that the object with a sequence number has been deleted.
func (b *Buried) Add(sequence uint64) {
	i := b.after(sequence)
	if i%2 == 1 {
		return
	}
	follows, precedes := i > 0 && b.Bounds[i-1] == sequence, i < len(b.Bounds) && b.Bounds[i] == sequence+1
	switch {
	case follows && precedes:
		b.Bounds = slices.Delete(b.Bounds, i-1, i+1)
	case follows:
		b.Bounds[i-1]++
	case precedes:
		b.Bounds[i]--
	default:
		b.Bounds = slices.Insert(b.Bounds, i, sequence, sequence+1)
	}
}

// Merge adds all that another has.
func (b *Buried) Merge(other *Buried) {
	for run := range slices.Chunk(other.GetBounds(), 2) {
		for sequence := run[0]; sequence < run[len(run)-1]; sequence++ {
			b.Add(sequence)
		}
	}
}
