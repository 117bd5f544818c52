package node

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
)

func start(t *testing.T, dir string, mustExist bool, sets ...string) (*Node, error) {
	t.Helper()
	cfg, _, err := config.Load("", nil, sets)
	check(t, err)
	network := host.NewNetwork(host.NetworkOptions{})
	t.Cleanup(network.Close)
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	return Start(t.Context(), Options{Dir: dir, MustExist: mustExist, Config: cfg, Network: network, Log: log})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOneNodeAtATimeHasADirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	if _, err := start(t, dir, true); !errors.Is(err, ErrNoData) {
		t.Fatalf("got %v, want %v", err, ErrNoData)
	}
	first, err := start(t, dir, false, "serve.keepers=2")
	check(t, err)
	if _, err := start(t, dir, false); !errors.Is(err, ErrInUse) {
		t.Errorf("got %v, want %v", err, ErrInUse)
	}
	check(t, first.Close())

	second, err := start(t, dir, true)
	check(t, err)
	if len(second.keepers) != 2 {
		t.Errorf("%d of the directory's 2 keepers run", len(second.keepers))
	}
	check(t, second.Close())
}

func TestNoKeepersDirectoryIsPassedOver(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, keeperName(1)), 0o700))
	refusal := func(phrase string) {
		t.Helper()
		if _, err := openDataDir(Options{Roles: Keeper, Dir: dir}); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %s", err, phrase)
		}
	}
	refusal("has keeper-1 but no keeper-0")
	check(t, os.Mkdir(filepath.Join(dir, keeperName(0)), 0o700))
	refusal("has 2 keepers")
}

func TestAMissingPartIsNotMadeAnew(t *testing.T) {
	dir := t.TempDir()
	for _, part := range []string{catalogName, archiveName} {
		n, err := start(t, dir, false)
		check(t, err)
		check(t, n.Close())
		path, aside := filepath.Join(dir, part), filepath.Join(t.TempDir(), part)
		check(t, os.Rename(path, aside))
		if _, err := start(t, dir, false); err == nil || !strings.Contains(err.Error(), path+" is missing") {
			t.Fatalf("without %s: %v", part, err)
		}
		check(t, os.Rename(aside, path))
	}
}
