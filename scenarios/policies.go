package scenarios

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// policies are the retentions, classes and layout that the catalog had just before it went back. They
// bind it until an operator sets one again. The zero value binds nothing.
type policies struct {
	retentions map[lifeKey]*wire.Retention
	classes    map[string]string // by their keys
	layout     *wire.Layout
}

// policyChanges counts an operator's changes of those.
type policyChanges struct{ begun, done int }

// changePolicy makes one such change. It binds a catalog that goes back only if it has succeeded by then.
func (cl *cluster) changePolicy(change func() error) {
	cl.binding = policies{}
	cl.policyChanges.begun++
	if change() == nil {
		cl.policyChanges.done++
	}
}

// create gives the story a retention of its own if the step has a span.
func (c *client) create(step Step, scope *wire.Scope) (err error) {
	if step.Span == 0 {
		return c.session.Create(scope, nil)
	}
	c.changePolicy(func() error {
		err = c.session.Create(scope, &wire.Retention{AgeNs: int64(step.Span)})
		return err
	})
	return err
}

// bindPolicies is told before the catalog goes back. Only the archive knows of classes and the layout, so those need a grapher.
func (cl *cluster) bindPolicies(grapherRan bool) {
	if cl.policyChanges.done < cl.policyChanges.begun {
		return
	}
	cl.binding = policies{retentions: map[lifeKey]*wire.Retention{}}
	for _, story := range Stories {
		cl.binding.retentions[lifeKey{story, cl.incarnation(story)}] = cl.retentionOf(story)
	}
	if grapherRan {
		cl.binding.classes, cl.binding.layout = cl.chosenClasses(), new(cl.layout())
	}
}

// retentionOf returns the one that the catalog has for a story, or nil.
func (cl *cluster) retentionOf(story StoryName) *wire.Retention {
	entry := stored[wire.StoryEntry](cl.catalog.Direct(), storyKey(story))
	chronicle := stored[wire.ChronicleEntry](cl.catalog.Direct(), "chronicle/"+name.Escape(story.Chronicle))
	return cmp.Or(entry.GetRetention(), chronicle.GetRetention())
}

func (cl *cluster) chosenClasses() map[string]string {
	classes := map[string]string{}
	items, _ := cl.catalog.Direct().List("class/", "", maxHosts)
	for _, item := range items {
		classes[item.Key] = stored[wire.Class](cl.catalog.Direct(), item.Key).GetExpression()
	}
	return classes
}

// checkClassesRecalled makes sure that a chronicle which has never been destroyed has its class back, and the archive its layout.
func (cl *cluster) checkClassesRecalled() error {
	if before := cl.binding.layout; before != nil && *before != cl.layout() {
		return violation(CheckRebuilt, "the layout was %v before the catalog went back, and is %v", before, cl.layout())
	}
	if slices.ContainsFunc(cl.history.Operations, func(o *Operation) bool { return o.Op == DestroyChronicle }) {
		return nil
	}
	now := cl.chosenClasses()
	for _, key := range ordered.Keys(cl.binding.classes) {
		if before := cl.binding.classes[key]; now[key] != before {
			return violation(CheckRebuilt, "%s was %q before the catalog went back, and is %q", key, before, now[key])
		}
	}
	return nil
}

// confirmRetentions does what a status asks of an operator after a change of retention was lost.
func (c *client) confirmRetentions(status *wire.Status) {
	if strings.Contains(status.GetProblem(), "--trust-retentions") {
		c.changePolicy(c.session.TrustRetentions)
	}
}
