package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
)

// The upper limits leave room to add a few values, or a value and the present
// time, without overflow.
const (
	maxSeconds   = 1e9
	maxMegabytes = 1e12
	maxKeepers   = 64
)

// Below the first, the catalog's own traffic could fill it. Etcd advises against more than the second.
const minQuotaMegabytes, maxQuotaMegabytes = 16, 8192

// bounds is an inclusive range, in the unit of its key.
type bounds struct{ min, max float64 }

func rangeOf(key string) bounds {
	_, name, _ := strings.Cut(key, ".")
	switch name {
	case "acceptance_window_secs", "archive_visibility_delay_secs", "archive_window_secs",
		"max_future_secs", "removal_grace_secs", "shutdown_confirm_timeout_secs":
		return bounds{0, maxSeconds}
	case "compaction_file_mb", "retention_cap_mb", "wal_cap_mb":
		return bounds{0, maxMegabytes}
	case "catalog_quota_mb":
		return bounds{minQuotaMegabytes, maxQuotaMegabytes}
	case "keepers":
		return bounds{1, maxKeepers}
	case "keeper_copies":
		return bounds{1, wire.MaxCopies}
	case "max_stories": // One replay can merge them all, and the overflow story.
		return bounds{1, wire.MaxStoriesAtOnce - 1}
	case "recording_group":
		return bounds{1, math.MaxUint32}
	}
	switch {
	case strings.HasSuffix(name, "_secs"):
		return bounds{0.001, maxSeconds}
	case strings.HasSuffix(name, "_mb"):
		return bounds{0.001, maxMegabytes}
	default:
		return bounds{1, math.MaxInt32}
	}
}

// parseKey is parse by the key's own rules.
func parseKey(key string, field any, text string) error {
	switch {
	case key == keyLabels:
		return parseLabels(field.(*string), text)
	case strings.HasPrefix(key, plannerSection+"."):
		return parseOption(field, text)
	default:
		return parse(field, text, rangeOf(key))
	}
}

// parse stores text in the value that field points to. Its error says what to
// write instead.
func parse(field any, text string, b bounds) error {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	ok := err == nil && b.min <= x && x <= b.max // This is false for NaN.
	want := "a whole number"
	switch field := field.(type) {
	case *Transport:
		return field.parse(text)
	case *Archive:
		return field.parse(text)
	case *string:
		*field, ok = strings.TrimSpace(text), true
	case *time.Duration:
		*field, want = time.Duration(scale(x, float64(time.Second))), "a number of seconds"
	case *settings.Bytes:
		*field, want = settings.Bytes(scale(x, float64(settings.MiB))), "a number of MiB"
	case *int:
		*field, ok = int(x), ok && x == math.Trunc(x)
	case *uint32:
		*field, ok = uint32(x), ok && x == math.Trunc(x)
	default:
		panic(fmt.Sprintf("config: a setting has the type %T", field))
	}
	if !ok {
		return fmt.Errorf("give %s from %s to %s", want, decimal(b.min), decimal(b.max))
	}
	return nil
}

func (t *Transport) parse(text string) error {
	*t = Transport(canonical(text))
	if *t != Auto && *t != RDMA && *t != TCP {
		return fmt.Errorf("give %s, %s or %s", Auto, RDMA, TCP)
	}
	return nil
}

// scale never rounds to zero, which often means "off".
func scale(x, unit float64) float64 {
	if x == 0 {
		return 0
	}
	return max(1, math.Round(x*unit))
}

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
