package hdf5

// Payloads are objects in global heap collections. A collection is a header and
// then objects back to back, each with a header and padded to 8 bytes. It has no
// directory, so an object is found by walking. Object 0 is the free space, and
// comes last.

const (
	collectionPrefix = "GCOL\x01\x00\x00\x00" // signature, version and padding
	heapHeaderBytes  = 16                     // of a collection and of an object alike
	objectsMax       = 1<<16 - 1              // indexes have 16 bits

	collectionBytesMin = 4 << 10  // libhdf5 2 refuses less
	collectionBytesMax = 64 << 10 // unless it is for a single object
)

func objectBytes(length int64) int64 { return heapHeaderBytes + roundUp(length, 8) }

// collectionBytes returns the size of a collection of which so much is used.
// Padding must have room for a header that makes it the free-space object: on
// bare zeros, libhdf5 loops for ever.
func collectionBytes(used int64) int64 {
	if used == 0 || used >= collectionBytesMin {
		return used
	}
	return max(collectionBytesMin, used+heapHeaderBytes)
}

func appendCollectionHeader(b []byte, size int64) []byte {
	return le.AppendUint64(append(b, collectionPrefix...), uint64(size))
}

func encodeHeapHeader(b []byte, index, length int64) {
	le.PutUint64(b, uint64(index)) // and zeros for the reference count and padding
	le.PutUint64(b[8:], uint64(length))
}

// encodeHeapObject fills b, which has objectBytes for the payload.
func encodeHeapObject(b []byte, index int64, payload []byte) {
	encodeHeapHeader(b, index, int64(len(payload)))
	le.PutUint64(b[len(b)-8:], 0) // the padding is what the payload leaves of this
	copy(b[heapHeaderBytes:], payload)
}

// encodeFreeSpace fills b with object 0, whose length alone counts its header.
func encodeFreeSpace(b []byte) {
	encodeHeapHeader(b, 0, int64(len(b)))
	clear(b[heapHeaderBytes:])
}

// packer assigns payloads to collections. Each pass of Write runs one over the
// same lengths, and so they agree without remembering anything.
type packer struct {
	addr    int64 // of the current collection
	used    int64
	objects int64 // in it, and so the index of the last
}

// place adds an object of that size. It is kept small enough to be inlined.
func (p *packer) place(size int64) {
	if p.objects == 0 || p.used+size > collectionBytesMax {
		*p = packer{addr: p.end(), used: heapHeaderBytes}
	}
	p.used += size
	p.objects++
}

func (p *packer) end() int64 { return p.addr + collectionBytes(p.used) }

// heapReader finds objects. It stays where it found the last, so that asking in
// order walks each collection once.
type heapReader struct {
	window
	addr, end int64  // of the current collection; end is 0 before the first
	at        int64  // the object to look at first
	index     uint32 // the one found last
}

// locate returns where a payload starts, having checked that all of it lies in
// its collection and so in the file.
func (h *heapReader) locate(ref heapRef) (int64, error) {
	if h.end == 0 || ref.collection != uint64(h.addr) {
		if err := h.enter(ref.collection); err != nil {
			return 0, err
		}
	}
	first := h.addr + heapHeaderBytes
	if ref.index <= h.index {
		h.at = first
	}
	resumed := h.at != first
	off, err := h.walk(ref)
	if off == 0 && err == nil && resumed {
		h.at = first // objects usually lie in the order of their indexes, but need not
		off, err = h.walk(ref)
	}
	if off == 0 && err == nil {
		err = damaged("the heap collection at %d has no object %d", h.addr, ref.index)
	}
	h.index = ref.index
	return off, err
}

func (h *heapReader) enter(addr uint64) error {
	end := uint64(h.file.blocks.end)
	if addr > end {
		return damaged("the heap collection at %d lies outside the file", addr)
	}
	b, err := h.view(int64(addr), heapHeaderBytes)
	if err != nil {
		return err
	}
	const significant = len("GCOL") + 1
	if string(b[:significant]) != collectionPrefix[:significant] {
		return damaged("there is no heap collection at %d", addr)
	}
	size := le.Uint64(b[8:])
	if size < heapHeaderBytes || size > end-addr {
		return damaged("the heap collection at %d claims %d bytes", addr, size)
	}
	h.addr, h.end, h.at, h.index = int64(addr), int64(addr+size), int64(addr)+heapHeaderBytes, 0
	return nil
}

// walk goes on to ref's object, and returns 0 if the collection ends first.
func (h *heapReader) walk(ref heapRef) (int64, error) {
	for steps := 0; steps < objectsMax && h.at+heapHeaderBytes <= h.end; steps++ {
		b, err := h.view(h.at, heapHeaderBytes)
		if err != nil {
			return 0, err
		}
		index, length, off := uint32(le.Uint16(b)), le.Uint64(b[8:]), h.at+heapHeaderBytes
		if index == 0 {
			break
		}
		if length > uint64(h.end-off) {
			return 0, damaged("object %d overruns the heap collection at %d", index, h.addr)
		}
		h.at += objectBytes(int64(length))
		if index != ref.index {
			continue
		}
		if length != uint64(ref.length) {
			return 0, damaged("object %d of the heap collection at %d has %d bytes, not %d", index, h.addr, length, ref.length)
		}
		return off, nil
	}
	return 0, nil
}
