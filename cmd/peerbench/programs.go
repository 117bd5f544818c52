package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

const mainModule = "github.com/tidemark-log/tidemark"

// programs are the paths of those that the run needs.
type programs struct {
	tidemark, nats, valkey, libhdf5 string
	// versions has what each says of itself.
	versions []string
}

// prepare finds or builds the programs of the steps, before anything is measured.
func (b *bench) prepare(ctx context.Context, steps []step) error {
	done := map[string]bool{}
	for _, s := range steps {
		family, _, _ := strings.Cut(s.system.name, "-")
		prepare := map[string]func(context.Context) (version string, err error){
			"tidemark": b.prepareTidemark,
		}[family]
		if prepare == nil || done[family] {
			continue
		}
		version, err := prepare(ctx)
		if err != nil {
			return fmt.Errorf("%s, which --systems can leave out: %w", family, err)
		}
		done[family], b.programs.versions = true, append(b.programs.versions, version)
	}
	return nil
}

func (b *bench) prepareTidemark(ctx context.Context) (string, error) {
	if b.programs.tidemark = b.tidemark; b.tidemark != "" {
		return output(ctx, b.tidemark, "version")
	}
	tree, err := sourceTree(ctx)
	if err != nil {
		return "", err
	}
	b.programs.tidemark = filepath.Join(b.scratch, "tidemark")
	args := []string{"build", "-C", tree, "-o", b.programs.tidemark}
	if b.profiles != "" {
		overlay, err := profilingOverlay(tree, b.scratch)
		if err != nil {
			return "", err
		}
		args = append(args, overlay)
	}
	if _, err := output(ctx, "go", append(args, "./cmd/tidemark")...); err != nil {
		return "", err
	}
	return output(ctx, b.programs.tidemark, "version")
}

func sourceTree(ctx context.Context) (string, error) {
	tree, err := output(ctx, "go", "list", "-m", "-f", "{{.Dir}}", mainModule)
	if err != nil {
		return "", fmt.Errorf("servers are built from source, so run this inside Tidemark's tree: %w", err)
	}
	return tree, nil
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
