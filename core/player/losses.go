package player

import (
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/roster"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A cursor is told of an expiry or a destroy only if that has taken arrivals which were new to it. What the keepers and the manifest keep of
// those gets coarser with time, so a destroy counts only if the catalog has had one of a chosen story since the cursor.

// lose notes that events which were due are gone for good.
func (c *changes) lose(cause string) {
	const most = 8
	if len(c.losses) < most && !slices.Contains(c.losses, cause) {
		c.losses, c.told = append(c.losses, cause), false
	}
}

func expiry(story string) string { return fmt.Sprintf("events of story %q have expired", story) }

// removal is the stories from which new arrivals may have gone.
type removal struct {
	expired, destroyed []string
	any                bool // A destroy may have taken some of any story.
}

// destroys returns the scopes of those since the cursor that concern a chosen story. They are from the lookup after the cut, so
// they include every destroy that a keeper or the manifest has acted on.
func (c *changes) destroys() []*wire.Scope {
	return slices.DeleteFunc(slices.Clone(c.entries.Destroyed), func(s *wire.Scope) bool { return s.Story != nil && !c.choosesName(*s.Story) })
}

// lostKeepers counts those that have been forgotten, and the holes.
func (c *changes) lostKeepers() (losses uint64) {
	for _, keeper := range c.catalog.Keepers {
		losses = max(losses, keeper.GetMembership().GetLoss())
	}
	return losses
}

// removedAmongNew goes by the manifest and the keepers.
func (c *changes) removedAmongNew(cursor arrival.Cursor, summaries []manifest.Summary, withChronicle arrival.Ranges) (r removal) {
	isNew := c.window.New().Some
	for _, s := range summaries {
		if isNew(s.Removed) {
			r.destroyed = append(r.destroyed, s.Story)
		}
		if isNew(s.Removed) && s.Floor > 0 {
			r.expired = append(r.expired, s.Story)
		}
	}
	// A keeper that has been lost, or has departed, cannot say what a destroy took from it.
	r.any = isNew(withChronicle) || !cursor.First && (c.lostKeepers() != cursor.From.Losses || len(c.catalog.Departed) > 0)
	for _, e := range cursor.To.Entries {
		seq := max(c.replies[e.Keeper].GetDestroyed(), c.choice.Destroyed(lastWord(c.catalog.Keeper(e.Keeper)).GetRemovals(), c.chooses))
		r.any = r.any || seq > 0 && isNew(arrival.Ranges{{Keeper: e.Keeper, Least: 1, Greatest: seq}})
	}
	return r
}

// noteRemoval tells the reader of events that went before it had them. To a first answer that is only what has gone since it began.
func (c *changes) noteRemoval(r removal, summaries []manifest.Summary) {
	before := len(c.losses)
	for _, scope := range c.destroys() {
		if r.any || scope.Story == nil && len(r.destroyed) > 0 || scope.Story != nil && slices.Contains(r.destroyed, *scope.Story) {
			c.lose(scope.Label() + " has been destroyed")
		}
	}
	// A destroyed story has no seats by which to judge an absent keeper, which may be the only one to know what went with the story.
	if len(c.missing) > 0 && len(c.destroys()) > 0 && !c.cursor.First {
		c.outcome.Absorb(roster.Verdict([]roster.Roster{roster.OfCluster(c.catalog.Keepers)}, c.missing))
	}
	switch cursor := &c.cursor; {
	case !cursor.First:
		for _, story := range r.expired {
			c.lose(expiry(story))
		}
	case cursor.Place != nil && cursor.Floors != uint32(c.entries.Expiries):
		for _, s := range summaries {
			if s.Floor > c.span.Start {
				c.lose(expiry(s.Story))
			}
		}
		for story, name := range c.names {
			if c.floors[story] > c.span.Start {
				c.lose(expiry(name))
			}
		}
	}
	if len(c.losses) > before {
		c.env.Probe("player finds a cursor outrun by an expiry or a destroy")
	}
}
