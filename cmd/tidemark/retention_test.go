package main

import (
	"strings"
	"testing"
)

func TestRetentionAsTyped(t *testing.T) {
	story := []string{"web", "app"}
	for typed, want := range map[string]string{
		"30d": "30d", "30D": "30d", "2w": "14d", "1y": "1y", "1.5Y": "13140h", "1y30d": "395d", "5m": "5m", "1H30M": "90m", "90s": "1m30s",
		"500MB": "500MB", "500mb": "500MB", "10gib": "10GiB", "10 GiB": "10GiB", "1.5GiB": "1536MiB", "10G": "10GB", "5Mi": "5MiB", "1234B": "1234B",
		"10GiB, 30d": "30d,10GiB", " Forever ": "forever", "7d ": "7d",
	} {
		r, err := parseRetention(typed, story)
		again, _ := parseRetention(formatLimits(r), story)
		if err != nil || formatLimits(r) != want || again != r {
			t.Errorf("%q is %s (%v), which reads as %+v; want %s", typed, formatLimits(r), err, again, want)
		}
	}
	for typed, want := range map[string]string{
		"5M": "5 minutes or 5 megabytes", "30": "30d for days or 30B for bytes", "1,000MB": "without commas", "1,5GB": "without commas",
		"0s": "keep nothing", "0GB": "keep nothing", "1d,2d": "two limits", "1GB,2GB": "two limits", "9EiB": "too large",
		"": "neither", "30d,": "neither", "6mo": "neither", "1y6m": "neither", "30d,forever": "neither", "-1GB": "neither",
	} {
		if r, err := parseRetention(typed, story); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is %+v (%v); want an error with %q", typed, r, err, want)
		}
	}
}
