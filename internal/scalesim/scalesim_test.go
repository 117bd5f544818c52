package scalesim

import (
	"testing"
	"time"
)

func TestASteadyLoadChangesNothingInTheCatalog(t *testing.T) {
	const nodes, windows = 12, 2
	phases, err := Run(Config{Nodes: nodes, Keepers: 6, Graphers: 2, Copies: 2, Steady: windows * 30 * time.Second, Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	start, steady := phases[0].Counts, phases[1].Counts
	if start[CatalogCommits] < nodes || steady[CatalogCommits] != 0 {
		t.Errorf("%d commits at the start, and %d later", start[CatalogCommits], steady[CatalogCommits])
	}
	if steady[ArchiveFiles] != nodes*windows {
		t.Errorf("%d files, want one for each story and window", steady[ArchiveFiles])
	}
	if steady[KeeperFrames] < 2*steady[Events] || steady[Events] < nodes*55 {
		t.Errorf("%d events took %d messages", steady[Events], steady[KeeperFrames])
	}
}

func TestASiteWithTooFewKeepersIsRefused(t *testing.T) {
	if _, err := Run(Config{Nodes: 1, Keepers: 3, Graphers: 2, Copies: 2, Steady: time.Second}); err == nil {
		t.Error("it ran")
	}
}
