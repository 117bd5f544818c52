package wal

import (
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"testing"
)

// resealed puts a segment's checksums right, so that changes get past them.
func resealed(data []byte, number uint64) []byte {
	data = slices.Clone(data)
	if len(data) < headerBytes || headerBytes+int64(le.Uint32(data[40:])) > int64(len(data)) {
		return data
	}
	at := headerBytes + int(le.Uint32(data[40:]))
	le.PutUint32(data[12:], crc32.Checksum(data[16:at], castagnoli))
	for rest := data[at:]; len(rest) >= groupHeaderBytes; {
		size := int64(le.Uint32(rest[20:]))
		if size < groupHeaderBytes || size > int64(len(rest)) {
			break
		}
		le.PutUint32(rest[16:], header{number: number}.groupChecksum(rest[:size]))
		rest = rest[size:]
	}
	return data
}

// FuzzOpen wants any two segments either refused and untouched, or made into a log that works.
func FuzzOpen(f *testing.F) {
	r, ends := threeSegments(f)
	all := filesOf(r.disk)
	first, second := []byte(all[segmentName(1)][:ends[0]+endMarkBytes]), []byte(all[segmentName(2)][:ends[1]+endMarkBytes])
	f.Add(first, second, true)
	f.Add(first, second[:len(second)-20], false)
	f.Add([]byte{}, []byte(magic), false)
	f.Fuzz(func(t *testing.T, first, second []byte, reseal bool) {
		if reseal {
			first, second = resealed(first, 1), resealed(second, 2)
		}
		all := files{segmentName(1): string(first), segmentName(2): string(second)}
		r := newRig(t, 1)
		r.disk = all.disk()
		var s shown
		if _, _, err := Open(r.disk.FS(), r.options, &s); err != nil {
			if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) || !maps.Equal(filesOf(r.disk), all) {
				t.Fatalf("got %v, or the files have changed", err)
			}
			return
		}
		r.promised, r.damaged = s.entries, true
		r.open().add(10)
		r.disk.PowerCut()
		r.open()
	})
}
