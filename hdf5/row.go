package hdf5

const (
	rowBytes    = 48
	oldRowBytes = 40 // from before ChronoLog 3 widened the client id
	timeOffset  = 8  // in both forms
)

var (
	rowMembers = []member{
		{"storyId", 0, unsignedType(8)},
		{"eventTime", timeOffset, unsignedType(8)},
		{"clientId", 16, unsignedType(8)},
		{"eventIndex", 24, unsignedType(4)},
		{"logRecord", 32, bytesType()},
	}
	oldRowMembers = []member{
		{"storyId", 0, unsignedType(8)},
		{"eventTime", timeOffset, unsignedType(8)},
		{"clientId", 16, unsignedType(4)},
		{"eventIndex", 20, unsignedType(4)},
		{"logRecord", 24, bytesType()},
	}
	rowType = compoundType(rowBytes, rowMembers)
)

// parseRowType returns the size of a row, which tells the two forms apart.
func parseRowType(datatype []byte) (int64, error) {
	switch size := elementBytes(datatype); size {
	case rowBytes:
		return rowBytes, checkCompound(datatype, rowMembers, rowsPath)
	case oldRowBytes:
		return oldRowBytes, checkCompound(datatype, oldRowMembers, rowsPath)
	default:
		return 0, unsupported("the rows of %s have %d bytes, not %d or %d", rowsPath, size, rowBytes, oldRowBytes)
	}
}

// heapRef is what a row holds in place of its payload. It is all zeros for an
// empty one.
type heapRef struct {
	collection    uint64
	index, length uint32
}

const heapRefBytes = 16

func encodeRow(b *[rowBytes]byte, r *Row, ref heapRef) {
	le.PutUint64(b[0:], r.StoryID)
	le.PutUint64(b[8:], r.Time)
	le.PutUint64(b[16:], r.Client)
	le.PutUint64(b[24:], uint64(r.Index)) // and four bytes of padding
	le.PutUint32(b[32:], ref.length)
	le.PutUint64(b[36:], ref.collection)
	le.PutUint32(b[44:], ref.index)
}

// decodeRow decodes a row of either form, and leaves its payload empty.
func decodeRow(b []byte, r *Row) heapRef {
	r.StoryID, r.Time, r.Payload = le.Uint64(b), le.Uint64(b[8:]), nil
	if len(b) == rowBytes {
		r.Client, r.Index = le.Uint64(b[16:]), le.Uint32(b[24:])
	} else {
		r.Client, r.Index = uint64(le.Uint32(b[16:])), le.Uint32(b[20:])
	}
	ref := (*[heapRefBytes]byte)(b[len(b)-heapRefBytes:])
	return heapRef{length: le.Uint32(ref[0:]), collection: le.Uint64(ref[4:]), index: le.Uint32(ref[12:])}
}
