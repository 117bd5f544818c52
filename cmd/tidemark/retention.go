package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

const retentionForms = "an age such as 30d or 1y, a size such as 500MB or 10GiB, both with a comma between, forever, or for a story inherit"

// parseRetention reads what a user typed, for a scope of one or two names.
func parseRetention(text string, scope []string) (r client.Retention, err error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "forever":
		return r, nil
	case "inherit":
		if len(scope) < 2 {
			return r, usagef("only a story can inherit a retention; for a chronicle, forever keeps everything")
		}
		return client.Retention{Inherit: true}, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		limit, err := parseLimit(strings.TrimSpace(part))
		if err == nil && (limit.Age > 0 && r.Age > 0 || limit.Bytes > 0 && r.Bytes > 0) {
			err = errors.New("it has two limits of one kind; give one age, one size or both")
		}
		if err != nil {
			return r, usagef("cannot read the retention %q: %w", text, err)
		}
		r.Age, r.Bytes = r.Age+limit.Age, r.Bytes+limit.Bytes
	}
	return r, nil
}

// parseLimit reads an age or a size. A misreading would delete events, so it never guesses.
func parseLimit(text string) (client.Retention, error) {
	age, isAge := lines.ParseAge(strings.ToLower(text))
	bytes, err := humanize.ParseBytes(text)
	isSize := err == nil && (!isAge || !strings.HasSuffix(text, "m")) // To the library, 5m is megabytes.
	number := strings.TrimSpace(strings.TrimSuffix(text, "M"))
	switch {
	case !isAge && !isSize:
		return client.Retention{}, fmt.Errorf("%q is neither an age nor a size; write %s", text, retentionForms)
	case isAge && isSize:
		return client.Retention{}, fmt.Errorf("%q may be %s minutes or %[2]s megabytes; write %[2]sm or %[2]sMB, and months in days", text, number)
	case isSize && strings.Trim(text, "0123456789.") == "":
		return client.Retention{}, fmt.Errorf("%q has no unit, so it may be an age or a size; write %[1]sd for days or %[1]sB for bytes, and numbers without commas", text)
	case isAge && age == 0, isSize && bytes == 0:
		return client.Retention{}, fmt.Errorf("%q would keep nothing; forever sets no limit, and 'tidemark destroy' deletes all", text)
	case isAge:
		return client.Retention{Age: age}, nil
	case bytes > math.MaxInt64:
		return client.Retention{}, fmt.Errorf("%q is too large; forever sets no limit", text)
	default:
		return client.Retention{Bytes: int64(bytes)}, nil
	}
}

// formatLimits returns text that parseRetention reads as the same limits.
func formatLimits(r client.Retention) string {
	var limits []string
	if r.Age > 0 {
		limits = append(limits, formatAge(r.Age))
	}
	if r.Bytes > 0 {
		limits = append(limits, formatSize(r.Bytes))
	}
	return cmp.Or(strings.Join(limits, ","), "forever")
}

type unit struct {
	size int64
	name string
}

func formatAge(age time.Duration) string {
	const day = int64(24 * time.Hour)
	return cmp.Or(inWhole(int64(age), unit{365 * day, "y"}, unit{day, "d"}, unit{int64(time.Hour), "h"}, unit{int64(time.Minute), "m"}), age.String())
}

func formatSize(bytes int64) string {
	return inWhole(bytes, unit{1 << 40, "TiB"}, unit{1e12, "TB"}, unit{1 << 30, "GiB"}, unit{1e9, "GB"},
		unit{1 << 20, "MiB"}, unit{1e6, "MB"}, unit{1 << 10, "KiB"}, unit{1e3, "kB"}, unit{1, "B"})
}

// inWhole writes an amount in the first unit that leaves no fraction, or returns "".
func inWhole(amount int64, units ...unit) string {
	for _, u := range units {
		if amount%u.size == 0 {
			return strconv.FormatInt(amount/u.size, 10) + u.name
		}
	}
	return ""
}
