package client

import "time"

// MaxEventBytes is the largest payload that an event may have.
const MaxEventBytes = 16 << 20

// Event is one entry of a story. Time, Client and Index are its key, which
// orders it.
type Event struct {
	// Story names the story that the event came from.
	Story string
	// Time is in UTC.
	Time time.Time
	// Client identifies the writer, and Index counts that writer's events.
	Client uint64
	Index  uint32
	// Data is the payload. It stays valid, unless the Query says ReuseData, but shares its memory with
	// neighbouring events: copy it to change it, or to keep a few of many.
	Data []byte
}
