package settings

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func eachField(visit func(role string, field reflect.StructField, value reflect.Value)) {
	for _, defaults := range []any{DefaultVisor(), DefaultKeeper(), DefaultGrapher(), DefaultPlayer()} {
		for field, value := range reflect.ValueOf(defaults).Fields() {
			visit(reflect.TypeOf(defaults).Name(), field, value)
		}
	}
}

// A configuration that is carried over from ChronoLog counts on these.
func TestChronoLogsKeysHaveItsDefaults(t *testing.T) {
	got := map[string]any{}
	eachField(func(role string, field reflect.StructField, value reflect.Value) {
		got[role+" "+field.Tag.Get("key")] = value.Interface()
	})
	for key, want := range map[string]any{
		"Keeper story_chunk_duration_secs":       10 * time.Second,
		"Keeper acceptance_window_secs":          15 * time.Second,
		"Keeper watermark_resend_timeout_secs":   300 * time.Second,
		"Keeper archive_visibility_delay_secs":   10 * time.Second,
		"Keeper shutdown_confirm_timeout_secs":   150 * time.Second,
		"Keeper retention_cap_mb":                Bytes(4096 << 20),
		"Keeper tail_capacity":                   65536,
		"Grapher story_chunk_duration_secs":      30 * time.Second,
		"Grapher acceptance_window_secs":         60 * time.Second,
		"Grapher watermark_report_interval_secs": time.Second,
		"Player archive_scan_interval_secs":      5 * time.Second,
		"Player archive_window_secs":             30 * time.Second,
		"Player keeper_timeout_secs":             5 * time.Second,
	} {
		if got[key] != want {
			t.Errorf("%s: got %v, want %v", key, got[key], want)
		}
	}
}

func TestAKeyIsUsedOnceAndNamesItsUnit(t *testing.T) {
	seen := map[string]bool{}
	eachField(func(role string, field reflect.StructField, _ reflect.Value) {
		key := field.Tag.Get("key")
		if key == "" {
			return
		}
		isTime, isSize := field.Type == reflect.TypeFor[time.Duration](), field.Type == reflect.TypeFor[Bytes]()
		if seen[role+key] || strings.HasSuffix(key, "_secs") != isTime || strings.HasSuffix(key, "_mb") != isSize {
			t.Errorf("%s.%s is a %s with the key %s", role, field.Name, field.Type, key)
		}
		seen[role+key] = true
	})
}

func TestWhatNoKeyCanSetHasADefault(t *testing.T) {
	eachField(func(role string, field reflect.StructField, value reflect.Value) {
		// The program that assembles the roles sets these two, and zero has a meaning.
		assembled := field.Name == "Fleeting" || field.Name == "OpenFiles"
		if field.Tag.Get("key") == "" && value.IsZero() && !assembled {
			t.Errorf("%s.%s is zero", role, field.Name)
		}
	})
}

func TestTheDefaultsFitOneAnother(t *testing.T) {
	keeper, grapher := DefaultKeeper(), DefaultGrapher()
	if windows := grapher.Window + grapher.Acceptance; keeper.ResendTimeout <= windows || keeper.ShutdownTimeout < windows {
		t.Errorf("a keeper gives up before the grapher's windows of %v have passed", windows)
	}
	if keeper.Group != grapher.Group || keeper.Group != DefaultPlayer().Group || keeper.Group == 0 {
		t.Error("the roles are not in one recording group")
	}
}
