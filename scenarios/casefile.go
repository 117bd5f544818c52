package scenarios

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
)

// caseVersion is that of a saved case.
const caseVersion = 1

// Save writes the case to a file, as JSON.
func (c Case) Save(path string) error {
	data, err := json.MarshalIndent(c, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// LoadCase reads a file that Save wrote, and that may have been edited since.
func LoadCase(path string) (Case, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Case{}, err
	}
	c, err := ParseCase(data)
	if err != nil {
		return Case{}, fmt.Errorf("%s is no case that can be run: %w", path, err)
	}
	return c, nil
}

// ParseCase is LoadCase for the content of a file.
func ParseCase(data []byte) (c Case, err error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	// Unlike a decoder, this refuses what follows the value.
	err = json.Unmarshal(data, new(any))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	// A case may be older than the curator's and the planner's settings.
	g, usual := &c.Shape.Grapher, settings.DefaultGrapher()
	g.CompactInterval, g.CompactFanIn, g.CheckpointRecords = usual.CompactInterval, usual.CompactFanIn, usual.CheckpointRecords
	c.Shape.Visor.Planner = settings.DefaultPlanner()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err == nil {
		err = decoder.Decode(&c)
	}
	if err == nil {
		err = c.check()
	}
	return c, err
}

// maxHosts bounds the hosts of one role in a saved case.
const maxHosts = 64

func (c Case) check() error {
	s := c.Shape
	switch {
	case c.Version != caseVersion:
		return fmt.Errorf("it has version %d, and this release reads %d", c.Version, caseVersion)
	case min(s.Visors, s.Keepers, s.Players) < 1 || max(s.Visors, s.Keepers, s.Players, len(c.Clients)) > maxHosts:
		return fmt.Errorf("there must be from 1 to %d hosts of each role", maxHosts)
	case s.Visor.KeeperCopies < 1 || s.Visor.KeeperCopies > min(wire.MaxCopies, s.Keepers):
		return fmt.Errorf("there must be from 1 to %d copies, and as many keepers", wire.MaxCopies)
	case s.Stores < 0 || s.Stores > maxHosts || s.Stores > 0 && (levelOfClass(s.Class) < 0 || s.NFS != nil || s.Store.Workers < 1 || s.Store.ScrubInterval < time.Millisecond || s.Store.ScrubRate < 1):
		return errors.New("stores need a class and their own settings, and no NFS")
	case s.Doomed != "" && !slices.Contains(s.spares(), s.Doomed) && (s.Doomed != "store1" || s.Stores == 0):
		return fmt.Errorf("the cluster cannot do without %s", s.Doomed)
	case min(s.Keeper.Window, s.Grapher.Window, s.Grapher.CompactInterval, s.Player.ScanInterval, s.Visor.ClientLease) < time.Millisecond,
		min(s.Keeper.ChunkBytes, s.Keeper.PageBytes, s.Player.PageBytes) < 1, min(s.Keeper.PageEvents, s.Player.PageEvents, s.Grapher.CompactFanIn, s.Grapher.CheckpointRecords) < 1:
		return errors.New("a window, interval, lease or size in its shape is missing")
	}
	for _, step := range slices.Concat(c.Clients...) {
		if err := step.check(s); err != nil {
			return fmt.Errorf("the %s at %v: %w", step.Op, step.At, err)
		}
	}
	for host := range s.Clocks {
		if !slices.Contains(c.Hosts().All, host) {
			return fmt.Errorf("there is no host %q to have a clock", host)
		}
	}
	for _, site := range c.BadLuck {
		if !slices.Contains(badLuckSites, site) {
			return fmt.Errorf("there is no such bad luck as %q", site)
		}
	}
	for _, a := range c.Ambushes {
		a.Fault.Host = grapherHost
		if err := (faults.Schedule{a.Fault}).Check(c.Hosts()); err != nil {
			return err
		}
	}
	for knob, doublings := range c.Knobs {
		if !slices.Contains(knobs, knob) || doublings < 0 || doublings > maxDoublings {
			return fmt.Errorf("there is no such knob as %q, or its number is not from 0 to %d", knob, maxDoublings)
		}
	}
	return slices.Concat(c.Faults, c.Lasting).Check(c.Hosts())
}

// maxStepBytes bounds what one step of a saved case appends.
const maxStepBytes = 16 << 20

func (step Step) check(s Shape) error {
	switch counts := step.Op == Burst || step.Op == Load || step.Op == Whole || step.Op == Playback; {
	case !slices.Contains(ops, step.Op):
		return fmt.Errorf("the ops are %v", ops)
	case step.Story < 0 || step.Story >= len(Stories):
		return fmt.Errorf("the stories are 0 to %d", len(Stories)-1)
	case (step.Op == Drain || step.Op == Forget) != (step.Keeper != 0) || step.Keeper < 0 || step.Keeper > s.Keepers:
		return fmt.Errorf("a drain or forget has a keeper from 1 to %d, and no other step has any", s.Keepers)
	case (step.Op == Mark || step.Op == Maintain || step.Op == ForgetStore) != (step.Store != 0) || step.Store < 0 || step.Store > s.Stores:
		return fmt.Errorf("a step about a store has one from 1 to %d, and no other step has any", s.Stores)
	case (step.Op == SetClass) != (step.Class != "") || step.Class != "" && (s.Stores == 0 || levelOfClass(step.Class) < 0):
		return errors.New("a set-class has a class and needs stores, and no other step has any")
	case counts != (step.Count > 0) && !slices.Contains([]Op{InPlace, Follow, Consume, Ask, AskCount}, step.Op) || step.Count < 0:
		return errors.New("a burst, load or playback has a count above 0, some other reads may have one, and no other step has any")
	case min(step.Specimen, step.Labelling, step.Before, step.After) < 0 || step.Specimen > len(specimens) || step.Labelling >= len(labellings) || choosers[step.Match] == nil:
		return errors.New("there is no such specimen, labelling, pattern or number of neighbours")
	case (step.Op == SetCopies) != (step.Copies != 0) || step.Copies != 0 && (step.Copies < s.Visor.KeeperCopies || step.Copies > min(wire.MaxCopies, s.Keepers)):
		return errors.New("a set-copies has at least the shape's copies and at most its keepers, and no other step has any")
	case step.Bytes < 0 || step.Bytes >= maxStepBytes/max(step.Count, 1):
		return errors.New("a step appends from 0 bytes to 16 MiB")
	default:
		return step.checkSearch()
	}
}
