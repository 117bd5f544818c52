package hdf5

const aheadBytesMin = 16 << 10

// window is a buffered view of a file. Rows and payloads are read through
// nothing else, and it shows no byte before its block is checked.
type window struct {
	file     *File
	limit    int64 // nothing from here on will be asked for
	aheadMax int64

	start   int64
	data    []byte // the checked bytes from start on
	ahead   int64
	buf     []byte
	checker checker
}

// view returns at least n bytes at off, and any that it has beyond them. They
// are valid until the next call.
func (w *window) view(off, n int64) ([]byte, error) {
	if !w.holds(off, n) {
		if err := w.move(off, n); err != nil {
			return nil, err
		}
	}
	return w.data[off-w.start:], nil
}

func (w *window) holds(off, n int64) bool {
	return off >= w.start && off+n <= w.start+int64(len(w.data))
}

func (w *window) move(off, n int64) error {
	blocks := w.file.blocks
	if off+n > blocks.end {
		return damaged("%d bytes at %d lie outside the data", n, off)
	}
	// Reads grow while they follow each other, so that a long scan makes few
	// and a narrow one does not fill a large buffer.
	if off < w.start || off > w.start+int64(len(w.data))+w.ahead {
		w.ahead = 0
	}
	w.ahead = min(max(4*w.ahead, aheadBytesMin), w.aheadMax)
	start := off &^ (blocks.blockBytes - 1)
	end := max(off+n, min(start+w.ahead, w.limit))
	end = min(roundUp(end, blocks.blockBytes), blocks.end)

	w.start, w.data = start, nil
	data, err := w.file.src.bytes(start, end-start, &w.buf)
	if err != nil {
		return err
	}
	good, err := w.checker.check(w.file, data, start)
	if start+good < off+n {
		return err
	}
	w.data = data[:good] // damage further on is reported if it is reached
	return nil
}

// read fills p from off on.
func (w *window) read(p []byte, off int64) error {
	blockBytes := w.file.blocks.blockBytes
	for len(p) > 0 {
		n := int64(len(p)) &^ (blockBytes - 1)
		if n > w.aheadMax && off&(blockBytes-1) == 0 {
			if err := w.readPast(p[:n], off); err != nil {
				return err
			}
		} else {
			b, err := w.view(off, 1)
			if err != nil {
				return err
			}
			n = int64(copy(p, b))
		}
		p, off = p[n:], off+n
	}
	return nil
}

// readPast reads whole blocks straight into p, since a large payload would take
// thousands of reads through a small buffer.
func (w *window) readPast(p []byte, off int64) error {
	if err := w.file.src.readFull(p, off); err != nil {
		return err
	}
	_, err := w.checker.check(w.file, p, off)
	return err
}
