package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/internal/admin"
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
		Long: `Set how many copies or parts a chronicle's files have, and on which stores. Existing
files are converted in the background. A chronicle that is new is made.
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
		wanted, err := admin.ParseClass(args[len(args)-1], *mode)
		if err != nil {
			return usage(err)
		}
		if !*isDefault {
			wanted.Chronicle = &args[0]
		}
		return onSession(&t, func(s *session.Session) error {
			outcome, warnings, err := admin.SetClass(s, wanted)
			say("%s", outcome)
			warnEach(warnings)
			return err
		})
	}
	t.register(cmd)
	return cmd
}

func newClassListCommand() *cobra.Command {
	t, format := target{}, ""
	cmd := &cobra.Command{Use: "ls", Short: "List the default class, and those that chronicles have", Args: names(0, 0)}
	addFormatFlag(cmd, &format, "text", "json")
	cmd.RunE = func(*cobra.Command, []string) error {
		return onSession(&t, func(s *session.Session) error { return listClasses(s, format) })
	}
	t.register(cmd)
	return cmd
}

func listClasses(s *session.Session, format string) error {
	classes, noStores, err := admin.Classes(s)
	if err != nil {
		return err
	}
	if noStores {
		warn("%v", admin.ErrNoStores)
	}
	if format == "json" {
		return printJSON(classes...)
	}
	rows := []string{"CHRONICLE\tCLASS\tMODE\tCAN LOSE\tPROBLEM"}
	for _, c := range classes {
		who := "(default)"
		if c.Chronicle != nil {
			who = cell(*c.Chronicle)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%s", who, c.Parsed, c.Parsed.Mode, counted(uint64(c.Level), "store"), cell(c.Problem)))
	}
	return writeTable(stdout, rows)
}
