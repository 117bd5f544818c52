// Package inflate undoes deflate (RFC 1951) from one buffer into another of known length.
//
// The libraries that Go has decode streams. So they take their input a byte at a time, and copy all output through a window.
// Without that, this takes a third less time, and it is most of what a search does.
package inflate

import "encoding/binary"

// Decoder is the memory for decoding. Its zero value is ready.
type Decoder struct {
	reader
	letters, distances code // The first also has lengths.
}

// Decode fills out from a deflate stream. It returns false if the stream is malformed, or would give more or less.
func (d *Decoder) Decode(out, in []byte) bool {
	d.reader = reader{in: in}
	defer func() { d.in = nil }()
	for done, last := 0, false; ; {
		if done < 0 || d.overrun() {
			return false
		}
		if last {
			return done == len(out)
		}
		last = d.take(1) == 1
		switch kind := d.take(2); {
		case kind == 0:
			done = d.copyStored(out, done)
		case kind == 1 && d.bits%(1<<fixedEndBits) == 0: // Most streams end with such an empty block, which is not worth its tables.
			d.take(fixedEndBits)
		case kind == 1 && d.useFixedCodes(), kind == 2 && d.readCodes():
			done = d.decodeBlock(out, done)
		default:
			return false
		}
	}
}

// copyStored returns how much of the output is done afterwards, or -1. So does decodeBlock.
func (d *Decoder) copyStored(out []byte, done int) int {
	d.take(d.n % 8)
	size, complement := int(d.take(16)), int(d.take(16))
	at := d.at - int(d.n/8)
	if size != complement^0xffff || size > len(d.in)-at || size > len(out)-done {
		return -1
	}
	d.reader = reader{in: d.in, at: at + size}
	return done + copy(out[done:], d.in[at:at+size])
}

func (d *Decoder) decodeBlock(out []byte, done int) int {
	for {
		done = d.hurry(out, done)
		e, length := d.symbol(&d.letters)
		switch {
		case e&isEnd != 0:
			return done
		case e&isLetter != 0 && done < len(out):
			out[done], done = byte(e.base()), done+1
			continue
		case e&isMatch == 0:
			return -1
		}
		e, distance := d.symbol(&d.distances)
		if e&isMatch == 0 || distance > done || length > len(out)-done {
			return -1
		}
		for from, end := done-distance, done+length; done < end; { // A match may overlap itself.
			done += copy(out[done:end], out[from:done])
		}
	}
}

func (d *Decoder) symbol(c *code) (e entry, value int) {
	d.fill()
	if e = c.table[d.bits%tableSize]; e == 0 {
		e = c.findLong(d.bits)
	}
	value = e.value(d.bits)
	d.bits, d.n = d.bits>>e.bits(), d.n-e.bits()
	return e, value
}

// hurry decodes the usual symbols, and stops before any other and near the end. It calls nothing, so all can stay in registers.
func (d *Decoder) hurry(out []byte, done int) int {
	const stepBytes, matchBytesMax = 16, 258
	in, at, bits, n := d.in, d.at, d.bits, d.n
	for at+8 <= len(in) && done+matchBytesMax+stepBytes <= len(out) {
		// A length and a distance take at most 48 bits together.
		bits, at, n = bits|binary.LittleEndian.Uint64(in[at:at+8])<<(n&63), at+int(63-n)>>3, n|56
		e := d.letters.table[bits%tableSize]
		if e&isLetter != 0 {
			for e&isLetter != 0 && n >= 2*tableBits {
				out[done], done, bits, n = byte(e.base()), done+1, bits>>e.bits(), n-e.bits()
				e = d.letters.table[bits%tableSize]
			}
			continue
		}
		rest := bits >> e.bits()
		far := d.distances.table[rest%tableSize]
		from, end := done-far.value(rest), done+e.value(bits)
		if e&far&isMatch == 0 || from < 0 || done-from < stepBytes {
			break
		}
		bits, n = rest>>far.bits(), n-e.bits()-far.bits()
		for ; done < end; from, done = from+stepBytes, done+stepBytes {
			*(*[stepBytes]byte)(out[done : done+stepBytes]) = [stepBytes]byte(out[from : from+stepBytes])
		}
		done = end
	}
	d.at, d.bits, d.n = at, bits, n
	return done
}

// reader gives the bits of its input, lowest first, and zeros beyond the end.
type reader struct {
	in   []byte
	at   int // The bytes that have gone into bits.
	bits uint64
	n    uint
}

func (r *reader) fill() {
	r.bits, r.at, r.n = r.bits|load(r.in, r.at)<<r.n, r.at+int(63-r.n)>>3, r.n|56
}

func (r *reader) take(n uint) uint {
	r.fill()
	value := uint(r.bits) & (1<<n - 1)
	r.bits, r.n = r.bits>>n, r.n-n
	return value
}

func (r *reader) overrun() bool { return r.at-int(r.n/8) > len(r.in) }

func load(b []byte, at int) (word uint64) {
	if at+8 <= len(b) {
		return binary.LittleEndian.Uint64(b[at : at+8])
	}
	for i := len(b) - 1; i >= at; i-- {
		word = word<<8 | uint64(b[i])
	}
	return word
}
