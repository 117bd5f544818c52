package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var kernelPackage = regexp.MustCompile(`Depends: (linux-image-(\S+))`)

// fetch unpacks Debian's current kernel and NFS server in the user's cache,
// unless they are there. Installed, they would change how the host boots and
// start services on it.
func (m *machine) fetch(ctx context.Context) error {
	depends, err := output(ctx, "", "apt-cache", "depends", "linux-image-amd64")
	kernel := kernelPackage.FindStringSubmatch(depends)
	if kernel == nil {
		return fmt.Errorf("apt names no kernel for linux-image-amd64 (%v): this needs Debian on amd64, after `apt-get update`", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	packages := []string{kernel[1], "nfs-kernel-server", "rpcbind"}
	m.release, m.debian = kernel[2], filepath.Join(cache, "tidemark-vm", strings.Join(packages, "_"))
	if _, err := os.Stat(m.debian); err == nil {
		return nil
	}
	// Under another name until it is whole.
	if err := os.MkdirAll(filepath.Dir(m.debian), 0o755); err != nil {
		return err
	}
	fresh, err := os.MkdirTemp(filepath.Dir(m.debian), "unpacking")
	if err != nil {
		return err
	}
	defer os.RemoveAll(fresh)
	if err := m.unpack(ctx, fresh, packages...); err != nil {
		return err
	}
	if err := os.Rename(fresh, m.debian); !errors.Is(err, fs.ErrExist) { // or another checkout was quicker
		return err
	}
	return nil
}

func (m *machine) unpack(ctx context.Context, dir string, packages ...string) error {
	if err := runAll(ctx, m.scratch, append([]string{"apt-get", "download", "-qq"}, packages...)); err != nil {
		return fmt.Errorf("%w(`apt-get update` may help)", err)
	}
	debs, _ := filepath.Glob(m.path("*.deb"))
	for _, deb := range debs {
		if err := runAll(ctx, "", []string{"dpkg-deb", "--extract", deb, dir}); err != nil {
			return err
		}
	}
	return runAll(ctx, "", []string{"depmod", "--basedir", dir, m.release})
}
