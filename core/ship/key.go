package ship

import (
	"github.com/go-faster/city"

	"github.com/tidemark-log/tidemark/core/event"
)

// The client id and the index of a line's key make one number of 96 bits:
//
//	1 | the log's id | the file's generation | the offset at which the event ends
//
// So lines with the same time replay in the order of the log, across rotations too.
const (
	idBits, generationBits, offsetBits = 33, 22, 40

	indexBits      = 32
	highOffsetBits = offsetBits - indexBits
	// chosenBit keeps the ids apart from those that the catalog gives out.
	chosenBit = 1 << 63
)

// SourceID returns the id of a log, or of another source of events on a host.
func SourceID(host, source string) uint64 {
	return city.Hash64([]byte(host+"\x00"+source)) >> (64 - idBits)
}

// A Spot is a place in a source. Generations count its files, from 0.
type Spot struct {
	Generation uint32
	Offset     int64
}

// Key returns the key of the event that ends at a spot of a source.
func Key(time int64, id uint64, end Spot) event.Key {
	file := id<<generationBits | uint64(end.Generation)%(1<<generationBits)
	high := uint64(end.Offset) >> indexBits % (1 << highOffsetBits)
	return event.Key{Time: uint64(time), Client: chosenBit | file<<highOffsetBits | high, Index: uint32(end.Offset)}
}

// spotOf undoes Key. It reports whether the key is of the source with the id.
func spotOf(key event.Key, id uint64) (end Spot, ok bool) {
	file, high := key.Client&^chosenBit>>highOffsetBits, key.Client%(1<<highOffsetBits)
	end = Spot{uint32(file % (1 << generationBits)), int64(high<<indexBits | uint64(key.Index))}
	return end, key.Client&chosenBit != 0 && file>>generationBits == id
}
