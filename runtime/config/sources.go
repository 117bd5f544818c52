package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"
)

const variablePrefix = "TIDEMARK_"

// A value stays text until the sources are merged, so that a number means the
// same in each. The fields are exported for koanf, which copies by reflection.
type value struct {
	Text   string
	Origin string
}

// values is the result of merging, by key.
type values map[string]value

// cite describes a setting for a message.
func (vs values) cite(key string) string {
	v, ok := vs[key]
	if !ok {
		return key + " at its default"
	}
	return fmt.Sprintf("%s=%s (from %s)", key, v.Text, v.Origin)
}

// A layer is the values of one source, in the form that koanf takes.
type layer map[string]any

func (l layer) set(key string, v value) error {
	if err := checkKey(key); err != nil {
		return fmt.Errorf("%s: %w", v.Origin, err)
	}
	l[key] = v
	return nil
}

func gather(file string, environ, sets []string) (given values, warnings []string, err error) {
	k := koanf.New(".")
	for _, read := range []func(layer) error{
		func(l layer) (err error) {
			warnings, err = l.readFile(file)
			return err
		},
		func(l layer) error { return l.readEnviron(environ) },
		func(l layer) error { return l.readSets(sets) },
	} {
		l := layer{}
		if err := read(l); err != nil {
			return nil, nil, err
		}
		if err := k.Load(confmap.Provider(l, "."), nil); err != nil {
			return nil, nil, err
		}
	}
	given = values{}
	for key, v := range k.All() {
		given[key] = v.(value)
	}
	return given, warnings, nil
}

func (l layer) readEnviron(environ []string) error {
	for _, variable := range environ {
		name, text, _ := strings.Cut(variable, "=")
		if key, ok := variableKey(name); ok && text != "" {
			if err := l.set(key, value{text, name}); err != nil {
				return err
			}
		}
	}
	return nil
}

// variableKey returns the key that a variable names, and whether that is in one
// of the sections.
func variableKey(variable string) (key string, ok bool) {
	rest, ours := strings.CutPrefix(variable, variablePrefix)
	if !ours {
		return "", false
	}
	if slices.Contains(topKeys, canonical(rest)) {
		return canonical(rest), true
	}
	section, name, _ := strings.Cut(canonical(rest), "_")
	return section + "." + name, name != "" && slices.Contains(sections, section)
}

// misspeltVariables warns of near misses. They cannot be errors, since other
// variables share the prefix.
func misspeltVariables(environ []string) (warnings []string) {
	for _, variable := range environ {
		name, _, _ := strings.Cut(variable, "=")
		key, isSetting := variableKey(name)
		if isSetting || key == "" {
			continue
		}
		if meant := nearest(key, keys); levenshtein.ComputeDistance(key, meant) <= slipDistance {
			warnings = append(warnings, fmt.Sprintf("%s is not a setting and is ignored; did you mean %s%s?",
				name, variablePrefix, strings.ToUpper(strings.Replace(meant, ".", "_", 1))))
		}
	}
	return warnings
}

func (l layer) readSets(sets []string) error {
	for _, set := range sets {
		key, text, ok := strings.Cut(set, "=")
		if !ok {
			return fmt.Errorf("--set %q has no value; write --set role.key=value", set)
		}
		if err := l.set(canonical(key), value{text, "--set"}); err != nil {
			return err
		}
	}
	return nil
}
