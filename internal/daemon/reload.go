package daemon

import (
	"context"
	"strings"

	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// reload reads the settings again, and gives the node the changes that it can take.
// A change that needs a restart stays out of d.Config, so every reload names it until then.
func (d *daemon) reload(ctx context.Context, n *node.Node) {
	next, err := d.LoadAgain(d.Config)
	if err != nil {
		d.warn("SIGHUP: every setting keeps its value: %v", err)
		return
	}
	taken, deferred := d.Config.Reload(next)
	if err := n.Reload(ctx, d.Config); err != nil {
		d.warn("SIGHUP: the reload was cut short: %v", err)
		return
	}
	if len(taken) > 0 {
		d.say("SIGHUP: changed %s", listChanges(taken))
	}
	if len(deferred) > 0 {
		d.warn("SIGHUP: restart to change %s", listChanges(deferred))
	}
	if len(taken)+len(deferred) == 0 {
		d.say("SIGHUP: no setting has changed")
	}
}

func listChanges(changes []config.Change) string {
	texts := make([]string, len(changes))
	for i, change := range changes {
		texts[i] = change.String()
	}
	return strings.Join(texts, ", ")
}
