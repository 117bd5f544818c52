package host

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const tokenVariable = "TIDEMARK_TOKEN"

// TokenPath returns where the user's token file belongs.
func TokenPath() (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(config, "tidemark", "token"), nil
}

// Token returns the access token in TIDEMARK_TOKEN, or else the token in the
// user's token file, or else "".
func Token() (string, error) {
	if token := tokenFromEnvironment(); token != "" {
		return token, nil
	}
	path, err := TokenPath()
	if err != nil {
		return "", nil // A user without a home has no file.
	}
	token, err := readToken(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return token, err
}

// EnsureToken is Token for a server: it makes the file if there is no token.
// The source is the name of the variable or the path of the file.
func EnsureToken() (token, source string, err error) {
	token, source = tokenFromEnvironment(), tokenVariable
	if token == "" {
		source, err = TokenPath()
		if err == nil {
			token, err = ensureTokenFile(source)
		}
	}
	if err != nil {
		return "", "", fmt.Errorf("no access token: %w; put that right, or set %s", err, tokenVariable)
	}
	if bearer := credentialOf(token).bearer; bearer != 0 {
		return "", "", fmt.Errorf("%s has token %d, which is a client's; a server needs the cluster's own", source, bearer)
	}
	return token, source, nil
}

func tokenFromEnvironment() string { return strings.TrimSpace(os.Getenv(tokenVariable)) }

func readToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	return strings.TrimSpace(string(content)), err
}

func ensureTokenFile(path string) (string, error) {
	token, err := readToken(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = createToken(path)
		if err == nil {
			token, err = readToken(path)
		}
	}
	if err == nil && token == "" {
		return "", fmt.Errorf("%s is empty, and must be filled or removed", path)
	}
	return token, err
}

// createToken links a finished file into place. Unlike a rename, that leaves
// alone the token of a server that got there first.
func createToken(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".token-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(rand.Text() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
