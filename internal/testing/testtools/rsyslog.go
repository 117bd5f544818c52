package testtools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// RsyslogModule needs rsyslogd to have a module that Debian packages apart.
func RsyslogModule(t testing.TB, name string) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "rsyslog.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, "module(load=%q)\n*.* /dev/null\n", name), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command(Program(t, "rsyslogd"), "-N1", "-f", config).CombinedOutput(); err != nil {
		missing(t, "rsyslogd cannot load %s: %s", name, output)
	}
}
