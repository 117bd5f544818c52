package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version returns what Go recorded at the build: a tag, or a date and a commit.
func version() string {
	release := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		release = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", release, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  names(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(stdout, "tidemark version", version())
			return err
		},
	}
}
