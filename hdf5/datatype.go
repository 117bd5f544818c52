package hdf5

import "bytes"

// A datatype starts with a byte of version and class, three bytes of flags that
// depend on the class, and the size of an element.
const (
	classInteger  = 0
	classCompound = 6
	classSequence = 9

	datatypePrefixBytes = 8
	// The first version without padding. Later ones add only other classes.
	compoundVersion    = 3
	compoundVersionMax = 5
)

func datatypePrefix(version, class, flags, size byte) []byte {
	return []byte{version<<4 | class, flags, 0, 0, size, 0, 0, 0}
}

func elementBytes(datatype []byte) uint64 {
	f := fields{rest: datatype}
	f.skip(4)
	return f.uint(4)
}

// unsignedType is a little-endian integer that uses all of its bits.
func unsignedType(size byte) []byte {
	return append(datatypePrefix(1, classInteger, 0, size), 0, 0, 8*size, 0)
}

// bytesType is a variable-length sequence of u8.
func bytesType() []byte {
	return append(datatypePrefix(1, classSequence, 0, heapRefBytes), unsignedType(1)...)
}

type member struct {
	name     string
	offset   byte
	datatype []byte
}

func compoundType(size byte, members []member) []byte {
	b := datatypePrefix(compoundVersion, classCompound, byte(len(members)), size)
	for _, m := range members {
		b = append(b, m.name...)
		b = append(b, 0, m.offset) // one byte of offset, as the size is below 256
		b = append(b, m.datatype...)
	}
	return b
}

// checkCompound checks that a datatype has just these members, in this order.
func checkCompound(datatype []byte, members []member, path string) error {
	f := fields{rest: datatype}
	first, count := f.uint(1), f.uint(2)
	f.skip(datatypePrefixBytes - 3)
	switch version, class := first>>4, first&15; {
	case class != classCompound || count != uint64(len(members)):
		return unsupported("the elements of %s are not compounds of %d members", path, len(members))
	case version < compoundVersion || version > compoundVersionMax:
		return unsupported("%s has a version %d datatype", path, version)
	}
	for _, want := range members {
		name, offset := f.name(), f.uint(1)
		if string(name) != want.name || offset != uint64(want.offset) {
			return unsupported("%s has member %q at offset %d, not %q at %d", path, name, offset, want.name, want.offset)
		}
		if !sameType(f.bytes(uint64(len(want.datatype))), want.datatype) {
			return unsupported("member %q of %s has the wrong class, size, sign or byte order", name, path)
		}
	}
	return nil
}

// sameType compares integers and sequences apart from their versions, which
// vary with the release of libhdf5 while the encoding does not.
func sameType(got, want []byte) bool {
	for len(got) == len(want) && got[0]&15 == want[0]&15 {
		if want[0]&15 != classSequence {
			return bytes.Equal(got[1:], want[1:])
		}
		if !bytes.Equal(got[1:datatypePrefixBytes], want[1:datatypePrefixBytes]) {
			break
		}
		got, want = got[datatypePrefixBytes:], want[datatypePrefixBytes:]
	}
	return false
}
