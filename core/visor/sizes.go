package visor

import "github.com/tidemark-log/tidemark/core/env"

// sizes bound what one read of the catalog returns.
type sizes struct {
	listPage       int // keys of any kind
	recordsPage    int // The record of a merge can have 60 KiB.
	tombstonesPage int
	// recordRadix is the base in which a record's key has its number. It is part of the catalog's format.
	recordRadix int
}

var usualSizes = sizes{listPage: 4096, recordsPage: 256, tombstonesPage: 64, recordRadix: 16}

func sizesIn(luck env.Luck) sizes {
	return sizes{
		listPage:       luck.Knob("keys in a visor's page", usualSizes.listPage, 2),
		recordsPage:    luck.Knob("manifest records in a visor's page", usualSizes.recordsPage, 1),
		tombstonesPage: luck.Knob("tombstones in a visor's page", usualSizes.tombstonesPage, 1),
		recordRadix:    luck.Knob("radix of the keys of manifest records", usualSizes.recordRadix, 2),
	}
}

// sizes returns the usual ones unless the transaction is a visor's.
func (t *txn) sizes() sizes {
	if t.author == nil || t.author.sizes == (sizes{}) {
		return usualSizes
	}
	return t.author.sizes
}
