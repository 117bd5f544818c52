package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

func newClassCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "class",
		Short: "Choose how stores keep each chronicle",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return usagef("give set or ls") },
	}
	cmd.AddCommand(newClassSetCommand(), newClassListCommand())
	return cmd
}

func newClassSetCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "set {CHRONICLE | --default} CLASS",
		Short: "Set a chronicle's class, or the default",
		Long: `Set how many copies or parts a chronicle's files have, and on which stores. Those
that there are are converted in the background. A chronicle that is new is made.
The word "default" in place of a class returns to the default.`,
	}
	isDefault := cmd.Flags().Bool("default", false, "set the class of every chronicle that has none of its own")
	mode := cmd.Flags().String("mode", "", "the `MODE` for when no store with the labels can take a piece: standard, strict or loose")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *isDefault && len(args) == 1 {
			return nil
		}
		if *isDefault || len(args) != 2 {
			return fmt.Errorf("give a chronicle or --default, and then a class; the form is: %s", cmd.UseLine())
		}
		return name.Check(args[0])
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		wanted, err := classToSet(args[len(args)-1], *mode)
		if err != nil {
			return usage(err)
		}
		if !*isDefault {
			wanted.Chronicle = &args[0]
		}
		return onSession(&t, func(s *session.Session) error { return setClass(s, wanted) })
	}
	t.register(cmd)
	return cmd
}

func classToSet(expression, mode string) (*wire.Class, error) {
	if !strings.EqualFold(strings.TrimSpace(expression), "default") {
		c, err := class.Parse(expression, mode)
		if err != nil {
			return nil, err
		}
		return &wire.Class{Expression: c.String(), Mode: c.Mode.String()}, nil
	}
	if mode != "" {
		return nil, usagef("the default has a mode of its own; leave out --mode")
	}
	return &wire.Class{}, nil
}

func setClass(s *session.Session, wanted *wire.Class) error {
	// A token for one chronicle may set its class, and may not read these. It goes without the warnings.
	before, _ := s.Classes()
	if err := s.SetClass(wanted); err != nil {
		return err
	}
	after, _ := s.Classes()
	was, now := classOf(before, wanted.Chronicle), classOf(append([]*wire.Class{wanted}, after...), wanted.Chronicle)
	if now.Slots() == 0 {
		say("%s is the default", classLabel(wanted))
		return nil
	}
	say("%s is %s: %s, of which %d can be lost", classLabel(wanted), now, piecesOf(now), now.Level())
	if was.Slots() > 0 && now.Level() < was.Level() {
		warn("that lowers the number of stores that can be lost from %d to %d, and the surplus will be deleted; it was %s", was.Level(), now.Level(), was)
	}
	if survey, err := s.SurveyOnce(); err == nil {
		if problem := shortfall(now, usableStores(survey)); problem != "" {
			warn("%s", problem)
		}
	}
	return nil
}

// classOf returns the class that applies, or the zero Class if the list does not say.
func classOf(classes []*wire.Class, chronicle *string) class.Class {
	for _, wanted := range []*string{chronicle, nil} {
		for _, c := range classes {
			if c.Expression != "" && (c.Chronicle == nil) == (wanted == nil) && (wanted == nil || *wanted == *c.Chronicle) {
				parsed, _ := class.Parse(c.Expression, c.Mode) // the visor has checked it
				return parsed
			}
		}
	}
	return class.Class{}
}

func classLabel(c *wire.Class) string {
	if c.Chronicle == nil {
		return "the default class"
	}
	return fmt.Sprintf("the class of chronicle %q", *c.Chronicle)
}

func piecesOf(c class.Class) string {
	switch {
	case c.Width() > 0:
		return fmt.Sprintf("%d parts", c.Slots())
	case c.Slots() == 1:
		return "1 copy"
	default:
		return fmt.Sprintf("%d copies", c.Slots())
	}
}

// warnOfUnmetClasses says nothing if it cannot tell.
func warnOfUnmetClasses(s *session.Session) {
	classes, _ := s.Classes()
	survey, err := s.SurveyOnce()
	for _, c := range classes {
		if problem := shortfall(classOf(classes, c.Chronicle), usableStores(survey)); problem != "" && err == nil {
			warn("%s: %s", classLabel(c), problem)
		}
	}
}

// usableStores returns the labels of each store that can be given pieces.
func usableStores(survey *wire.Survey) (stores []class.Labels) {
	for _, s := range survey.GetStores() {
		if s.Connected && slices.ContainsFunc(s.Entry.Disks, func(d *wire.StoreDisk) bool { return !d.Marked }) {
			labels, _ := class.ParseLabels(s.Entry.Labels) // the store has checked them
			stores = append(stores, labels)
		}
	}
	return stores
}

// shortfall says how stores fall short of a class, or returns "".
func shortfall(c class.Class, stores []class.Labels) string {
	var problems []string
	if needed := c.Slots() + c.Level(); c.Width() > 0 && len(stores) < needed {
		problems = append(problems, fmt.Sprintf("%s takes %d stores to encode, and the cluster has %d in use, so new files are kept as %s",
			c, needed, len(stores), piecesOf(c.AsCopies())))
		c = c.AsCopies()
	}
	switch fitting := seated(c, stores); {
	case len(stores) < c.Slots():
		problems = append(problems, fmt.Sprintf("with %s in use no file can have %s, so events stay with the keepers until there are more",
			counted(uint64(len(stores)), "store"), piecesOf(c)))
	case fitting < c.Slots() && c.Mode == class.Strict:
		problems = append(problems, fmt.Sprintf("the stores' labels suit only %d of %s, and in strict mode the rest are not made, so events stay with the keepers", fitting, piecesOf(c)))
	case fitting < c.Slots():
		problems = append(problems, fmt.Sprintf("the stores' labels suit only %d of %s, so the rest go to any store", fitting, piecesOf(c)))
	}
	return strings.Join(problems, "; ")
}

// seated returns how many of a class's slots can each have a store of its own that suits it.
func seated(c class.Class, stores []class.Labels) (count int) {
	slotOf := slices.Repeat([]int{-1}, len(stores))
	var seat func(slot int, tried []bool) bool
	seat = func(slot int, tried []bool) bool {
		for i, labels := range stores {
			if tried[i] || !c.Allows(slot, labels) {
				continue
			}
			if tried[i] = true; slotOf[i] < 0 || seat(slotOf[i], tried) {
				slotOf[i] = slot
				return true
			}
		}
		return false
	}
	for slot := range c.Slots() {
		if seat(slot, make([]bool, len(stores))) {
			count++
		}
	}
	return count
}

type classJSON struct {
	Chronicle *string `json:"chronicle"` // null for the default
	Class     string  `json:"class"`
	Mode      string  `json:"mode"`
	Level     int     `json:"level"`
	Problem   string  `json:"problem,omitempty"`
}

func newClassListCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{Use: "ls", Short: "List the default class, and those that chronicles have", Args: names(0, 0)}
	format := cmd.Flags().StringP("output", "o", "text", "print as `FORMAT`: text or json")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := checkFormat(*format, "text", "json"); err != nil {
			return err
		}
		return onSession(&t, func(s *session.Session) error { return listClasses(s, *format) })
	}
	t.register(cmd)
	return cmd
}

func listClasses(s *session.Session, format string) error {
	classes, err := s.Classes()
	if err != nil {
		return err
	}
	survey, unknown := s.SurveyOnce()
	if survey == nil && unknown == nil {
		warn("%v", errNoStores)
	}
	rows, stores := []string{"CHRONICLE\tCLASS\tMODE\tCAN LOSE\tPROBLEM"}, usableStores(survey)
	for _, each := range classes {
		c := classOf([]*wire.Class{each}, each.Chronicle)
		report, who := classJSON{Chronicle: each.Chronicle, Class: each.Expression, Mode: each.Mode, Level: c.Level()}, "(default)"
		if survey != nil {
			report.Problem = shortfall(c, stores)
		}
		if each.Chronicle != nil {
			who = cell(*each.Chronicle)
		}
		if format == "json" {
			err = cmp.Or(err, printJSON(report))
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%s", who, c, c.Mode, counted(uint64(c.Level()), "store"), cell(report.Problem)))
	}
	if format == "json" {
		return err
	}
	return writeTable(stdout, rows)
}
