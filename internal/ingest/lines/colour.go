package lines

import "bytes"

// withoutColours returns a line as a terminal shows it, without the control sequences
// of ECMA-48 that begin with ESC [. The result is in *buf if the line had any.
func withoutColours(line []byte, buf *[]byte) []byte {
	const escape = 0x1b
	if bytes.IndexByte(line, escape) < 0 {
		return line
	}
	*buf = (*buf)[:0]
	for len(line) > 0 {
		text, sequence, _ := bytes.Cut(line, []byte{escape, '['})
		*buf = append(*buf, text...)
		// Parameters come first, and then one final byte.
		line = bytes.TrimLeft(sequence, "0123456789:;<=>?")
		line = line[min(1, len(line)):]
	}
	return *buf
}
