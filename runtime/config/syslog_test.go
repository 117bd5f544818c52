package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSyslogFromAFileAndAVariable(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tidemark.yaml")
	if err := os.WriteFile(file, []byte("syslog:\n  allow: [10.1.0.0/16, '::1']\n  story: '{app}'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	want := defaultSyslog()
	want.Allow, want.Story, want.UDP = "10.1.0.0/16,::1", "{app}", ":514"
	if cfg, _, err := Gateway.Load(file, []string{"TIDEMARK_SYSLOG_UDP=:514"}, nil); err != nil || cfg.Syslog != want {
		t.Errorf("got %+v, %v", cfg.Syslog, err)
	}
}
