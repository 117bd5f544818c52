package event

// The client id of a load's event has one of two bits, which the catalog's ids never have. Below
// that come a hash of the load's name, and the number of the part.
const (
	// MaxLoadParts bounds the parts of a load.
	MaxLoadParts = 1 << partBits

	partBits   = 20
	timedBit   = 1 << 63
	untimedBit = 1 << 62
	// droppedBits is how much of a hash does not fit between untimedBit and the part.
	droppedBits = 2 + partBits
)

// LoadClient returns the client id of the first part of a load, for its lines that have a time.
func LoadClient(hash uint64) uint64 { return timedBit | hash<<partBits }

// UntimedClient is LoadClient for the lines that get the time of the load's first run.
func UntimedClient(hash uint64) uint64 { return untimedBit | hash>>droppedBits<<partBits }

// UntimedHash returns the upper part of the hash that UntimedClient was given.
func UntimedHash(client uint64) uint64 { return client >> partBits << droppedBits }

// Untimed reports whether the key's time is that of a load's first run.
func (k Key) Untimed() bool { return k.Client&(timedBit|untimedBit) == untimedBit }

// OfLoad reports whether the key is that of a load's line.
func (k Key) OfLoad() bool { return k.Client&(timedBit|untimedBit) != 0 }
