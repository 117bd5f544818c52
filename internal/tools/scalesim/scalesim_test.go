package scalesim

import (
	"testing"
	"time"
)

func TestASteadyLoadCostsTheCatalogOneCommitASecondForEachVisor(t *testing.T) {
	const nodes, graphers, windows, seconds = 12, 2, 2, 60
	// Each visor stores how far the WALs have got. A few commits lose a race or keep the time.
	// Each grapher copies that to the archive's mark, as often.
	const commits, marks = visors * seconds * 11 / 10, graphers * seconds
	phases, err := Run(Config{Nodes: nodes, Keepers: 6, Graphers: graphers, Copies: 2, Steady: seconds * time.Second, Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	start, steady := phases[0].Counts, phases[1].Counts
	if start[CatalogCommits] < nodes || steady[CatalogCommits] > commits {
		t.Errorf("%d commits at the start, and %d later", start[CatalogCommits], steady[CatalogCommits])
	}
	if files := steady[ArchiveFiles]; files <= nodes*windows || files > nodes*windows+marks {
		t.Errorf("%d files, want one for each story and window, and the marks", steady[ArchiveFiles])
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
