package scenarios

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// drawLayouts has half of the cases begin with another layout than the default, and an operator change it in some.
func (c *Case) drawLayouts(w workload) {
	w.dice = diceFor(c.Seed, "layouts")
	draw := func() Step { return Step{Op: SetLayout, Layout: wire.Layout(w.IntN(len(wire.Layout_name)))} }
	if !w.oneIn(4) {
		c.Clients[0] = slices.Insert(c.Clients[0], 0, draw())
	}
	if w.oneIn(4) {
		steps := []Step{draw(), draw()}
		steps[0].At = w.drawInstant()
		steps[1].At = steps[0].At + w.drawInstant()/2
		c.Clients = append(c.Clients, steps[:1+w.IntN(2)])
	}
}

func (c *client) setLayout(step Step) {
	c.changePolicy(func() error { _, err := c.session.Layout(&step.Layout); return err })
}

func (cl *cluster) layout() wire.Layout {
	return stored[wire.CatalogRoot](cl.catalog.Direct(), "root").GetLayout()
}

// checkConverted makes sure that a curator who has had the time has left no file in another layout.
func (cl *cluster) checkConverted() error {
	if cl.Shape.Grapher.CompactInterval > restTime/8 {
		return nil
	}
	x := cl.newIndex()
	_, _ = archive.CatchUp(cl.view((*sim.Disk).FS), x) // Other checks see to the manifest.
	for _, n := range Stories {
		for _, f := range x.Files(lifeKey{n, cl.incarnation(n)}.inManifest(), event.Span{Start: cl.floor(n), End: event.Always.End}) {
			if f.Layout.Wire() != cl.layout() && !f.Adopted {
				return violation(CheckLive, "%s was never converted to the layout %s", f.Path, cl.layout().Name())
			}
		}
	}
	return nil
}
