// Package config gathers a process's settings from a file, the environment and
// the command line, and checks them.
//
// This package is implementation and may change.
package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tidemark-log/tidemark/core/settings"
)

// Config is the settings of every role in a process. A field's tag is its
// section.
type Config struct {
	Serve   Serve            `key:"serve"`
	Visor   settings.Visor   `key:"visor"`
	Keeper  settings.Keeper  `key:"keeper"`
	Grapher settings.Grapher `key:"grapher"`
	Player  settings.Player  `key:"player"`
	// ArchiveDir is both grapher.hdf5_archive_dir and player.story_files_dir,
	// or "" if neither is set.
	ArchiveDir string
}

// Serve configures the process that runs every role.
type Serve struct {
	Keepers int `key:"keepers"`
	// MemoryCap is shared by the roles that have no cap of their own.
	MemoryCap settings.Bytes `key:"memory_cap_mb"`
}

// Default returns what Load does when nothing is set.
func Default() Config {
	c := Config{
		Serve:   Serve{Keepers: 1, MemoryCap: 512 * settings.MiB},
		Visor:   settings.DefaultVisor(),
		Keeper:  settings.DefaultKeeper(),
		Grapher: settings.DefaultGrapher(),
		Player:  settings.DefaultPlayer(),
	}
	c.shareMemory(nil)
	return c
}

// Load returns the defaults overridden by a YAML or JSON file, ours or
// ChronoLog's ("" for none), then by the TIDEMARK_<ROLE>_<KEY> variables in
// environ, which has the form of os.Environ, then by sets, each of which is
// role.key=value.
func Load(file string, environ []string, sets []string) (cfg Config, warnings []string, err error) {
	given, warnings, err := gather(file, environ, sets)
	if err != nil {
		return Config{}, nil, err
	}
	cfg = Default()
	if err := cfg.assign(given); err != nil {
		return Config{}, nil, err
	}
	if err := cfg.check(given); err != nil {
		return Config{}, nil, err
	}
	if cfg.ArchiveDir, err = archiveDir(given); err != nil {
		return Config{}, nil, err
	}
	cfg.shareMemory(given)
	return cfg, slices.Concat(warnings, misspeltVariables(environ), cfg.warnings(given)), nil
}

func (c *Config) assign(given values) error {
	fields := c.fields()
	for _, key := range keys {
		v, ok := given[key]
		if !ok || fields[key] == nil {
			continue
		}
		if err := parse(fields[key], v.Text, rangeOf(key)); err != nil {
			return fmt.Errorf("%s: %s is %q; %w", v.Origin, key, v.Text, err)
		}
	}
	return nil
}

// shareMemory leaves a quarter of the cap for the catalog, connections and the
// garbage collector's slack.
func (c *Config) shareMemory(given values) {
	share := func(key string, limit *settings.Bytes, size settings.Bytes) {
		if _, own := given[key]; !own {
			*limit = size
		}
	}
	eighth := c.Serve.MemoryCap / 8
	share("keeper.memory_cap_mb", &c.Keeper.MemoryCap, 2*eighth/settings.Bytes(c.Serve.Keepers))
	share("grapher.memory_cap_mb", &c.Grapher.MemoryCap, 3*eighth)
	share("player.memory_cap_mb", &c.Player.MemoryCap, eighth)
}

func (c *Config) check(given values) error {
	if c.Visor.KeeperCopies != 1 {
		return fmt.Errorf("%s is not supported by this release; set it to 1", given.cite("visor.keeper_copies"))
	}
	if c.Keeper.Group != c.Grapher.Group || c.Keeper.Group != c.Player.Group {
		return fmt.Errorf("the recording groups differ: %s, %s, %s; give all three the same number",
			given.cite("keeper.recording_group"), given.cite("grapher.recording_group"), given.cite("player.recording_group"))
	}
	return nil
}

func archiveDir(given values) (string, error) {
	written, read := given[keyWriteDir].Text, given[keyReadDir].Text
	if written == "" {
		return read, nil
	}
	if read != "" && filepath.Clean(read) != filepath.Clean(written) {
		return "", fmt.Errorf("%s and %s differ; name one directory, or leave one of them out",
			given.cite(keyWriteDir), given.cite(keyReadDir))
	}
	return written, nil
}

func (c *Config) warnings(given values) []string {
	var warnings []string
	if v, ok := given[keyTailRetention]; ok {
		warnings = append(warnings, fmt.Sprintf("%s: %s is obsolete and ignored; remove it", v.Origin, keyTailRetention))
	}
	if v, ok := given[keyArchiveWindow]; ok {
		warnings = append(warnings, fmt.Sprintf(
			"%s: %s has no effect on the daemons, which find files through the manifest", v.Origin, keyArchiveWindow))
	}
	if filepath.Clean(c.ArchiveDir) == templateArchive {
		warnings = append(warnings, fmt.Sprintf(
			"%s: the archive is in %s, as in ChronoLog's template, and the system may empty that; name a directory that lasts",
			cmp.Or(given[keyWriteDir].Origin, given[keyReadDir].Origin), templateArchive))
	}
	if windows := c.Grapher.Window + c.Grapher.Acceptance; c.Keeper.ResendTimeout <= windows {
		warnings = append(warnings, fmt.Sprintf(
			"keeper.watermark_resend_timeout_secs (%s) is not above grapher.story_chunk_duration_secs plus "+
				"grapher.acceptance_window_secs (%s), so keepers will resend chunks that are only waiting to be written; raise it",
			decimal(c.Keeper.ResendTimeout.Seconds()), decimal(windows.Seconds())))
	}
	return warnings
}
