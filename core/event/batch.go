package event

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
)

// Batch is one or more records in order, behind a header:
//
//	checksum u32 | version u32 | size u32 | count u32 | first time u64 | last time u64
//
// The checksum is the CRC-32C of all that follows it, and size includes the
// header. A Batch comes from a Builder or from Parse, and never changes.
type Batch []byte

// HeaderBytes is the length of a batch's header.
const HeaderBytes = 32

const batchVersion = 1

// ErrBadBatch is wrapped by every error of Parse.
var ErrBadBatch = errors.New("damaged batch")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the CRC-32C of data.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Sum returns the batch's checksum, which also serves to recognize it.
func (b Batch) Sum() uint32 { return le.Uint32(b) }

// SumOfSums returns a checksum of a row of batches, from their own.
func SumOfSums(sums []uint32) uint32 {
	data := make([]byte, 0, 4*len(sums))
	for _, sum := range sums {
		data = le.AppendUint32(data, sum)
	}
	return Checksum(data)
}

// Len returns the number of events.
func (b Batch) Len() int { return int(le.Uint32(b[12:])) }

// Span returns the shortest span that holds every event.
func (b Batch) Span() Span { return Span{le.Uint64(b[16:]), le.Uint64(b[24:]) + 1} }

// Records returns the events.
func (b Batch) Records() Records { return Records(b[HeaderBytes:]) }

// Clip returns the events that are in the span.
func (b Batch) Clip(s Span) Records {
	if s.Covers(b.Span()) {
		return b.Records()
	}
	_, rest := b.Records().Split(s.Start)
	within, _ := rest.Split(s.End)
	return within
}

// Intact reports whether data is still the batch that had the given checksum.
func Intact(data []byte, sum uint32) bool {
	return len(data) >= HeaderBytes && Batch(data).Sum() == sum && Checksum(data[4:]) == sum
}

// Parse checks that data is exactly one well-formed batch.
func Parse(data []byte) (Batch, error) {
	batch, rest, err := ParseFirst(data)
	if len(rest) > 0 {
		return nil, fmt.Errorf("%w: %d bytes follow it", ErrBadBatch, len(rest))
	}
	return batch, err
}

// ParseFirst checks the batch with which data begins, and returns what follows.
func ParseFirst(data []byte) (batch Batch, rest []byte, err error) {
	if len(data) < HeaderBytes {
		return nil, nil, fmt.Errorf("%w: its header is cut short", ErrBadBatch)
	}
	size := int64(le.Uint32(data[8:]))
	if size < HeaderBytes+RecordOverhead || size > int64(len(data)) {
		return nil, nil, fmt.Errorf("%w: it claims %d bytes of %d", ErrBadBatch, size, len(data))
	}
	batch = Batch(data[:size:size])
	if Checksum(batch[4:]) != batch.Sum() {
		return nil, nil, fmt.Errorf("%w: its checksum is wrong", ErrBadBatch)
	}
	if version := le.Uint32(batch[4:]); version != batchVersion {
		return nil, nil, fmt.Errorf("%w: it has version %d, not %d", ErrBadBatch, version, batchVersion)
	}
	if err := batch.checkRecords(); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrBadBatch, err)
	}
	return batch, data[size:], nil
}

func (b Batch) checkRecords() error {
	var last Record
	count := 0
	for rest := b.Records(); len(rest) > 0; rest = rest[len(last):] {
		if len(rest) < RecordOverhead {
			return errors.New("an event is cut short")
		}
		if size := int64(le.Uint32(rest[20:])); size > int64(min(len(rest)-RecordOverhead, MaxPayloadBytes)) {
			return fmt.Errorf("an event claims %d bytes", size)
		}
		r := rest.First()
		if last != nil && last.Time() >= r.Time() && Compare(last, r) > 0 {
			return errors.New("its events are out of order")
		}
		last = r
		count++
	}
	if last.Time() > math.MaxInt64 {
		return errors.New("an event's time is out of range")
	}
	if count != b.Len() || b.Span() != (Span{b.Records().First().Time(), last.Time() + 1}) {
		return errors.New("its header does not describe its events")
	}
	return nil
}

// Builder gathers events, in any order, into batches. The zero value is ready.
type Builder struct {
	buf      Records // after the first event, begins with room for the header
	count    int
	last     int // where the newest record starts
	lastTime uint64
	unsorted bool
	previous int // the size of the batch before, as a guess at this one's
}

// Len returns the number of events gathered.
func (b *Builder) Len() int { return b.count }

// Size returns the length that the batch has so far.
func (b *Builder) Size() int { return len(b.buf) }

// Expect lowers the guess at the next batch's size, for which room is made at once.
func (b *Builder) Expect(most int) { b.previous = min(b.previous, most) }

// Reserve sets that guess to the size of the records that will be added.
func (b *Builder) Reserve(bytes int) { b.previous = HeaderBytes + bytes }

// Add copies an event in.
func (b *Builder) Add(key Key, payload []byte) {
	at := b.begin(RecordOverhead + len(payload))
	b.buf = b.buf.Append(key, payload)
	if b.count > 1 && !b.unsorted && key.Time <= b.lastTime {
		b.unsorted = Compare(Record(b.buf[b.last:at]), Record(b.buf[at:])) > 0
	}
	b.last, b.lastTime = at, key.Time
}

// AddSorted copies in a record that sorts at or after all before it.
func (b *Builder) AddSorted(r Record) { b.AddStretch(&Stretch{Records: Records(r), Count: 1}) }

// begin makes room for one more record and returns its offset.
func (b *Builder) begin(size int) int {
	if b.count == 0 {
		b.buf = make(Records, HeaderBytes, max(HeaderBytes+size, b.previous+b.previous/16))
	} else if cap(b.buf)-len(b.buf) < size {
		b.buf = slices.Grow(b.buf, max(size, len(b.buf))) // append would grow by a quarter only
	}
	b.count++
	return len(b.buf)
}

// Finish returns the events as a batch, or nil if there are none, and empties
// the builder.
func (b *Builder) Finish() Batch {
	if b.count == 0 {
		return nil
	}
	if b.unsorted {
		b.sort()
	}
	batch := Batch(b.buf)
	le.PutUint32(batch[4:], batchVersion)
	le.PutUint32(batch[8:], uint32(len(batch)))
	le.PutUint32(batch[12:], uint32(b.count))
	le.PutUint64(batch[16:], batch.Records().First().Time())
	le.PutUint64(batch[24:], Record(batch[b.last:]).Time())
	le.PutUint32(batch, Checksum(batch[4:]))
	*b = Builder{previous: min(len(batch), 1<<20)}
	return batch
}

func (b *Builder) sort() {
	records := slices.AppendSeq(make([]Record, 0, b.count), b.buf[HeaderBytes:].All())
	slices.SortFunc(records, Compare)
	*b = Builder{buf: make(Records, HeaderBytes, len(b.buf)), count: b.count}
	for _, r := range records {
		b.last = len(b.buf)
		b.buf = append(b.buf, r...)
	}
}
