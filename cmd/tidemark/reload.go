package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// reload reads the settings again, and gives the node those that it can take.
// Running stays what is in effect, so a change that needs a restart is named
// each time until then.
func (s *settingsFlags) reload(ctx context.Context, n *node.Node, running *config.Config) {
	next, err := s.loadAgain(*running)
	if err != nil {
		warn("SIGHUP: every setting keeps its value: %v", err)
		return
	}
	taken, deferred := running.Reload(next)
	if err := n.Reload(ctx, *running); err != nil {
		warn("SIGHUP: the reload was cut short: %v", err)
		return
	}
	if len(taken) > 0 {
		say("SIGHUP: changed %s", listChanges(taken))
	}
	if len(deferred) > 0 {
		warn("SIGHUP: restart to change %s", listChanges(deferred))
	}
	if len(taken)+len(deferred) == 0 {
		say("SIGHUP: no setting has changed")
	}
}

func (s *settingsFlags) loadAgain(running config.Config) (config.Config, error) {
	// A pipe would block the server, or read as empty and so bring back the defaults.
	if info, err := os.Stat(s.file); err == nil && !info.Mode().IsRegular() {
		return config.Config{}, fmt.Errorf("%s is not a regular file, so it cannot be read again", s.file)
	}
	return reportSettings(running.LoadAgain(s.file, os.Environ(), s.sets))
}

func listChanges(changes []config.Change) string {
	texts := make([]string, len(changes))
	for i, change := range changes {
		texts[i] = change.String()
	}
	return strings.Join(texts, ", ")
}
