package scenarios

import (
	"math"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/name"
)

// classChange is an operator's try at setting a class.
type classChange struct {
	chronicle *string // nil for the default
	level     int
	doneAt    time.Duration // forGood unless it has succeeded
}

// classDelay is how long a sound cluster may go on with an earlier class, for a file that is on its way.
const classDelay = 3 * sec

// inForce reports whether every planner and grapher must go by a change, unless a later one has come.
func (cl *cluster) inForce(c *classChange) bool {
	return c.doneAt < cl.world.Now()-classDelay && !cl.troubled(c.doneAt, c.doneAt+classDelay, "visor", "grapher", inArchive) &&
		len(cl.history.rollbacks)+len(cl.history.absences) == 0 && !cl.shelves.catalogLost
}

// levelFor returns the lowest level of the classes that a chronicle's files may still be held to.
func (cl *cluster) levelFor(chronicle string) int {
	own, usual, hasOwn := math.MaxInt, levelOfClass(cl.Shape.Class), false
	lostTrack := false // a change that has failed may yet land, after any later one
	for _, c := range cl.classChanges {
		level := &usual
		if c.chronicle != nil && *c.chronicle != chronicle {
			continue
		} else if c.chronicle != nil {
			level, hasOwn = &own, hasOwn || cl.inForce(c)
		}
		lostTrack = lostTrack || c.doneAt == forGood
		if lostTrack || !cl.inForce(c) {
			*level = min(*level, c.level)
		} else {
			*level = c.level
		}
	}
	// A chronicle's class is destroyed with the chronicle.
	if hasOwn && !slices.ContainsFunc(cl.history.Operations, func(o *Operation) bool { return o.Op == DestroyChronicle && o.Story.Chronicle == chronicle }) {
		return own
	}
	return min(own, usual)
}

// levelAt is levelFor an object. A checkpoint's class follows from all the others, so it has the lowest of the run.
func (cl *cluster) levelAt(object string) int {
	for _, n := range Stories {
		if name.Dir(n.Chronicle, n.Story) == path.Dir(object) {
			return cl.levelFor(n.Chronicle)
		}
	}
	return cl.leastLevel
}
