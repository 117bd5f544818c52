package keeper

import (
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/wire"
)

// audit works out, as a WAL is read, whether it has lost a batch that the archive may lack.
// Batches are numbered without gaps, so damage to one shows as a seq that nothing accounts for.
type audit struct {
	mark      *wire.KeeperMark // empty if there is none
	lastSeq   uint64
	accounted []uint64 // the seqs of the batches that have been read or confirmed, with repeats
	damage    []string
	news      string // the first damage that the mark does not have
	openEnded bool   // nothing after such damage has said how many batches came before it
}

// reach notes that the WAL had just so many batches at the point that is being read.
func (a *audit) reach(seq uint64) {
	a.lastSeq, a.openEnded = max(a.lastSeq, seq), false
}

func (a *audit) batch(seq uint64) {
	if seq > a.lastSeq { // or else it has been copied forward
		a.reach(seq)
	}
	a.account(seq)
}

func (a *audit) confirmation(c *wire.Confirmation) {
	if len(c.SeqSteps) == 0 {
		a.reach(c.LastSeq)
	}
	for _, seq := range seqsOf(c) {
		a.lastSeq = max(a.lastSeq, seq)
		a.account(seq)
	}
}

func (a *audit) account(seq uint64) {
	if seq > a.mark.ArchivedThrough {
		a.accounted = append(a.accounted, seq)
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
	slices.Sort(a.accounted)
	accounted := uint64(len(slices.Compact(a.accounted)))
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

func seqsOf(c *wire.Confirmation) []uint64 {
	seqs := slices.Clone(c.SeqSteps)
	for i := 1; i < len(seqs); i++ {
		seqs[i] += seqs[i-1]
	}
	return seqs
}
