package rig

import (
	"runtime/debug"
	"slices"
)

// RaceFlags returns the flag that builds a program with the race detector, if this program has it, and otherwise none.
func RaceFlags() []string {
	info, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []string{"-race"}
	}
	return nil
}
