package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
)

// reloadable lists the keys that a running role takes. The node's tests compare it
// with what the roles' Reload methods do.
var reloadable = []string{
	"grapher.acceptance_window_secs",
	"grapher.watermark_report_interval_secs",
	"keeper.acceptance_window_secs",
	"keeper.archive_visibility_delay_secs",
	"keeper.max_future_secs",
	"keeper.retention_cap_mb",
	"keeper.shutdown_confirm_timeout_secs",
	"keeper.story_chunk_duration_secs",
	"keeper.tail_capacity",
	"keeper.watermark_resend_timeout_secs",
	"planner.acceptable_percentage_difference",
	"planner.chunks_hard_del_limit",
	"planner.chunks_loop_max_cps",
	"planner.chunks_loop_min_time",
	"planner.chunks_read_rep_limit",
	"planner.chunks_soft_del_limit",
	"planner.chunks_write_rep_limit",
	"planner.priority_queues_length",
	"planner.repair_strict",
	"planner.replications_delay_init",
	"planner.replications_respect_topology",
	"player.archive_scan_interval_secs",
	"player.keeper_timeout_secs",
	"store.scrub_interval_secs",
	"store.scrub_rate_mb",
}

// A Change is a key whose value differs, with both values as a file has them.
type Change struct{ Key, From, To string }

func (c Change) String() string { return fmt.Sprintf("%s from %s to %s", c.Key, c.From, c.To) }

// Reload takes from next the values that can change while the roles run, and
// returns the changes that it has taken and the changes that need a restart.
func (c *Config) Reload(next Config) (taken, deferred []Change) {
	own, offered := c.fields(), next.fields()
	for _, key := range keys {
		if !c.Daemon.uses(key) || reflect.DeepEqual(own[key], offered[key]) {
			continue
		}
		change := Change{key, format(own[key]), format(offered[key])}
		if slices.Contains(reloadable, key) {
			reflect.ValueOf(own[key]).Elem().Set(reflect.ValueOf(offered[key]).Elem())
			taken = append(taken, change)
		} else {
			deferred = append(deferred, change)
		}
	}
	if from, to := formatDir(c.ArchiveDir), formatDir(next.ArchiveDir); from != to {
		deferred = append(deferred, Change{keyWriteDir, from, to})
	}
	return taken, deferred
}

// format is the inverse of parse.
func format(field any) string {
	switch field := field.(type) {
	case *time.Duration:
		return decimal(float64(*field) / float64(time.Second))
	case *settings.Bytes:
		return decimal(float64(*field) / float64(settings.MiB))
	case *settings.Caps:
		return formatCaps(*field)
	case *string:
		return cmp.Or(*field, "none")
	default:
		return fmt.Sprint(reflect.ValueOf(field).Elem())
	}
}

func formatDir(dir string) string {
	if dir == "" {
		return "none"
	}
	return fmt.Sprintf("%q", filepath.Clean(dir))
}
