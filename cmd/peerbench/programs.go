package main

import (
	"bytes"
	"cmp"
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
			"tidemark": b.prepareTidemark, "nats": b.prepareNATS, "valkey": b.prepareValkey, "libhdf5": b.prepareLibhdf5,
			"rg": versionOf("rg", "--version"), "victorialogs": versionOf("victoria-logs", "-version"),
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

// versionOf is for a program on the PATH.
func versionOf(program, flag string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		text, err := output(ctx, program, flag)
		firstLine, _, _ := strings.Cut(text, "\n")
		return cmp.Or(firstLine, program), err
	}
}

func (b *bench) prepareTidemark(ctx context.Context) (string, error) {
	b.programs.tidemark = b.tidemark
	if b.tidemark != "" {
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

// prepareNATS builds the version that go.mod names. Go keeps the program in its cache.
func (b *bench) prepareNATS(ctx context.Context) (string, error) {
	tree, err := sourceTree(ctx)
	if err != nil {
		return "", err
	}
	b.programs.nats, err = output(ctx, "go", "tool", "-C", filepath.Join(tree, "cmd/peerbench"), "-n", "nats-server")
	if err != nil {
		return "", err
	}
	return output(ctx, b.programs.nats, "--version")
}

func (b *bench) prepareValkey(ctx context.Context) (_ string, err error) {
	b.programs.valkey, err = exec.LookPath("valkey-server")
	if err != nil {
		return "", err
	}
	version, err := output(ctx, b.programs.valkey, "--version")
	version, _, _ = strings.Cut(version, " sha=")
	return version, err
}

// prepareLibhdf5 compiles against the installation that h5cc belongs to. h5cc itself
// would need pkg-config.
func (b *bench) prepareLibhdf5(ctx context.Context) (string, error) {
	h5cc, err := exec.LookPath("h5cc")
	if err != nil {
		return "", err
	}
	prefix := filepath.Dir(filepath.Dir(h5cc))
	b.programs.libhdf5 = filepath.Join(b.scratch, "libhdf5")
	cc := exec.CommandContext(ctx, "cc", "-O2", "-o", b.programs.libhdf5, "-x", "c", "-",
		"-I"+prefix+"/include", "-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib", "-lhdf5")
	cc.Stdin = bytes.NewReader(libhdf5Source)
	if _, err := outputOf(cc); err != nil {
		return "", err
	}
	return output(ctx, b.programs.libhdf5, "version")
}

func sourceTree(ctx context.Context) (string, error) {
	tree, err := output(ctx, "go", "list", "-m", "-f", "{{.Dir}}", mainModule)
	if err != nil {
		return "", fmt.Errorf("servers are built from source, so run this inside Tidemark's tree: %w", err)
	}
	return tree, nil
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	out, err := outputOf(exec.CommandContext(ctx, program, args...))
	return strings.TrimSpace(string(out)), err
}

func outputOf(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return out, nil
}
