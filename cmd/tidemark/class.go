package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/admin"
)

func newClassCommand() *cobra.Command {
	return newGroup("class", "Choose how stores keep each chronicle", "give set or ls", newClassSetCommand(), newClassListCommand())
}

func newClassSetCommand() *cobra.Command {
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
	var wanted *wire.Class
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		wanted, err = admin.ParseClass(args[len(args)-1], *mode)
		return usage(err)
	}
	return onSession(cmd, func(s *session.Session, args []string) error {
		if !*isDefault {
			wanted.Chronicle = &args[0]
		}
		outcome, warnings, err := admin.SetClass(s, wanted)
		say("%s", outcome)
		warnEach(warnings)
		return err
	})
}

func newClassListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls", Short: "List the default class, and those that chronicles have", Args: names(0, 0)}
	format := addFormatFlag(cmd, "text", "json")
	return onSession(cmd, func(s *session.Session, _ []string) error { return listClasses(s, *format) })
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
