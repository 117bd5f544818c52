package curator

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/wire"
)

// reportDamage has the catalog list a file that the curator cannot read. It reports whether
// a player disputes that, in which case the fault lies with this grapher's host.
func (c *Curator) reportDamage(f *wire.DamagedFile) (disputed bool) {
	if _, err := wire.ReportDamage.AskSoon(c.visors, &wire.DamagedFiles{Files: []*wire.DamagedFile{f}}); err != nil {
		return false // the next try to merge it reports it again
	}
	listed, err := wire.ListDamage.AskSoon(c.visors, &wire.Empty{})
	isListed := slices.ContainsFunc(listed.GetFiles(), func(other *wire.DamagedFile) bool { return other.Path == f.Path })
	return err == nil && !isListed && len(listed.Files) < wire.MaxDamagedFiles
}
