package curator

import (
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// censusPage is how many files the planner is asked about at a time.
const censusPage = 4096

// counted is a live file in a census.
type counted struct {
	manifest.File
	life manifest.Life
}

// takeCensus reports the live files that a new planner has never heard of. A planner knows an
// object from its pieces, so one that lost them all before its term would pass for no loss.
func (c *Curator) takeCensus() {
	if _, inDirectory := archive.DirectoryOf(c.archive); inDirectory {
		return
	}
	found, err := wire.FindPlanner.AskSoon(c.visors, &wire.FindPlannerRequest{})
	if err != nil || found.Planner == nil || found.Planner.Term == c.censusTerm {
		return
	}
	// A file that the planner lacks may have been deleted, by a record that this index has yet to
	// read. No alarm comes of that, since a player looks at each file before it is shown.
	unknown, err := c.findUnknown(c.visors.Resolve(found.Planner.Address))
	if err == nil && len(unknown) > 0 {
		_, err = wire.ReportDamage.AskSoon(c.visors, &wire.DamagedFiles{Files: unknown})
	}
	if err == nil { // or else the next round tries again
		c.censusTerm = found.Planner.Term
	}
}

func (c *Curator) findUnknown(planner env.Addr) (unknown []*wire.DamagedFile, err error) {
	var page []counted
	ask := func() {
		request := &wire.Objects{}
		for _, f := range page {
			request.Paths = append(request.Paths, f.Path)
		}
		var reply *wire.Objects
		reply, err = wire.FindUnknown.Call(c.caller, planner, request)
		for _, f := range page {
			if len(unknown) < wire.MaxDamagedFiles && slices.Contains(reply.GetPaths(), f.Path) {
				unknown = append(unknown, f.Damaged(f.life, fmt.Errorf("%s: no store has a piece of it", f.Path)))
			}
		}
		page = page[:0]
	}
	for _, story := range c.inventory.Stories {
		life := manifest.LifeOf(story)
		files, _ := env.Get(c.env, func() ([]manifest.File, error) {
			return c.index.Files(life, event.Span{Start: story.Floor, End: event.Always.End}), nil
		})
		for _, f := range files {
			page = append(page, counted{f, life})
			if len(page) == c.env.Knob("files in a page of the census", censusPage, 1) {
				ask()
			}
			if err != nil {
				return nil, err
			}
		}
	}
	ask()
	return unknown, err
}
