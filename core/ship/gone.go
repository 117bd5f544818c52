package ship

import (
	"fmt"
	"slices"

	"github.com/go-faster/city"
)

// Rotations that have been sent may vanish and come back, as when their directory is not mounted yet, or an operator moves them.

// leastGone is how many files a position remembers. It takes more if more vanish at once.
const leastGone = 32

// markOf stands for a file by what a move to another file system keeps.
func markOf(s Stat, head uint64) uint64 {
	return city.Hash64(fmt.Append(nil, s.Modified, s.Size, head))
}

// noteGone remembers the files that have been sent and are not there. It leaves out those that a new file might equal.
func (k *look) noteGone() {
	before := len(k.Gone)
	for i := range k.Places {
		if p := &k.Places[i]; p.Done && p.Varied && k.fileOf(p) == nil {
			k.Gone = append(k.Gone, markOf(p.Seen, p.Head))
		}
	}
	kept := max(leastGone, before, len(k.Gone)-before)
	k.Gone = k.Gone[max(len(k.Gone)-kept, 0):]
}

// takeBack gives each of those that is there again a place from which nothing is sent.
func (k *look) takeBack() {
	for _, f := range k.files {
		if f.place != nil || f.original != nil || f.live || len(k.Gone) == 0 {
			continue
		}
		if i := slices.Index(k.Gone, markOf(f.Stat, city.Hash64(f.head(Window)))); i >= 0 {
			k.Gone = slices.Delete(k.Gone, i, i+1)
			k.addPlace(f, place{fingerprint: k.whole(f), Done: true, Spare: true})
		}
	}
}
