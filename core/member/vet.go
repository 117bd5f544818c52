package member

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A visor that starts asks its members whether they know of changes that its catalog lacks. But a writer alone may
// know of the change that seated it, and bring its first batch only afterwards. So a keeper has such a stamp
// checked before it takes the batch. That costs one heartbeat for each era, until the era is known to go on.

const (
	// vetTime is how long an append waits for that, since appends must go on without a visor.
	vetTime = 500 * time.Millisecond
	// maxVetted bounds the eras that a member remembers for it.
	maxVetted = 64
)

// vetted is the stamps that the catalog is known to have, as of the visor process that has answered last.
type vetted struct {
	visor   uint64
	since   uint64            // the catalog's serial when that process first answered
	serials map[uint64]uint64 // the highest of each era
	failed  env.Instant       // when a check last went unanswered
}

func (v *vetted) note(checked []*wire.Stamp, reply *wire.HeartbeatReply) {
	if v.serials == nil || reply.Visor != v.visor || len(v.serials) > maxVetted {
		*v = vetted{visor: reply.Visor, since: reply.Stamp.GetSerial(), serials: map[uint64]uint64{}}
	}
	for _, s := range append(slices.Clip(checked), reply.Stamp) {
		v.serials[s.GetEra()] = max(v.serials[s.GetEra()], s.GetSerial())
	}
}

// Unvetted reports whether the catalog may have lost a writer's stamp, and a visor is likely to answer.
func (l *Link) Unvetted(era, serial uint64) bool {
	known := l.vetted.serials[era]
	return era != 0 && serial > known && known <= l.vetted.since && l.vetted.failed <= l.heardAt
}

// Vet blocks for a moment to have a stamp checked. If the catalog has lost it, an inquiry is then open.
func (l *Link) Vet(era, serial uint64) {
	l.Witness(era, serial)
	var err error
	ended, done := false, l.env.NewCond()
	l.env.Go("vet", func() {
		err = l.Beat()
		ended = true
		done.Broadcast()
	})
	if !env.Await(done, l.env.Now().Add(vetTime), func() bool { return ended }) || err != nil {
		l.vetted.failed = l.env.Now()
	}
}
