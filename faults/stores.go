package faults

// Mishaps of a disk of the store on Host. Count picks the disk, and whether the store runs meanwhile.
const (
	StoreUnmounted Kind = "store-unmounted" // an empty directory is at its path while the fault lasts
	StoreSwapped   Kind = "store-swapped"   // another disk is
	StoreHang      Kind = "store-hang"      // no call to it returns while the fault lasts
)

// Damage to such a disk.
const (
	StoreRollback Kind = "store-rollback"  // at the end of the fault, it is put back to how it was at the start
	StoreEmptied  Kind = "store-emptied"   // for good
	StoreReplaced Kind = "store-replaced"  // with another disk, for good
	StoreCutShort Kind = "store-cut-short" // its newest pieces are lost, or lose their ends
)

// StoreKinds lists both. Draw leaves them to a caller who knows what the stores' class survives.
var StoreKinds = []Kind{StoreUnmounted, StoreSwapped, StoreHang, StoreRollback, StoreEmptied, StoreReplaced, StoreCutShort}
