package lines

// longBytes is the size above which a record needs leave to be read.
const longBytes = 1 << 20

// A Gate lets many Readers share the memory for records over 1 MiB. It waits until there
// is room for one, and returns the function that gives it back. Its error ends the input.
type Gate func() (leave func(), err error)

// Share has the Reader go through the gate, and so it must be closed.
func (r *Reader) Share(gate Gate) { r.src.gate = gate }

// Close gives back what the last record took of a Gate's memory, and ends its life.
func (r *Reader) Close() {
	if leave := r.src.leave; leave != nil {
		r.src.leave, r.src.long, r.text, r.data, r.binary, r.table.row.ends = nil, nil, nil, nil, nil, nil
		leave()
	}
}

// grow comes before more is added to a record that has the size.
func (s *source) grow(size int) (err error) {
	if size > longBytes && s.gate != nil && s.leave == nil {
		s.leave, err = s.gate()
	}
	return err
}
