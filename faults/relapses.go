package faults

import "slices"

// A relapse has durable state go back, go missing or be another's. A snapshot is taken
// when the fault begins, and put back when it ends. Count picks among the variants of a kind.

// Relapses of the WAL of the keeper on Host, which loses power for each.
const (
	WALRollback  Kind = "wal-rollback"
	WALCutShort  Kind = "wal-cut-short" // it loses a file or a file's end, or a bit flips anywhere
	WALUnmounted Kind = "wal-unmounted" // the keeper has an empty directory while the fault lasts
	WALSwapped   Kind = "wal-swapped"   // with that on Peer, for good
)

// Relapses of the catalog.
const (
	CatalogRecovered Kind = "catalog-recovered" // from a visor that lags, by 'tidemark visor recover'
	CatalogRollback  Kind = "catalog-rollback"  // and nobody says so
	CatalogEmptied   Kind = "catalog-emptied"   // the visors have an empty one while the fault lasts, and make another cluster of it
	CatalogDamaged   Kind = "catalog-damaged"   // a bit is flipped in some entries while the fault lasts
)

// Relapses of an archive that is a directory.
const (
	ArchiveUnmounted Kind = "archive-unmounted" // graphers or players start with an empty directory while the fault lasts
	ArchiveSwapped   Kind = "archive-swapped"   // or with another cluster's archive
	ArchiveRollback  Kind = "archive-rollback"
	ArchiveEmptied   Kind = "archive-emptied"   // for good
	ArchiveCutShort  Kind = "archive-cut-short" // a manifest log or the newest file loses its end
)

// These list the relapses. Draw leaves them to a caller who knows which hosts are which.
var (
	WALKinds     = []Kind{WALRollback, WALCutShort, WALUnmounted, WALSwapped}
	CatalogKinds = []Kind{CatalogRecovered, CatalogRollback, CatalogEmptied, CatalogDamaged}
	ArchiveKinds = []Kind{ArchiveUnmounted, ArchiveSwapped, ArchiveRollback, ArchiveEmptied, ArchiveCutShort}
)

// IsRelapse reports whether the kind is in one of those lists.
func (k Kind) IsRelapse() bool {
	return slices.Contains(WALKinds, k) || slices.Contains(CatalogKinds, k) || slices.Contains(ArchiveKinds, k)
}
