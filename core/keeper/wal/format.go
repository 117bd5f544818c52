package wal

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

// A segment file is a header, then groups, then an end mark, then whatever an
// earlier life of the file left there. All numbers are little-endian.
//
//	header    magic[8] | version u32 | checksum u32 | number u64 | salt u64 |
//	          end of the segment before u64 | length u32 | checkpoint
//	group     salt u64 | offset u64 | checksum u32 | length u32 | head u64 | records
//	record    length u32 | bytes
//	end mark  the salt's complement u64
//
// A checksum is the CRC-32C of the rest of its header or group; a group's is
// seeded with the segment's number. The salt is random, so that neither an
// earlier life nor a payload can pass for a group. A group is written only
// when all before its offset is synced, which tells damage from a torn tail.
const (
	magic   = "TIDEWAL\n"
	version = 2 // Version 1 is laid out alike, and its users knew fewer kinds of record.

	headerBytes      = 44
	groupHeaderBytes = 32
	recordOverhead   = 4
	endMarkBytes     = 8

	segmentSuffix = ".wal"
	spareSuffix   = ".spare"
)

// Errors of Open. Both leave the files as they were.
var (
	ErrDamaged = errors.New("the WAL is damaged")
	ErrNewer   = errors.New("the WAL was written by a newer release")
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func segmentName(number uint64) string { return fileName(number, segmentSuffix) }
func spareName(number uint64) string   { return fileName(number, spareSuffix) }

func fileName(number uint64, suffix string) string {
	var digits [16]byte
	hex.Encode(digits[:], binary.BigEndian.AppendUint64(make([]byte, 0, 8), number))
	return string(digits[:]) + suffix
}

func segmentNumber(name string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 16, 64)
	return number, err == nil && name == segmentName(number)
}

type header struct {
	number, salt uint64
	previousEnd  int64
	checkpoint   []byte
}

func (h header) size() int64 { return int64(headerBytes + len(h.checkpoint)) }

func (h header) encode() []byte {
	buf := le.AppendUint32([]byte(magic), version)
	buf = le.AppendUint32(buf, 0)
	buf = le.AppendUint64(buf, h.number)
	buf = le.AppendUint64(buf, h.salt)
	buf = le.AppendUint64(buf, uint64(h.previousEnd))
	buf = le.AppendUint32(buf, uint32(len(h.checkpoint)))
	buf = append(buf, h.checkpoint...)
	le.PutUint32(buf[12:], crc32.Checksum(buf[16:], castagnoli))
	return buf
}

func parseHeader(data []byte, number uint64) (header, error) {
	if len(data) < headerBytes || string(data[:8]) != magic {
		return header{}, fmt.Errorf("%w: %s does not begin as a segment does", ErrDamaged, segmentName(number))
	}
	if v := le.Uint32(data[8:]); v > version {
		return header{}, fmt.Errorf("%w: %s has version %d, and this one reads %d", ErrNewer, segmentName(number), v, version)
	}
	size := headerBytes + int64(le.Uint32(data[40:]))
	if size > int64(len(data)) || crc32.Checksum(data[16:size], castagnoli) != le.Uint32(data[12:]) ||
		le.Uint32(data[8:]) == 0 || le.Uint64(data[16:]) != number {
		return header{}, fmt.Errorf("%w: the header of %s is wrong", ErrDamaged, segmentName(number))
	}
	return header{number, le.Uint64(data[24:]), int64(le.Uint64(data[32:])), bytes.Clone(data[headerBytes:size])}, nil
}

func (h header) appendEndMark(buf []byte) []byte { return le.AppendUint64(buf, ^h.salt) }

func (h header) groupChecksum(group []byte) uint32 {
	return crc32.Update(uint32(h.number), castagnoli, group[20:])
}

func groupSize(records []Record) int64 {
	size := int64(groupHeaderBytes)
	for _, r := range records {
		size += int64(recordOverhead + len(r.Head) + len(r.Body))
	}
	return size
}

// encodeGroup returns the sections of a group for the given offset, with the end mark behind it.
// It copies all of them into buf, as one section, unless the records' bodies are to stay apart.
func (h header) encodeGroup(buf []byte, offset int64, head uint64, records []Record, apart bool) (_ []byte, sections [][]byte, _ []Location) {
	size := groupSize(records)
	room := size + endMarkBytes
	for i := 0; apart && i < len(records); i++ {
		room -= int64(len(records[i].Body))
	}
	buf = le.AppendUint64(slices.Grow(buf[:0], int(room)), h.salt) // so that sections of it do not move
	buf = le.AppendUint64(buf, uint64(offset))
	buf = le.AppendUint32(le.AppendUint32(buf, 0), uint32(size))
	buf = le.AppendUint64(buf, head)
	locations, at, listed := make([]Location, len(records)), uint32(offset)+groupHeaderBytes, 0
	for i, r := range records {
		locations[i] = Location{h.number, at + recordOverhead, uint32(len(r.Head) + len(r.Body))}
		at += recordOverhead + locations[i].Size
		buf = append(le.AppendUint32(buf, locations[i].Size), r.Head...)
		if apart {
			sections, listed = append(sections, buf[listed:], r.Body), len(buf)
		} else {
			buf = append(buf, r.Body...)
		}
	}
	sections = append(sections, buf[listed:])
	sum := h.groupChecksum(sections[0])
	for _, section := range sections[1:] {
		sum = crc32.Update(sum, castagnoli, section)
	}
	le.PutUint32(buf[16:], sum)
	buf = h.appendEndMark(buf)
	sections[len(sections)-1] = buf[listed:]
	return buf, sections, locations
}

// beginsGroup reports whether a group was begun at this offset of the segment.
func (h header) beginsGroup(data []byte, offset int64) bool {
	rest := data[offset:]
	return len(rest) >= 16 && le.Uint64(rest) == h.salt && le.Uint64(rest[8:]) == uint64(offset)
}

// groupAt returns the whole group at this offset of the segment, or nil.
func (h header) groupAt(data []byte, offset int64) []byte {
	rest := data[offset:]
	if len(rest) < groupHeaderBytes || !h.beginsGroup(data, offset) {
		return nil
	}
	size := int64(le.Uint32(rest[20:]))
	if size < groupHeaderBytes || size > int64(len(rest)) || h.groupChecksum(rest[:size]) != le.Uint32(rest[16:]) {
		return nil
	}
	return rest[:size]
}

// nextBegun returns the offset of the first group that was begun beyond the given one, or -1.
func (h header) nextBegun(data []byte, offset int64) int64 {
	salt := le.AppendUint64(nil, h.salt)
	for offset < int64(len(data)) {
		i := bytes.Index(data[offset+1:], salt)
		if i < 0 {
			break
		}
		offset += 1 + int64(i)
		if h.beginsGroup(data, offset) {
			return offset
		}
	}
	return -1
}

// guessHeader does without a damaged header. It returns the salt of the first thing that has its
// own offset and a group's checksum, and where that is, or -1. No payload comes before that group.
func guessHeader(data []byte, number uint64) (header, int64) {
	for at := int64(headerBytes); at+groupHeaderBytes <= int64(len(data)); at++ {
		h := header{number: number, salt: le.Uint64(data[at:])}
		if h.groupAt(data, at) != nil {
			return h, at
		}
	}
	return header{number: number}, -1
}
