package keeper

import (
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/keeper/wal"
	"github.com/tidemark-log/tidemark/core/settings"
)

// merge reads pinned batches back from the WAL as sorted pages. It runs offloaded.
type merge struct {
	pager      event.Pager
	reader     *wal.Reader
	span       event.Span
	pieceBytes int    // what each batch under way may keep in memory
	scratch    []byte // for a whole batch
	spare      []byte // the buffer of a batch that has ended
}

func newMerge(disk env.FS, s settings.Keeper, batches []pinned, span event.Span, archived manifest.Positions) *merge {
	m := &merge{reader: wal.NewReader(disk, 1), span: span}
	sources, spans := make([]event.Source, 0, len(batches)), make([]event.Span, 0, len(batches))
	for _, b := range batches {
		if !b.span.Overlaps(span) || len(b.written) > 0 && archived.Covers(b.written) {
			continue
		}
		var run event.Run = &batchRun{merge: m, batch: b}
		if b.data != nil {
			run = event.InMemory(event.Block{Records: b.data.Clip(span), Story: b.story})
		}
		sources, spans = append(sources, event.Source{Span: b.span, Run: run, Client: b.client, Index: b.index}), append(spans, b.span)
	}
	m.pieceBytes = event.BufferShare(spans, int(s.MemoryCap/16))
	m.pager = event.Pager{Merger: event.NewMerger(sources), MaxBytes: int(s.PageBytes), MaxEvents: s.PageEvents}
	return m
}

func (m *merge) next() (event.Page, error) {
	defer m.reader.Close()
	return m.pager.Next()
}

// batchRun yields one batch. Its checksum covers the whole of it, but a load in
// no order has every batch under way at once. So it is read whole and checked,
// and then again in pieces, against checksums taken the first time.
type batchRun struct {
	merge  *merge
	batch  pinned
	begun  bool
	pieces []piece
	buf    []byte
}

type piece struct{ offset, size, sum uint32 }

func (r *batchRun) Next() (event.Block, error) {
	var err error
	switch {
	case !r.begun:
		err = r.begin()
	case len(r.pieces) > 0:
		err = r.readPiece()
	default:
		r.merge.spare, r.buf = r.buf, nil
	}
	if err != nil {
		return event.Block{}, err
	}
	return event.Block{Records: r.buf, Story: r.batch.story}, nil
}

func (r *batchRun) begin() (err error) {
	m := r.merge
	if m.scratch, err = r.batch.appendTo(m.scratch[:0], m.reader); err != nil {
		return err
	}
	before, rest := event.Batch(m.scratch).Records().Split(m.span.Start)
	if r.batch.span.End > m.span.End {
		rest, _ = rest.Split(m.span.End)
	}
	first, rest := rest.Take(m.pieceBytes)
	r.begun = true
	if len(first) > m.pieceBytes && len(first) > cap(m.scratch)/2 { // A large event is not worth a copy.
		r.buf, m.scratch = first, nil
	} else {
		r.buf, m.spare = append(m.spare[:0], first...), nil
	}
	offset := r.batch.offset() + uint32(event.HeaderBytes+len(before)+len(first))
	for len(rest) > 0 {
		var next event.Records
		next, rest = rest.Take(m.pieceBytes)
		r.pieces = append(r.pieces, piece{offset, uint32(len(next)), event.Checksum(next)})
		offset += uint32(len(next))
	}
	return nil
}

func (r *batchRun) readPiece() error {
	p := r.pieces[0]
	r.buf = append(r.buf[:0], make([]byte, p.size)...)
	if err := r.merge.reader.ReadAt(r.buf, r.batch.at.Segment, p.offset); err != nil {
		return err
	}
	if event.Checksum(r.buf) != p.sum {
		return wal.Damaged(r.batch.at)
	}
	r.pieces = r.pieces[1:]
	return nil
}
