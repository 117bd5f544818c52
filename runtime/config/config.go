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
	"strings"

	"github.com/tidemark-log/tidemark/core/settings"
)

// Daemon is the command that runs a process, and the name of its section.
type Daemon string

// The daemons. All but the first run one role.
const (
	AllRoles Daemon = "serve"
	Visor    Daemon = "visor"
	Keeper   Daemon = "keeper"
	Grapher  Daemon = "grapher"
	Player   Daemon = "player"
	Store    Daemon = "store"
	Gateway  Daemon = "gateway"
)

// Transport is how chunks travel from keepers to graphers.
type Transport string

// The values of the key transport.
const (
	Auto Transport = "auto"
	RDMA Transport = "rdma"
	TCP  Transport = "tcp"
)

// Config is the settings of every role in a process. A field's tag is its
// section.
type Config struct {
	Daemon    Daemon
	Transport Transport
	Archive   Archive

	Serve   Serve            `key:"serve"`
	Visor   settings.Visor   `key:"visor"`
	Keeper  settings.Keeper  `key:"keeper"`
	Grapher settings.Grapher `key:"grapher"`
	Player  settings.Player  `key:"player"`
	Store   settings.Store   `key:"store"`
	Syslog  Syslog           `key:"syslog"`
	// These are visor.memory_cap_mb and store.memory_cap_mb. Only the garbage collector goes by them.
	VisorMemoryCap, StoreMemoryCap settings.Bytes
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
func Default() Config { return AllRoles.defaults() }

func (d Daemon) defaults() Config {
	c := Config{
		Daemon:         d,
		Transport:      Auto,
		Archive:        InDirectory,
		Serve:          Serve{Keepers: 1, MemoryCap: 512 * settings.MiB},
		Visor:          settings.DefaultVisor(),
		Keeper:         settings.DefaultKeeper(),
		Grapher:        settings.DefaultGrapher(),
		Player:         settings.DefaultPlayer(),
		Store:          settings.DefaultStore(),
		Syslog:         defaultSyslog(),
		VisorMemoryCap: 256 * settings.MiB,
		StoreMemoryCap: 256 * settings.MiB,
	}
	if d != AllRoles {
		c.Visor.KeeperCopies = 2
	}
	c.shareMemory(nil)
	return c
}

// Load is that of AllRoles.
func Load(file string, environ []string, sets []string) (cfg Config, warnings []string, err error) {
	return AllRoles.Load(file, environ, sets)
}

// Load returns the daemon's defaults overridden by a YAML or JSON file, ours or
// ChronoLog's ("" for none), then by the TIDEMARK_<ROLE>_<KEY> variables in
// environ, which has the form of os.Environ, then by sets, each of which is
// role.key=value. Other daemons' keys are checked too, since they share the file.
func (d Daemon) Load(file string, environ []string, sets []string) (cfg Config, warnings []string, err error) {
	return d.defaults().Load(file, environ, sets)
}

// Load is its daemon's, with c in place of the defaults.
func (c Config) Load(file string, environ []string, sets []string) (cfg Config, warnings []string, err error) {
	return c.load(nil, file, environ, sets)
}

// LoadAgain is Load for a daemon that runs with c. A cap list or a limit on
// deletions that would stop a start keeps the value that c has.
func (c Config) LoadAgain(file string, environ []string, sets []string) (cfg Config, warnings []string, err error) {
	return c.Daemon.defaults().load(&c.Visor.Planner, file, environ, sets)
}

func (c Config) load(inForce *settings.Planner, file string, environ []string, sets []string) (cfg Config, warnings []string, err error) {
	given, warnings, err := gather(file, environ, sets)
	if err != nil {
		return Config{}, nil, err
	}
	cfg = c
	if err := cmp.Or(cfg.assign(given), cfg.checkGroups(given), cfg.checkArchive(given)); err != nil {
		return Config{}, nil, err
	}
	adjusted, err := cfg.resolvePlanner(given, inForce)
	if err != nil {
		return Config{}, nil, err
	}
	cfg.ArchiveDir, err = c.Daemon.archiveDir(given)
	if err != nil {
		return Config{}, nil, err
	}
	cfg.shareMemory(given)
	return cfg, slices.Concat(warnings, misspeltVariables(environ), cfg.warnings(given), adjusted), nil
}

// uses reports whether a key means anything to the daemon.
func (d Daemon) uses(key string) bool {
	switch section, _, _ := strings.Cut(key, "."); section {
	case keyTransport:
		return d == AllRoles || d == Keeper || d == Grapher
	case keyArchive:
		return d == AllRoles || d == Grapher || d == Player
	case plannerSection:
		return d == AllRoles || d == Visor
	case syslogSection:
		return d == AllRoles || d == Gateway
	case string(Store):
		return d == Store
	default:
		return d == AllRoles || section == string(d)
	}
}

// MemoryCap returns the memory that the process's roles may use together.
func (c *Config) MemoryCap() settings.Bytes {
	switch c.Daemon {
	case Visor:
		return c.VisorMemoryCap
	case Store:
		return c.StoreMemoryCap
	case Keeper:
		return c.Keeper.MemoryCap
	case Grapher:
		return c.Grapher.MemoryCap
	case Player:
		return c.Player.MemoryCap
	default:
		return max(c.Serve.MemoryCap, c.Keeper.MemoryCap*settings.Bytes(c.Serve.Keepers)+c.Grapher.MemoryCap+c.Player.MemoryCap)
	}
}

func (c *Config) assign(given values) error {
	fields := c.fields()
	for _, key := range keys {
		v, ok := given[key]
		if _, isCaps := fields[key].(*settings.Caps); !ok || fields[key] == nil || isCaps { // resolvePlanner reads the cap lists.
			continue
		}
		if err := parseKey(key, fields[key], v.Text); err != nil {
			return fmt.Errorf("%s: %s is %q; %w", v.Origin, key, v.Text, err)
		}
	}
	return nil
}

// GatewayMemory returns the gateway's budget: an eighth of the cap in serve, and a quarter in a process of its own.
func (c *Config) GatewayMemory() settings.Bytes {
	if c.Daemon == AllRoles {
		return c.Serve.MemoryCap / 8
	}
	return c.Serve.MemoryCap / 4
}

// shareMemory leaves a quarter of the cap for the gateway, the catalog and connections.
func (c *Config) shareMemory(given values) {
	if c.Daemon != AllRoles {
		return
	}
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

func (c *Config) checkGroups(given values) error {
	if c.Daemon == AllRoles && (c.Keeper.Group != c.Grapher.Group || c.Keeper.Group != c.Player.Group) {
		return fmt.Errorf("the recording groups differ: %s, %s, %s; give all three the same number",
			given.cite("keeper.recording_group"), given.cite("grapher.recording_group"), given.cite("player.recording_group"))
	}
	return nil
}

// archiveDir prefers a daemon's own key, as hosts may mount the archive in different places.
func (d Daemon) archiveDir(given values) (string, error) {
	written, read := given[keyWriteDir].Text, given[keyReadDir].Text
	switch {
	case !d.uses(keyArchive):
		return "", nil
	case written == "" || d == Player:
		return cmp.Or(read, written), nil
	case d == AllRoles && read != "" && filepath.Clean(read) != filepath.Clean(written):
		return "", fmt.Errorf("%s and %s differ; name one directory, or leave one of them out",
			given.cite(keyWriteDir), given.cite(keyReadDir))
	default:
		return written, nil
	}
}

func (c *Config) warnings(given values) []string {
	var warnings []string
	if v, ok := given[keyTailRetention]; ok {
		warnings = append(warnings, fmt.Sprintf("%s: %s is obsolete and ignored; remove it", v.Origin, keyTailRetention))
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
