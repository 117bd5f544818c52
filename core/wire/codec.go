package wire

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// codec is what codec.pb.go gives every message: protobuf without reflection,
// which is several times as fast for small messages. The rest of this file is
// what those methods are made of.
type codec interface {
	// appendTo appends the bytes that the library's deterministic encoding has.
	appendTo(b []byte) []byte
	// decode reads what appendTo writes. It returns false for anything odd, such
	// as an unknown field or damage, which is left to the library to judge.
	decode(data []byte) bool
}

func appendVarint(b []byte, v uint64) []byte  { return binary.AppendUvarint(b, v) }
func appendSigned(b []byte, v int64) []byte   { return binary.AppendVarint(b, v) }
func appendBool(b []byte, v bool) []byte      { return append(b, byte(protowire.EncodeBool(v))) }
func appendFixed64(b []byte, v uint64) []byte { return binary.LittleEndian.AppendUint64(b, v) }
func appendBytes(b, v []byte) []byte          { return append(appendVarint(b, uint64(len(v))), v...) }

func appendText(b []byte, v string) []byte {
	if !utf8.ValidString(v) {
		panic(fmt.Sprintf("wire: encoding %q, which is not UTF-8", v))
	}
	return append(appendVarint(b, uint64(len(v))), v...)
}

// endNested writes the length of all that follows the byte at start, which was
// left for it. Few lengths need more, so that beats measuring beforehand.
func endNested(b []byte, start int) []byte {
	length := len(b) - start - 1
	if length < 0x80 {
		b[start] = byte(length)
		return b
	}
	return slices.Replace(b, start, start+1, appendVarint(make([]byte, 0, binary.MaxVarintLen64), uint64(length))...)
}

// The tags within an entry of a map<string, uint64>.
const (
	keyTag   = 1<<3 | uint64(protowire.BytesType)
	countTag = 2<<3 | uint64(protowire.VarintType)
)

func appendCounts(b []byte, number protowire.Number, counts map[string]uint64) []byte {
	if len(counts) == 0 {
		return b
	}
	keys := make([]string, 0, 8) // on the stack
	for key := range counts {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		b = protowire.AppendTag(b, number, protowire.BytesType)
		start := len(b)
		b = appendText(append(b, 0, byte(keyTag)), key)
		b = endNested(appendVarint(append(b, byte(countTag)), counts[key]), start)
	}
	return b
}

// fields walks over the fields of a message, until one is odd.
type fields struct {
	rest []byte
	odd  bool

	tag    uint64
	number uint64 // the field's, if it is a number
	value  []byte // if it is not
}

func (f *fields) expect(ok bool) { f.odd = f.odd || !ok }

func (f *fields) next() bool {
	if f.odd || len(f.rest) == 0 {
		return false
	}
	f.tag, f.rest = f.varint(f.rest)
	switch protowire.Type(f.tag & 7) {
	case protowire.VarintType:
		f.number, f.rest = f.varint(f.rest)
	case protowire.Fixed64Type:
		f.expect(len(f.rest) >= 8)
		if !f.odd {
			f.number, f.rest = binary.LittleEndian.Uint64(f.rest), f.rest[8:]
		}
	case protowire.BytesType:
		length, rest := f.varint(f.rest)
		f.expect(length <= uint64(len(rest)))
		if !f.odd {
			f.value, f.rest = rest[:length], rest[length:]
		}
	default:
		f.odd = true
	}
	return !f.odd
}

func (f *fields) varint(b []byte) (v uint64, rest []byte) {
	if len(b) > 0 && b[0] < 0x80 {
		return uint64(b[0]), b[1:]
	}
	for i, c := range b {
		v |= uint64(c&0x7f) << (7 * uint(i) & 63)
		if c < 0x80 && (i < 9 || i == 9 && c <= 1) {
			return v, b[i+1:]
		}
	}
	f.odd = true
	return 0, nil
}

// nextPacked takes the next number off a packed field.
func (f *fields) nextPacked() bool {
	if len(f.value) == 0 {
		return false
	}
	f.number, f.value = f.varint(f.value)
	return true
}

// roomFor grows s by as many numbers as are packed.
func roomFor[T any](s []T, packed []byte) []T {
	count := 0
	for _, c := range packed {
		count += int(^c >> 7)
	}
	return slices.Grow(s, count)
}

// nextFixed is nextPacked for numbers of eight bytes.
func (f *fields) nextFixed() bool {
	if len(f.value) < 8 {
		f.expect(len(f.value) == 0)
		return false
	}
	f.number, f.value = binary.LittleEndian.Uint64(f.value), f.value[8:]
	return true
}

func roomForFixed(s []uint64, packed []byte) []uint64 { return slices.Grow(s, len(packed)/8) }

func signed(v uint64) int64 { return protowire.DecodeZigZag(v) }

func (f *fields) bytes() []byte { return append([]byte(nil), f.value...) }

func (f *fields) text() string {
	f.expect(utf8.Valid(f.value))
	return string(f.value)
}

// count adds the field, an entry of a map, to counts.
func (f *fields) count(counts map[string]uint64) map[string]uint64 {
	if counts == nil {
		counts = map[string]uint64{}
	}
	entry := fields{rest: f.value}
	entry.expect(entry.next() && entry.tag == keyTag)
	key := entry.text()
	entry.expect(entry.next() && entry.tag == countTag)
	counts[key] = entry.number
	f.expect(!entry.odd && len(entry.rest) == 0)
	return counts
}
