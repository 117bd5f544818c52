package keeper

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/tidemark-log/tidemark/core/wire"
)

// audit works out, as a WAL is read, whether it has lost a batch that the archive may lack.
// Batches are numbered without gaps, so damage to one shows as a seq that nothing accounts for.
type audit struct {
	mark      *wire.KeeperMark // empty if there is none
	lastSeq   uint64
	accounted map[uint64]uint64 // a bit for the seq of each batch that has been read or confirmed, 64 to a key
	damage    []string
	news      string // the first damage that the mark does not have
	openEnded bool   // nothing after such damage has said how many batches came before it
}

// reach notes that the WAL had just so many batches at the point that is being read.
func (a *audit) reach(seq uint64) {
	a.lastSeq, a.openEnded = max(a.lastSeq, seq), false
}

func (a *audit) batch(b storedBatch) {
	if seq := b.seqs[0]; seq > a.lastSeq && !b.packed { // or else it has been copied forward
		a.reach(seq)
	}
	a.account(b.seqs)
}

func (a *audit) confirmation(c *wire.Confirmation) {
	if len(c.SeqSteps) == 0 {
		a.reach(c.LastSeq)
	}
	a.account(seqsOf(c.SeqSteps))
}

func (a *audit) account(seqs []uint64) {
	if a.accounted == nil {
		a.accounted = map[uint64]uint64{}
	}
	for _, seq := range seqs {
		a.lastSeq = max(a.lastSeq, seq)
		if seq > a.mark.ArchivedThrough {
			a.accounted[seq/64] |= 1 << (seq % 64)
		}
	}
}

// Damage implements wal.Visitor.
func (a *audit) Damage(description string) {
	a.damage = append(a.damage, description)
	if slices.Contains(a.mark.Damage, description) {
		return
	}
	a.openEnded = true
	if a.news == "" {
		a.news = description
	}
}

// reached returns the seq that the WAL has got to, counting those that were skipped after a loss.
func (a *audit) reached() uint64 { return max(a.lastSeq, a.mark.SkippedTo) }

// suspicion returns why batches may be lost, or "" if none is.
func (a *audit) suspicion() string {
	var accounted uint64
	for _, word := range a.accounted {
		accounted += uint64(bits.OnesCount64(word))
	}
	switch known := a.mark.Wal.GetLastSeq(); {
	case a.mark.Suspicion != "":
		return a.mark.Suspicion
	case a.reached() < known && a.mark.ArchivedThrough < known:
		return fmt.Sprintf("its WAL ends at batch %d, and had got to %d", a.reached(), known)
	case a.openEnded, a.news != "" && a.mark.ArchivedThrough+accounted < a.lastSeq:
		return a.news
	default:
		return ""
	}
}
