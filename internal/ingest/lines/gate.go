package lines

const (
	// sharedBufferBytes is the buffer of a Reader that has a Gate, since there may be thousands. A longer record needs room.
	sharedBufferBytes = 16 << 10
	// recordCopies allows for a record as it was read and as it is decoded.
	recordCopies = 2
)

// A Gate lets many Readers share the memory for long records.
type Gate interface {
	// Take waits until there is room. Its error ends the input.
	Take(bytes int) error
	// Give returns room that was taken.
	Give(bytes int)
}

// Share has the Reader go through the gate, and so it must be closed.
func (r *Reader) Share(gate Gate) { r.src.gate = gate }

// Close gives back what the last record took of a Gate's memory, and ends its life.
func (r *Reader) Close() {
	if taken := r.src.taken; taken > 0 {
		r.src.taken, r.src.long, r.text, r.data, r.binary, r.table.row.ends = 0, nil, nil, nil, nil, nil
		r.src.gate.Give(taken)
	}
}

func (s *source) bufferBytes() int {
	if s.gate != nil {
		return sharedBufferBytes
	}
	return bufferBytes
}

// grow comes before more is added to a record that has the size.
func (s *source) grow(size int) error {
	needed := recordCopies * (size + sharedBufferBytes)
	if s.gate == nil || size < sharedBufferBytes || needed <= s.taken {
		return nil
	}
	more := needed + needed/4 - s.taken // append grows a slice by a quarter.
	err := s.gate.Take(more)
	if err == nil {
		s.taken += more
	}
	return err
}
