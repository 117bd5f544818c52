package wire

// MaxAdditions bounds the chronicles, stories and classes of a FoundingRequest together, since
// each may take four of the 128 writes of one change to the catalog.
const MaxAdditions = 30

// Orphaned reports whether a catalog has inherited a lost one's disks, and no rebuild has begun.
func Orphaned(predecessors []uint64, epoch *Epoch) bool { return len(predecessors) > 0 && epoch == nil }
