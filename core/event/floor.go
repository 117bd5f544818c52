package event

import "slices"

// Unexpired returns the block without the events that are below their stories' floors.
func (b Block) Unexpired(floors []uint64) Block {
	if len(b.Records) == 0 || len(floors) == 0 || b.Records.First().Time() >= slices.Max(floors) {
		return b
	}
	return b.Where(func(r Record, story uint32) bool { return r.Time() >= floors[story] })
}
