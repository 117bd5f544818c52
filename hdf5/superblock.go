package hdf5

const (
	signature       = "\x89HDF\r\n\x1a\n"
	superblockBytes = 48

	// Version 3, with addresses and lengths of 8 bytes.
	superblockFormat = "\x03\x08\x08"
)

type superblock struct {
	end  uint64 // the length of the file
	root uint64 // the address of the root group
}

func (s superblock) append(b []byte) []byte {
	start := len(b)
	b = append(b, signature+superblockFormat...)
	b = append(b, 0)                  // no writer has the file open
	b = le.AppendUint64(b, 0)         // addresses count from the first byte
	b = le.AppendUint64(b, undefined) // no extension
	b = le.AppendUint64(b, s.end)
	b = le.AppendUint64(b, s.root)
	return seal(b, start)
}

func parseSuperblock(b *[superblockBytes]byte) (superblock, error) {
	f := fields{rest: b[:]}
	if string(f.bytes(8)) != signature {
		return superblock{}, damaged("it does not start with the HDF5 signature")
	}
	version, addressBytes, lengthBytes, flags := f.uint(1), f.uint(1), f.uint(1), f.uint(1)
	base, _, end, root := f.uint(8), f.uint(8), f.uint(8), f.uint(8)
	intact := sealed(b[:])
	switch {
	case !intact && sealedInOurFormat(*b):
		return superblock{}, damaged("the superblock's version or field sizes fail its checksum")
	case version != 2 && version != 3:
		return superblock{}, unsupported("superblock version %d; write it with libver 1.10 or later", version)
	case addressBytes != 8 || lengthBytes != 8:
		return superblock{}, unsupported("addresses of %d bytes and lengths of %d, not 8", addressBytes, lengthBytes)
	case !intact:
		return superblock{}, damaged("the superblock fails its checksum")
	case base != 0:
		return superblock{}, unsupported("base address %d, not 0", base)
	case version == 3 && flags != 0:
		return superblock{}, damaged("the superblock says that its writer has not closed it")
	}
	return superblock{end: end, root: root}, nil
}

// sealedInOurFormat tells damage to the format bytes from another format, whose
// checksum would lie elsewhere or not exist.
func sealedInOurFormat(b [superblockBytes]byte) bool {
	copy(b[len(signature):], superblockFormat)
	return sealed(b[:])
}
