package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/internal/testing/manualtest"
)

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	t.Parallel()
	var paths []string
	for pending := []*cobra.Command{newRootCommand()}; len(pending) > 0; pending = append(pending[1:], pending[0].Commands()...) {
		cmd, shown := pending[0], false
		for _, args := range manualtest.Calls(cmd.Example, "tidemark") {
			called, err := manualtest.Parse(newRootCommand(), args)
			if err != nil {
				t.Fatalf("the example %q: %v", args, err)
			}
			shown = shown || strings.HasPrefix(called.CommandPath(), cmd.CommandPath())
		}
		if !shown || !strings.Contains(cmd.UsageString(), cmd.Example) {
			t.Errorf("the help of %q shows no example of it", cmd.CommandPath())
		}
		paths = append(paths, cmd.CommandPath())
	}
	for path := range examples {
		if !slices.Contains(paths, strings.TrimSpace("tidemark "+path)) {
			t.Errorf("there is an example for %q, which is no command", path)
		}
	}
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	c := s.connect()
	for _, story := range []string{"fans", "fuses", "pumps", "$(date)", "two\nlines", "-f"} {
		check(t, c.CreateStory(t.Context(), "rack7", story))
	}
	check(t, c.CreateChronicle(t.Context(), "web"))
	// The last word is the one being typed. After the offers come 0 for files, 16 for directories, or 4 for neither.
	for line, want := range map[string]string{
		"rep":                                  "replay :4",
		"replay ":                              "rack7 web :4",
		"replay rack7 ":                        "fans fuses pumps :4",
		"replay rack7 fans f":                  "fuses :4",
		"replay absent ":                       ":4",
		"replay --server " + noServer + " ":    ":4",
		"replay --server " + s.server + " w":   "web :4",
		"replay --data data ":                  ":4",
		"replay rack7 -o ":                     "text raw csv json :4",
		"replay rack7 --since ":                ":4",
		"replay rack7 --archive ":              ":16",
		"append rack7 fans a.log ":             ":0",
		"append rack7 fans --time-format s":    "syslog :4",
		"destroy rack7 fans ":                  ":4",
		"status -o ":                           "text json :4",
		"archive ls -o ":                       "text paths json :4",
		"archive export ":                      ":16",
		"archive export out rack7 p":           "pumps :4",
		"class set w":                          "web :4",
		"store maintenance node4 ":             "on off :4",
		"token create --chronicle r":           "rack7 :4",
		"token create --chronicle c --rights ": "read write admin :4",
	} {
		if got := strings.Join(strings.Fields(s.run(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...)), " "); got != want {
			t.Errorf("%q offers %q, want %q", line, got, want)
		}
	}
}
