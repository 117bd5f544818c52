package keeper

import (
	"bytes"
	"fmt"
	"maps"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/keeper/wal"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/wire"
)

// marker keeps the keeper's mark, which says how far its WAL has got and what it remembers of
// the catalog. That is written once a second at most, and never in the way of an append.
type marker struct {
	*wire.KeeperMark
	file    *wal.Marker
	writing *env.Mutex
	saved   []byte
	failure error
	// heard counts the heartbeats that have told of a destroy or a revocation, and noted those that the mark has.
	heard, noted uint64
	wanted       env.Cond
}

// behind reports whether the mark lacks a destroy or a revocation.
func (m *marker) behind() bool { return m.noted < m.heard }

// readMark returns an empty mark if there is none. It blocks, and belongs inside Offload.
func readMark(disk env.FS) (*wal.Marker, *wire.KeeperMark, error) {
	file, data, err := wal.ReadMark(disk)
	if err != nil {
		return nil, nil, err
	}
	mark, err := wire.Unmarshal[wire.KeeperMark](data)
	return file, mark, err
}

// saveMark brings the mark up to date, and returns once it is durable.
func (k *Keeper) saveMark() error {
	m := &k.mark
	m.writing.Lock()
	defer m.writing.Unlock()
	m.Keeper, m.Cluster, m.TimeEnd = k.identity.keeper, k.identity.cluster, k.identity.timeEnd
	m.Wal = &wire.WALMark{Starts: m.Wal.GetStarts(), LastSeq: max(m.Wal.GetLastSeq(), k.identity.lastSeq)}
	m.Positions, m.Memory = maps.Clone(k.ledger.stored), k.link.Memory()
	if m.Suspicion == "" && k.standing.judged {
		m.ArchivedThrough = k.ledger.storedThrough(k.committedThrough())
	}
	data := wire.Marshal(m.KeeperMark)
	unchanged := bytes.Equal(data, m.saved)
	m.failure = env.Do(k.env, func() error {
		// This fails if the directory is no longer the one that a restart would find.
		if err := k.disk.Revalidate("."); err != nil || unchanged {
			return err
		}
		return m.file.Write(data)
	})
	if m.failure != nil {
		m.saved, m.failure = nil, fmt.Errorf("the keeper cannot write its WAL's mark: %w", m.failure)
		return m.failure
	}
	m.saved = data
	return nil
}

// saveMarkTwice leaves a change in both of the mark's files, so that damage to one cannot undo it.
func (k *Keeper) saveMarkTwice() error {
	if err := k.saveMark(); err != nil {
		return err
	}
	k.mark.saved = nil
	return k.saveMark()
}

func (k *Keeper) runMarker() {
	for m := &k.mark; ; {
		env.Await(m.wanted, k.env.Now().Add(member.Interval), m.behind)
		heard := m.heard
		_ = k.saveMark() // the status shows a failure
		if m.noted < heard {
			m.noted = heard
			k.walWork.Broadcast()
		}
	}
}

// sync answers the method of that name. What the keeper has then heard outlives it.
func (k *Keeper) sync(*wire.Empty) (*wire.Empty, error) {
	err := k.link.Beat()
	if err == nil {
		_ = k.saveMark() // the status shows a failure
	}
	return &wire.Empty{}, err
}
