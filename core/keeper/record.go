package keeper

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/wal"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A keeper's WAL has two kinds of record, which the first byte tells apart:
//
//	1 | seq u64 | length u16 | wire.Story | batch
//	2 | wire.Confirmation
//
// They are part of the WAL's format, and its version covers them.
const (
	batchKind        = 1
	confirmationKind = 2

	batchHeadBytes = 11
)

var le = binary.LittleEndian

func batchRecord(seq uint64, id *wire.Story, data event.Batch) wal.Record {
	story := wire.Marshal(id)
	head := append(make([]byte, 0, batchHeadBytes+len(story)), batchKind)
	head = le.AppendUint16(le.AppendUint64(head, seq), uint16(len(story)))
	return wal.Record{Head: append(head, story...), Body: data}
}

func parseBatchRecord(record []byte) (seq uint64, id *wire.Story, data event.Batch, err error) {
	if len(record) < batchHeadBytes || len(record) < batchHeadBytes+int(le.Uint16(record[9:])) {
		return 0, nil, nil, errors.New("it is cut short")
	}
	split := batchHeadBytes + int(le.Uint16(record[9:]))
	if id, err = wire.Unmarshal[wire.Story](record[batchHeadBytes:split]); err == nil {
		data, err = event.Parse(record[split:])
	}
	return le.Uint64(record[1:]), id, data, err
}

// confirmationRecord leaves out the positions that the WAL has already. There is
// one for every log that the grapher has written, and most never move again.
func confirmationRecord(c *chunk, stored manifest.Positions, wall int64) wal.Record {
	confirmation := &wire.Confirmation{Positions: maps.Clone(c.positions), Wall: wall}
	maps.DeleteFunc(confirmation.Positions, func(log string, records uint64) bool { return records <= stored[log] })
	var previous uint64
	for _, b := range c.batches {
		confirmation.SeqSteps, previous = append(confirmation.SeqSteps, b.seq-previous), b.seq
	}
	return wal.Record{Head: []byte{confirmationKind}, Body: wire.Marshal(confirmation)}
}

// countRecord is a confirmation of no batch.
func countRecord(lastSeq uint64) wal.Record {
	return wal.Record{Head: []byte{confirmationKind}, Body: wire.Marshal(&wire.Confirmation{LastSeq: lastSeq})}
}

// extent is where a batch lies in the WAL, and what is known of it unread.
type extent struct {
	at               wal.Location // of the record, which ends with the batch
	size, sum, count uint32
	span             event.Span
	client           uint64 // of its first event
	index            uint32
}

func extentOf(data event.Batch, at wal.Location) extent {
	first := data.Records().First().Key()
	return extent{at, uint32(len(data)), data.Sum(), uint32(data.Len()), data.Span(), first.Client, first.Index}
}

func (e extent) offset() uint32 { return e.at.Offset + e.at.Size - e.size }

// appendTo reads the batch onto the end of buf.
func (e extent) appendTo(buf []byte, r *wal.Reader) ([]byte, error) {
	grown := slices.Grow(buf, int(e.size))[:len(buf)+int(e.size)]
	data := grown[len(buf):]
	if err := r.ReadAt(data, e.at.Segment, e.offset()); err != nil {
		return buf, err
	}
	if !event.Intact(data, e.sum) {
		return buf, wal.Damaged(e.at)
	}
	return grown, nil
}
