package hdf5

import "fmt"

// In our own files the payloads lie in the order of their rows, so a batch can be
// as many rows as have theirs in the heap's window, and none need be copied. At
// anything unusual this way stops, and the one that copies takes over.

// lendRows makes such a batch, and returns its length, which may be 0. It sets s.err if
// the row after it cannot be read.
func (s *Scanner) lendRows() int {
	table, err := s.table.view(s.file.rowAddr(s.next), s.file.rowBytes)
	if err != nil {
		s.err = fmt.Errorf("row %d: %w", s.next, err)
		return 0
	}
	size := int(s.file.rowBytes)
	s.rows = resize(s.rows, int(min(int64(len(table)/size), s.end-s.next, s.batchBytes/rowOverheadBytes)))
	s.arena.reset(0, s.batchBytes) // which in time lets go of a large payload
	lent := false
	for i := range s.rows {
		row := &s.rows[i]
		ref := decodeRow(table[i*size:(i+1)*size], row)
		if ref.length == 0 {
			continue
		}
		row.Payload = s.heap.following(ref)
		if row.Payload == nil && !lent {
			row.Payload, err = s.heap.reach(ref)
			if err != nil {
				s.failAtPayload(i, err)
			}
		}
		if row.Payload == nil {
			return i
		}
		lent = true
	}
	return len(s.rows)
}

// following returns ref's payload if it is the next object and is in the window, which it does not move.
func (h *heapReader) following(ref heapRef) []byte {
	if h.end == 0 || ref.collection != uint64(h.addr) {
		if ref.collection != uint64(h.end) || !h.holds(h.end, heapHeaderBytes) || h.enter(ref.collection) != nil {
			return nil
		}
	}
	size := heapHeaderBytes + int64(ref.length)
	if h.at+size > h.end || !h.holds(h.at, size) {
		return nil
	}
	object := h.data[h.at-h.start:][:size:size]
	if ref.index == 0 || uint32(le.Uint16(object)) != ref.index || le.Uint64(object[8:]) != uint64(ref.length) {
		return nil
	}
	h.at, h.index = h.at+objectBytes(int64(ref.length)), ref.index
	return object[heapHeaderBytes:]
}

// reach moves the window to ref's payload and returns it, or nil if it is too long for that.
func (h *heapReader) reach(ref heapRef) ([]byte, error) {
	if int64(ref.length) > h.aheadMax/4 {
		return nil, nil
	}
	off, err := h.locate(ref)
	if err != nil {
		return nil, err
	}
	b, err := h.view(off, int64(ref.length))
	if err != nil {
		return nil, err
	}
	return b[:ref.length:ref.length], nil
}
