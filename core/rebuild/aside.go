package rebuild

import (
	"slices"
	"strings"
)

// AsideSuffix ends the names of logs and checkpoints that a later epoch has outdated.
const AsideSuffix = ".old"

// formerNames returns what the manifest's files were called before any was set aside.
func formerNames(names []string) []string {
	former := make([]string, len(names))
	for i, name := range names {
		former[i] = strings.TrimSuffix(name, AsideSuffix)
	}
	slices.Sort(former)
	return slices.Compact(former)
}
