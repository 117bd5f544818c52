package keeper

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wal"
	"github.com/tidemark-log/tidemark/core/wire"
)

// recovery fills an empty ledger from the WAL. It keeps no event in memory.
type recovery struct {
	ledger   *ledger
	now      env.Instant
	wall     int64
	identity identity
	batches  map[uint64]*batch // by seq
	// positions, once finish has filled them in, cover every confirmed chunk.
	positions manifest.Positions
}

// identity is what the checkpoints carry forward, beside positions.
type identity struct {
	keeper, cluster uint64
	lastSeq         uint64
	timeEnd         uint64
}

func (r *recovery) Checkpoint(data []byte) error {
	c, err := wire.Unmarshal[wire.Checkpoint](data)
	if err != nil {
		return err
	}
	id := &r.identity
	if id.keeper == 0 {
		r.ledger.forgotten.seq = c.LastSeq // the oldest segment's: those before have been trimmed
	} else if id.keeper != c.Keeper {
		return errors.New("it belongs to another keeper")
	}
	*id = identity{c.Keeper, c.Cluster, max(id.lastSeq, c.LastSeq), max(id.timeEnd, c.TimeEnd)}
	r.ledger.stored.Raise(c.Positions)
	return nil
}

func (r *recovery) Record(at wal.Location, data []byte) error {
	switch {
	case len(data) > 0 && data[0] == batchKind:
		return r.batch(at, data)
	case len(data) > 0 && data[0] == confirmationKind:
		return r.confirmation(data[1:])
	default:
		return errors.New("it is of no known kind")
	}
}

func (r *recovery) batch(at wal.Location, record []byte) error {
	seq, id, data, err := parseBatchRecord(record)
	if err != nil {
		return err
	}
	b := r.batches[seq]
	if b == nil {
		b = &batch{seq: seq, story: r.ledger.story(id)}
		r.batches[seq] = b
	} else {
		r.ledger.space.remove(b) // it was copied forward, and the old segment not yet trimmed
	}
	b.extent = extentOf(data, at)
	r.ledger.space.add(b)
	r.identity.lastSeq, r.identity.timeEnd = max(r.identity.lastSeq, seq), max(r.identity.timeEnd, b.span.End)
	return nil
}

// confirmation makes a chunk again of what is left of its batches. It stays for
// the rest of its visibility delay.
func (r *recovery) confirmation(data []byte) error {
	stored, err := wire.Unmarshal[wire.Confirmation](data)
	if err != nil {
		return err
	}
	r.ledger.stored.Raise(stored.Positions)
	age := time.Duration(max(r.wall-stored.Wall, 0))
	var c *chunk
	var seq uint64
	for _, step := range stored.SeqSteps {
		seq += step
		switch b := r.batches[seq]; {
		case b == nil || b.chunk != nil:
		case age >= r.ledger.settings.VisibilityDelay:
			r.ledger.free(b)
			delete(r.batches, seq)
		default:
			if c == nil {
				c = b.story.newChunk(r.now)
				// An odd instant is never the zero that means unconfirmed.
				c.stage, c.positions, c.confirmedAt, c.stored = sent, r.positions, r.now.Add(-age)|1, true
			}
			c.add(b)
		}
	}
	return nil
}

// finish makes chunks, ready to send, of the batches that were never confirmed.
func (r *recovery) finish() {
	l := r.ledger
	l.named.Raise(l.stored)
	r.positions.Raise(l.stored)
	l.forgotten.timeEnd = r.identity.timeEnd
	filling := map[*story]*chunk{}
	for b := range ordered.Values(r.batches) {
		if b.chunk != nil {
			continue
		}
		c := filling[b.story]
		if c == nil || c.bytes >= int64(l.settings.ChunkBytes) {
			c = b.story.newChunk(r.now)
			filling[b.story] = c
			l.send(c)
		}
		c.add(b)
	}
	for _, s := range l.stories {
		s.gone = gone{max(s.gone.seq, l.forgotten.seq), r.identity.timeEnd}
	}
}

// openWAL reads the WAL into the ledger.
func (k *Keeper) openWAL() error {
	r := &recovery{ledger: k.ledger, now: k.env.Now(), wall: k.env.Wall(), batches: map[uint64]*batch{}, positions: manifest.Positions{}}
	options := wal.Options{
		SegmentBytes: int64(k.settings.SegmentBytes),
		CapBytes:     int64(k.settings.WALCap),
		Seed:         [2]uint64{k.env.Random(), k.env.Random()},
	}
	var torn string
	err := env.Do(k.env, func() (err error) {
		if k.wal, torn, err = wal.Open(k.disk, options, r); err == nil {
			r.finish()
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("opening the WAL: %w", err)
	}
	if torn != "" {
		k.env.Probe("keeper finds a torn tail")
		k.env.Log().Warn("the WAL ended in a write that was cut short and never acknowledged", "at", torn)
	}
	k.identity, k.space.wal = r.identity, k.wal.Extent()
	return nil
}
