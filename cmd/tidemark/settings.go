package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/tidemark-log/tidemark/runtime/config"
)

// settingsFlags configure a node, whether it serves or works for one command.
type settingsFlags struct {
	daemon config.Daemon // Empty means every role.
	file   string
	sets   []string
}

func (s *settingsFlags) register(flags *pflag.FlagSet, condition string) {
	flags.StringVar(&s.file, "config", "", condition+"read settings from a YAML or JSON `FILE`")
	flags.StringArrayVar(&s.sets, "set", nil, condition+"set `role.key=value`; may be repeated")
}

func (s *settingsFlags) load() (config.Config, error) {
	return reportSettings(cmp.Or(s.daemon, config.AllRoles).Load(s.file, os.Environ(), s.sets))
}

// loadOver is load with defaults of the caller's.
func (s *settingsFlags) loadOver(defaults config.Config) (config.Config, error) {
	return reportSettings(defaults.Load(s.file, os.Environ(), s.sets))
}

func (s *settingsFlags) loadAgain(running config.Config) (config.Config, error) {
	// A pipe would block the server, or read as empty and so bring back the defaults.
	if info, err := os.Stat(s.file); err == nil && !info.Mode().IsRegular() {
		return config.Config{}, fmt.Errorf("%s is not a regular file, so it cannot be read again", s.file)
	}
	return reportSettings(running.LoadAgain(s.file, os.Environ(), s.sets))
}

func reportSettings(cfg config.Config, warnings []string, err error) (config.Config, error) {
	warnEach(warnings)
	return cfg, usage(err)
}
