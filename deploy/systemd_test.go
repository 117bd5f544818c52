package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

var roles = []string{"visor", "keeper", "grapher", "player", "store", "gateway"}

func unitName(role string) string { return "tidemark-" + role + ".service" }

// option returns the words of all the lines that set it in a role's unit.
func option(t *testing.T, role, name string) (words []string) {
	t.Helper()
	options, err := unit.DeserializeOptions(strings.NewReader(read(t, "systemd/"+unitName(role))))
	check(t, err)
	for _, o := range options {
		if o.Name == name {
			words = append(words, strings.Fields(strings.ReplaceAll(o.Value, "\\\n", " "))...)
		}
	}
	if len(words) == 0 {
		t.Fatalf("%s does not set %s", unitName(role), name)
	}
	return words
}

// wantTimeToDrain takes the seconds from a request to stop until the kill.
func wantTimeToDrain(t *testing.T, seconds string) {
	t.Helper()
	allowed, err := strconv.Atoi(seconds)
	if needed := settings.DefaultKeeper().ShutdownTimeout; err != nil || time.Duration(allowed)*time.Second <= needed {
		t.Errorf("a keeper is killed after %s seconds, and may take %v to stop", seconds, needed)
	}
}

func TestAKeepersUnitLetsItDrain(t *testing.T) {
	wantTimeToDrain(t, option(t, "keeper", "TimeoutStopSec")[0])
	for _, role := range []string{"grapher", "visor"} {
		if !slices.Contains(option(t, "keeper", "After"), unitName(role)) {
			t.Errorf("the %s may stop before the keeper", role)
		}
	}
}

func TestBothEndsOfRDMAMayLockMemory(t *testing.T) {
	for _, role := range []string{"keeper", "grapher"} {
		if limit := option(t, role, "LimitMEMLOCK")[0]; limit != "infinity" {
			t.Errorf("a %s may lock %s", role, limit)
		}
	}
}

func TestTheProgramKnowsTheUnitsFlags(t *testing.T) {
	for _, role := range roles {
		args := slices.DeleteFunc(option(t, role, "ExecStart")[1:], func(word string) bool { return word[0] == '$' })
		if help := testtools.Run(t, tidemark(t), append(args, "--help")...); !strings.Contains(string(help), "Run a "+role) {
			t.Errorf("%s runs something else:\n%s", unitName(role), help)
		}
		if !slices.Contains(option(t, role, "ExecReload"), "-HUP") {
			t.Errorf("%s does not reload by SIGHUP", unitName(role))
		}
	}
}

func TestTheProgramKnowsTheShippersFlags(t *testing.T) {
	flags := find(t, `(?m)^SHIP_FLAGS=(.*)`, read(t, "systemd/ship.env"))[0][1]
	args := slices.Concat(option(t, "ship", "ExecStart")[1:], strings.Fields(flags), []string{"--help"})
	if help := testtools.Run(t, tidemark(t), args...); !strings.Contains(string(help), "Follow log files") {
		t.Errorf("%s runs something else:\n%s", unitName("ship"), help)
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	analyze, dir, args := testtools.Program(t, "systemd-analyze"), t.TempDir(), []string{"verify"}
	for _, role := range append(roles, "ship") {
		// It insists that the program exists.
		text := strings.Replace(read(t, "systemd/"+unitName(role)), "/usr/local/bin/tidemark", tidemark(t), 1)
		args = append(args, filepath.Join(dir, unitName(role)))
		check(t, os.WriteFile(args[len(args)-1], []byte(text), 0o644))
	}
	// It only warns of a key that it does not know, and may warn of the system's units too.
	if out, err := exec.Command(analyze, args...).CombinedOutput(); err != nil || strings.Contains(string(out), "tidemark") {
		t.Errorf("%v\n%s", err, out)
	}
}
