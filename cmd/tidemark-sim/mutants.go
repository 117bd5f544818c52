package main

import "github.com/spf13/cobra"

func mutantsCommand() *cobra.Command { return &cobra.Command{Use: "mutants"} }
