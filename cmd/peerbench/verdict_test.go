package main

import (
	"slices"
	"strings"
	"testing"
)

func rated(row, system string, rates ...uint64) (rounds []sample) {
	for _, rate := range rates {
		rounds = append(rounds, sample{Row: row, System: system, Events: rate, Seconds: 1})
	}
	return rounds
}

func TestVerdicts(t *testing.T) {
	r := report{Samples: slices.Concat(
		rated(rowAppend, "tidemark", 9000, 1000, 900), rated(rowAppend, "minlog", 2000),
		rated(rowAppend, "valkey", 100), rated(rowAppend, "nats-fast", 200, 300),
		rated(rowAppendLarge, "tidemark", 50), rated(rowAppendLarge, "valkey", 50), rated(rowAppendLarge, "nats-fast", 80),
		rated(rowReplay, "tidemark", 7),
		[]sample{
			{Row: rowOne, System: "tidemark", P50: 3}, {Row: rowOne, System: "minlog", P50: 2},
			{Row: rowStories, System: "tidemark", Events: 500, Seconds: 1, CutShort: true},
		},
	)}
	want := []verdict{
		{"Appends of 128 B, to the best peer in any mode", "NATS, not syncing, fast batches", 4, "≥ 5", false},
		{"Appends of 128 B, to the limit", "minimal log", 0.5, "≥ 0.35", true},
		{"Appends of 4 KiB, to the best peer that syncs", "Valkey, syncing", 1, "> 1", false},
		{"One append's p50, to the limit", "minimal log", 1.5, "≤ 1.3", false},
		{"The rate of 10,000 stories (cut short, so not sustained)", "one story", 0.5, "≥ 0.25", false},
	}
	if got := r.judge(); !slices.Equal(got, want) {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
	if r.Failures = []string{"a peer failed"}; r.judge() != nil {
		t.Error("an incomplete run was judged")
	}
}

func TestTablesGiveTheMedianAndTheRange(t *testing.T) {
	var text strings.Builder
	r := report{Scale: 1, Samples: rated(rowAppend, "tidemark", 1_234_567, 990_000, 2_000_000)}
	want := "| system | events a second | events |\n|---|---|---|\n| Tidemark | 1,230,000 (990,000–2,000,000) | 1,230,000 |\n"
	if err := r.writeMarkdown(&text); err != nil || !strings.Contains(text.String(), want) {
		t.Errorf("got %v and\n%s", err, &text)
	}
}
