package event

import "slices"

// Unexpired returns the block without the events that are below their stories' floors.
func (b Block) Unexpired(floors []uint64) Block {
	if len(b.Records) == 0 || len(floors) == 0 || b.Records.First().Time() >= slices.Max(floors) {
		return b
	}
	var kept Block
	for len(b.Records) > 0 {
		if record, story := b.Pop(); record.Time() >= floors[story] {
			kept.Records, kept.Stories = append(kept.Records, record...), append(kept.Stories, story)
		}
	}
	return kept
}
