package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// The keys that have no field of their own.
const (
	keyWriteDir      = "grapher.hdf5_archive_dir"
	keyReadDir       = "player.story_files_dir"
	keyTailRetention = "keeper.tail_retention_secs"
)

// These keys have their fields outside the sections' own. A key without a dot has no section at all.
const (
	keyTransport   = "transport"
	keyArchive     = "archive"
	keyVisorMemory = "visor.memory_cap_mb"
	keyStoreMemory = "store.memory_cap_mb"
)

// slipDistance is how many edits from a known name still count as a misspelling of it.
const slipDistance = 2

var (
	sections = []string{"serve", "visor", "keeper", "grapher", "player", "store", plannerSection, syslogSection}
	topKeys  = []string{keyTransport, keyArchive}
	// keys lists every section.key, sorted.
	keys = slices.Sorted(maps.Keys(new(Config).fields()))
)

// fields maps each key to a pointer to the value that it sets, or to nil if
// it takes any text.
func (c *Config) fields() map[string]any {
	fields := map[string]any{
		keyTransport:     &c.Transport,
		keyVisorMemory:   &c.VisorMemoryCap,
		keyArchive:       &c.Archive,
		keyStoreMemory:   &c.StoreMemoryCap,
		keyWriteDir:      nil,
		keyReadDir:       nil,
		keyTailRetention: nil,
	}
	add := func(section string, values reflect.Value) {
		for field, value := range values.Fields() {
			if name := field.Tag.Get("key"); name != "" {
				fields[section+"."+name] = value.Addr().Interface()
			}
		}
	}
	for role, values := range reflect.ValueOf(c).Elem().Fields() {
		if section := role.Tag.Get("key"); section != "" {
			add(section, values)
		}
	}
	add(plannerSection, reflect.ValueOf(&c.Visor.Planner).Elem())
	return fields
}

// canonical returns a section or key as this package spells it.
func canonical(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
}

func checkSection(section string) error {
	if slices.Contains(sections, section) {
		return nil
	}
	if key := nearest(section, topKeys); levenshtein.ComputeDistance(section, key) <= slipDistance {
		return fmt.Errorf("%q is not a section; did you mean the key %s?", section, key)
	}
	for _, key := range keys {
		if strings.HasSuffix(key, "."+section) {
			return fmt.Errorf("%s is outside a section; did you mean %s?", section, key)
		}
	}
	return fmt.Errorf("unknown section %q; did you mean %s? The sections are %s",
		section, nearest(section, sections), strings.Join(sections, ", "))
}

func checkKey(key string) error {
	if slices.Contains(keys, key) {
		return nil
	}
	section, name, _ := strings.Cut(key, ".")
	if err := checkSection(section); err != nil {
		return err
	}
	if slices.Contains(topKeys, name) {
		return fmt.Errorf("unknown key %q; %s stands outside the sections", key, name)
	}
	if name == "" {
		return fmt.Errorf("%s is a section; name one of its keys", section)
	}
	return fmt.Errorf("unknown key %q; did you mean %s?", key, nearestKey(section, name))
}

func nearest(word string, candidates []string) string {
	return slices.MinFunc(candidates, func(a, b string) int {
		return cmp.Compare(levenshtein.ComputeDistance(word, a), levenshtein.ComputeDistance(word, b))
	})
}

// nearestKey goes by the name first, as the right name in the wrong section is
// a likelier slip than a name that is far off.
func nearestKey(section, name string) string {
	distance := func(key string) int {
		keySection, keyName, _ := strings.Cut(key, ".")
		d := 2 * levenshtein.ComputeDistance(name, keyName)
		if strings.HasPrefix(keyName, name) {
			d = min(d, 2) // Only the unit, or the like, is missing.
		}
		if keySection != section {
			d++
		}
		return d
	}
	current := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == keyTailRetention })
	return slices.MinFunc(current, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}
