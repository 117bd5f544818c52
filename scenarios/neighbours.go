package scenarios

import (
	"math/rand/v2"
	"path"
	"time"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// neighboursOneIn is how rare a case with a noisy neighbour is.
const neighboursOneIn = 12

// drawNeighbours adds a client that floods one story of a chronicle, after a little has gone into the other. In half of these cases it sets limits first.
// It has dice of its own, so that the rest of a case is the same with it and without.
func (c *Case) drawNeighbours(w workload) {
	w.dice = dice{rand.New(rand.NewPCG(c.Seed, 0x6e_6f69_7379))}
	if !w.oneIn(neighboursOneIn) {
		return
	}
	const noisy, quiet = 0, 1
	steps := []Step{
		{Op: Append, Story: quiet, Bytes: 8}, {Op: Flush, Story: quiet},
		{Op: Retain, Story: noisy, Force: true, Bytes: oneOf(w.dice, 16<<10, 32<<10)},
	}
	if w.oneIn(2) {
		steps = append(steps, oneOf(w.dice, Step{Op: Limit, Bytes: 1000}, Step{Op: Limit, Count: 1000}, Step{Op: Limit, Bytes: 1000, Count: 2000}))
	}
	for i := range 4 {
		at := time.Duration(i+1) * w.span() / 5
		steps = append(steps, Step{At: at, Op: Burst, Story: noisy, Count: 10, Bytes: 300}, Step{Op: Flush, Story: noisy})
	}
	c.Clients = append(c.Clients, append(steps, Step{Op: Compact, Force: true}, Step{Op: ReleaseAll}))
}

// checkFairExpiry makes sure that a chronicle's size takes nothing of a story that never had more than
// an equal share of it. Every file that a curator can have counted is counted here, merged ones too.
func (cl *cluster) checkFairExpiry(o *Operation, shared *wire.Retention) error {
	life := lifeKey{o.Story, o.Incarnation}.inManifest()
	for _, f := range cl.durableIndex().Files(life, event.Always) { // a rebuild records files too
		cl.published[f.Path] = f.Bytes
	}
	var bytes uint64
	for file, size := range cl.published {
		if path.Dir(file) == life.Dir() {
			bytes += uint64(size)
		}
	}
	if share := shared.Bytes / uint64(len(storiesOf(o.Story.Chronicle))); bytes <= share {
		return violation(CheckFair, "the story has had only %d bytes, and its share is %d: %v", bytes, share, o)
	}
	return nil
}
