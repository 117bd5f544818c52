package resume

import (
	"bytes"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// An instalment's time is a whole number of ticks, of about a millisecond, plus a size and a check.
const (
	sizeBits, checkBits = 10, 10
	tick                = 1 << (sizeBits + checkBits)

	// A size up to sizeUnit is a count of lines, and a larger size counts whole units.
	sizeUnit = 1 << (sizeBits - 1)
	maxLines = (sizeUnit - 1) * sizeUnit
	// openSize stands for one record that its writer may not have finished.
	openSize = 0

	// A seal has so many more bits of the digest, below the length up to which it covers the last record.
	sealBits = 38
)

// A line is a record with the digest of all the records before it.
type line struct {
	lines.Record
	before uint64
}

// digest returns that of the file up to the first length bytes of the line.
func (l line) digest(length int) uint64 {
	var text [24]byte
	binary.LittleEndian.PutUint64(text[0:], l.before)
	binary.LittleEndian.PutUint64(text[8:], uint64(l.Line))
	binary.LittleEndian.PutUint64(text[16:], xxhash.Sum64(l.Data[:length]))
	return xxhash.Sum64(text[:])
}

func (l line) check(length int) int64 { return int64(l.digest(length) >> (64 - checkBits)) }

func (l line) seal(length int) int64 {
	return int64(length)<<sealBits | int64(l.digest(length)%(1<<sealBits))
}

// certain returns how much of the line a longer file will have too. A
// half-written line that was joined to a record may yet begin the next one.
func (l line) certain() int {
	if end := bytes.LastIndexByte(l.Data, '\n'); l.Unended && end >= 0 {
		return len(bytes.TrimRight(l.Data[:end], "\r\n"))
	}
	return len(l.Data)
}

// A digester turns a file's records into lines.
type digester struct{ sum uint64 }

func (d *digester) next(rec lines.Record) line {
	l := line{rec, d.sum}
	d.sum = l.digest(len(l.Data))
	return l
}

// An instalment is some consecutive records of a file, as the catalog has them.
type instalment struct {
	name string
	time int64
	// No event has the seal, so a catalog that was lost does not find it again.
	seal   int64
	sealed bool
	// key is what the records without a time are sent under.
	key Key
}

// newInstalment returns an instalment for as many of the first lines as its size can stand for.
func newInstalment(name string, ticks int64, queue []line) instalment {
	count := 0
	for count < min(len(queue), maxLines) && !queue[count].Open {
		count++
	}
	size := count
	switch {
	case count == 0:
		size, count = openSize, 1
	case count > sizeUnit:
		size, count = sizeUnit+count/sizeUnit, count/sizeUnit*sizeUnit
	}
	last := queue[count-1]
	return instalment{name: name, time: ticks*tick | int64(size)<<checkBits | last.check(len(last.Data)), seal: last.seal(last.certain())}
}

func (in instalment) size() int { return int(in.time % tick >> checkBits) }

func (in instalment) check() int64 { return in.time % (1 << checkBits) }

func (in instalment) sealedLength() int { return int(in.seal >> sealBits) }

// count returns how many records the instalment has.
func (in instalment) count() int {
	if size := in.size(); size > sizeUnit {
		return (size - sizeUnit) * sizeUnit
	}
	return max(in.size(), 1)
}

// A match says how a file compares with an instalment.
type match int

const (
	differs match = iota
	same
	// outgrown means that the instalment is the first part of a record that is longer now.
	// The whole record is then the first of the next instalment.
	outgrown
)

// match takes the line with which the instalment would end.
func (in instalment) match(last line) match {
	open, length := in.size() == openSize, in.sealedLength()
	if in.sealed && (length > len(last.Data) || in.seal != last.seal(length)) {
		return differs
	}
	longer := in.sealed && length < len(last.Data) && !bytes.ContainsAny(last.Data[length:][:1], "\r\n")
	switch {
	case !longer && last.check(len(last.Data)) == in.check():
		return same
	case open && (in.sealed || in.checksStartOf(last)):
		return outgrown
	default:
		return differs
	}
}

// checksStartOf stands in for a lost seal, and reports whether some beginning of the line has the instalment's check.
func (in instalment) checksStartOf(l line) bool {
	for length := 1; length < len(l.Data); length++ {
		if l.check(length) == in.check() {
			return true
		}
	}
	return false
}
