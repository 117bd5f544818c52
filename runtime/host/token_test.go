package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// newUser returns the token path of a user who has no token.
func newUser(t *testing.T) string {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv(tokenVariable, "")
	path, err := TokenPath()
	must(t, err)
	return path
}

func wantToken(t *testing.T, want string) {
	t.Helper()
	if got, err := Token(); got != want || err != nil {
		t.Errorf("the token is %q (%v), want %q", got, err, want)
	}
}

func writeToken(t *testing.T, path, content string) {
	must(t, os.MkdirAll(filepath.Dir(path), dirMode))
	must(t, os.WriteFile(path, []byte(content), fileMode))
}

func TestVariableOutranksTheFile(t *testing.T) {
	path := newUser(t)
	wantToken(t, "")
	writeToken(t, path, " filed\r\n")
	wantToken(t, "filed")
	t.Setenv(tokenVariable, "given\n")
	wantToken(t, "given")
	if token, source, err := EnsureToken(); token != "given" || source != tokenVariable {
		t.Errorf("got %q from %q (%v)", token, source, err)
	}
}

func TestRacingServersAgreeOnOneToken(t *testing.T) {
	path, tokens := newUser(t), make([]string, 8)
	var servers sync.WaitGroup
	for i := range tokens {
		servers.Go(func() {
			token, source, err := EnsureToken()
			tokens[i] = token
			if err != nil || source != path {
				t.Errorf("got a token from %q (%v)", source, err)
			}
		})
	}
	servers.Wait()
	tokens = slices.Compact(tokens)
	if len(tokens) != 1 || len(tokens[0]) < 26 {
		t.Errorf("the tokens are %q", tokens)
	}
	wantToken(t, tokens[0])
	wantMode(t, path, 0o600)
	if left := tree(t, filepath.Dir(path)); len(left) != 2 {
		t.Errorf("drafts were left behind: %q", left)
	}
}

func TestServerGetsNoEmptyToken(t *testing.T) {
	path := newUser(t)
	writeToken(t, path, "\n")
	if _, _, err := EnsureToken(); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("an empty file gave %v", err)
	}
	t.Setenv("HOME", "")
	wantToken(t, "")
	if _, _, err := EnsureToken(); err == nil || !strings.Contains(err.Error(), tokenVariable) {
		t.Errorf("a user without a home got %v", err)
	}
}
