package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/keeper/wal"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// recovery fills an empty ledger from the WAL. It keeps no event in memory.
type recovery struct {
	audit
	ledger   *ledger
	now      env.Instant
	wall     int64
	identity identity
	batches  map[uint64]*batch // by seq
	// positions, once finish has filled them in, cover every confirmed chunk.
	positions manifest.Positions
	// stamps has those of the batches that came after the mark.
	stamps *wire.Memory
}

// identity is what the checkpoints carry forward, beside positions.
type identity struct {
	keeper, cluster uint64
	lastSeq         uint64
	timeEnd         uint64
}

var errOtherKeeper = errors.New("it belongs to another keeper than the other files; move the stray ones out of the directory")

func (r *recovery) Checkpoint(data []byte) error {
	c, err := wire.Unmarshal[wire.Checkpoint](data)
	if err != nil {
		return err
	}
	id := &r.identity
	if cmp.Or(id.keeper, r.mark.Keeper, c.Keeper) != c.Keeper {
		return errOtherKeeper
	}
	id.keeper, id.cluster, id.timeEnd = c.Keeper, c.Cluster, max(id.timeEnd, c.TimeEnd)
	r.ledger.stored.Raise(c.Positions)
	r.reach(c.LastSeq)
	return nil
}

func (r *recovery) Record(at wal.Location, data []byte) error {
	switch {
	case len(data) > 0 && (data[0] == batchKind || data[0] == packKind):
		return r.batch(at, data)
	case len(data) > 0 && data[0] == confirmationKind:
		return r.confirmation(data[1:])
	default:
		return errors.New("it is of no known kind")
	}
}

func (r *recovery) batch(at wal.Location, record []byte) error {
	stored, err := parseStoredBatch(record)
	if err != nil {
		return err
	}
	r.audit.batch(stored)
	seq, s := stored.seqs[0], r.ledger.story(stored.id)
	if seq > r.mark.Wal.GetLastSeq() {
		r.stamps.Witness(stored.id.Era, stored.id.Serial)
	}
	if stored.packed {
		r.removeParts(stored.seqs)
	}
	b := r.batches[seq]
	if b == nil {
		b = &batch{seq: seq}
		r.batches[seq] = b
	} else {
		r.ledger.space.remove(b) // it was copied forward, and the old segment not yet trimmed
	}
	b.story, b.extent = s, extentOf(stored.data, at)
	if stored.packed {
		b.parts, b.lastSeq = uint32(len(stored.seqs)), stored.seqs[len(stored.seqs)-1]
	}
	r.ledger.space.add(b)
	r.identity.timeEnd = max(r.identity.timeEnd, b.span.End)
	return nil
}

// removeParts forgets the batches that a pack has taken the place of.
func (r *recovery) removeParts(seqs []uint64) {
	for _, seq := range seqs {
		if b := r.batches[seq]; b != nil {
			r.ledger.forget(b)
			delete(r.batches, seq)
		}
	}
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
	r.audit.confirmation(stored)
	for _, seq := range seqsOf(stored.SeqSteps) {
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
	l, id := r.ledger, &r.identity
	if id.keeper == 0 { // every header is lost, if it is no new keeper
		id.keeper, id.cluster = r.mark.Keeper, r.mark.Cluster
	}
	id.lastSeq, id.timeEnd = max(r.reached(), r.mark.ArchivedThrough), max(id.timeEnd, r.mark.TimeEnd)
	l.stored.Raise(r.mark.Positions)
	l.named.Raise(l.stored)
	r.positions.Raise(l.stored)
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
	until := id.timeEnd
	if id.keeper != 0 { // A WAL that was put back unnoticed knows nothing of its last events, which the archive may have.
		until = max(until, uint64(max(r.wall, 0)))
	}
	l.loseTrack(until)
}

// openWAL reads the WAL into the ledger.
func (k *Keeper) openWAL() error {
	r := &recovery{
		ledger: k.ledger, now: k.env.Now(), wall: k.env.Wall(), batches: map[uint64]*batch{}, positions: manifest.Positions{}, stamps: &wire.Memory{},
	}
	options := wal.Options{
		SegmentBytes: int64(k.settings.SegmentBytes),
		CapBytes:     int64(k.settings.WALCap),
		Seed:         [2]uint64{k.env.Random(), k.env.Random()},
	}
	var torn, suspicion string
	err := env.Do(k.env, func() (err error) {
		k.mark.file, r.mark, err = readMark(k.disk)
		if err != nil {
			return err
		}
		k.wal, torn, err = wal.Open(k.disk, options, r)
		if err == nil {
			suspicion = r.suspicion()
			r.finish()
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("opening the WAL: %w", err)
	}
	k.identity, k.space.wal, k.mark.KeeperMark = r.identity, k.wal.Extent(), r.mark
	k.link.Recall(r.mark.Memory)
	k.link.Recall(r.stamps)
	if k.identity.keeper == 0 && len(r.batches) == 0 {
		suspicion = "" // It is as good as wiped. The keeper that had it is missed, and a hole would count the same copy again.
	}
	k.mark.Damage, k.mark.Suspicion = r.damage, suspicion
	switch {
	case suspicion != "" && k.identity.keeper != 0:
		return k.saveMarkTwice() // what is written from now on may hide the signs
	case r.news != "":
		k.env.Probe("keeper reads past damage that has cost nothing")
		k.env.Log().Warn("the WAL is damaged where it has nothing that the archive lacks; have its disk checked", "damage", r.news)
	case torn != "":
		k.env.Probe("keeper finds a torn tail")
		k.env.Log().Warn("the WAL ended in a write that was cut short and never acknowledged", "at", torn)
	}
	return nil
}
