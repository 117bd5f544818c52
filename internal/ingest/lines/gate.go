package lines

const (
	bufferBytes = 64 << 10
	// sharedBufferBytes is the buffer of a Reader that has a Gate, since there may be thousands. A longer record needs room.
	sharedBufferBytes = 16 << 10
	// recordCopies allows for a record as it was read and as it is decoded.
	recordCopies = 2
)

// A Gate lets many Readers share the memory for long records and for decompression.
type Gate interface {
	// Take waits until there is room. Its error ends the input.
	Take(bytes int) error
	// Give returns room that was taken.
	Give(bytes int)
}

// Share has the Reader go through the gate, and so it must be closed.
func (r *Reader) Share(gate Gate) { r.memory.gate = gate }

// Close gives back all that the Reader has of a Gate's memory, and ends the last record's life.
func (r *Reader) Close() {
	r.memory.taken += r.memory.kept
	r.memory.kept = 0
	r.release()
}

// release gives back what the last record took.
func (r *Reader) release() {
	if taken := r.memory.taken; taken > 0 {
		r.memory.taken, r.src.long, r.text, r.plain, r.data, r.binary, r.table.row.ends = 0, nil, nil, nil, nil, nil, nil
		r.memory.gate.Give(taken)
	}
}

// memory is what a Reader has of a Gate. Without a Gate, it has whatever it asks for.
type memory struct {
	gate  Gate
	taken int // The record that is being read has this much.
	kept  int // This much stays until the Reader is closed.
}

func (m *memory) bufferBytes() int {
	if m.gate != nil {
		return sharedBufferBytes
	}
	return bufferBytes
}

func (m *memory) windowBytes() int {
	if m.gate != nil {
		return sharedWindowBytes
	}
	return maxWindowBytes
}

// grow comes before more is added to a record that has the size.
func (m *memory) grow(size int) error {
	needed := recordCopies * (size + sharedBufferBytes)
	if m.gate == nil || size < sharedBufferBytes || needed <= m.taken {
		return nil
	}
	more := needed + needed/4 - m.taken // append grows a slice by a quarter.
	err := m.gate.Take(more)
	if err == nil {
		m.taken += more
	}
	return err
}

// keep takes room for as long as the Reader lives.
func (m *memory) keep(bytes int) error {
	if m.gate == nil {
		return nil
	}
	err := m.gate.Take(bytes)
	if err == nil {
		m.kept += bytes
	}
	return err
}

// keepTaken keeps the current record's room for as long as the Reader lives.
func (m *memory) keepTaken() { m.kept, m.taken = m.kept+m.taken, 0 }
