package scenarios

import (
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
)

// With the keepers' loss accepted, only the archive's own list still knows of the log.
func TestSimAPlayerMissesALogThatNoKeeperRemembers(t *testing.T) {
	play(t, twoCopies, func(s *stage) {
		hosts := s.keepersOf(s.do(alice, appendOne))
		s.do(alice, flush)
		var ids []uint64
		for _, host := range hosts {
			ids = append(ids, s.lose(host))
		}
		for _, id := range ids {
			s.forget(id)
		}
		for _, id := range ids {
			s.check(s.as(reader, func(c *session.Session) error { return c.Retire(id, wire.RetireRequest_ACCEPT_LOSS) }))
		}
		s.expectComplete(fans, 1)

		disk, logs := s.archive().FS(), s.files(filesHost, ".log")
		for _, log := range logs {
			s.check(disk.Rename(log, strings.TrimPrefix(log, manifest.Dir+"/")))
		}
		for _, player := range numbered("player", s.Shape.Players) {
			s.hit(faults.Crash, player, 0) // or else it would remember
		}
		s.expectPartial(fans)

		for _, log := range logs {
			s.check(disk.Rename(strings.TrimPrefix(log, manifest.Dir+"/"), log))
		}
		s.expectComplete(fans, 1)
	})
}
