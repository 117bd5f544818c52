package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// The guest's root is an initramfs, which is far quicker to read under emulation than any disk or share.

// modules are those that the guest loads, and those that its kernel then asks for.
var modules = []string{
	"virtio_pci", "virtio_blk", "virtio_rng", "ext4", "crc32c_generic",
	"dummy", "veth", "crc32_generic", "rdma_rxe", "rdma_ucm", "nfsd", "nfsv3", "nfsv4",
}

// fromHost are patterns of the installed files that the guest needs, beside the libraries that those need.
var fromHost = []string{
	"/bin/ip", "/usr/bin/rdma", "/sbin/modprobe",
	"/usr/lib/x86_64-linux-gnu/librdmacm.so.1", "/usr/lib/x86_64-linux-gnu/libibverbs/librxe-*.so", "/etc/libibverbs.d/rxe.driver",
	"/etc/netconfig", "/etc/protocols", "/etc/services",
}

// fromPackages is the same for the packages that fetch has unpacked.
var fromPackages = []string{"/sbin/rpcbind", "/usr/sbin/exportfs", "/usr/sbin/rpc.mountd", "/usr/sbin/rpc.nfsd", "/lib/modules/*/modules.*"}

var (
	moduleLine  = regexp.MustCompile(`(?m)^insmod \S*?(/lib/modules/\S+)`)
	libraryLine = regexp.MustCompile(`(/\S+) \(0x`)
	missingLine = regexp.MustCompile(`(\S+) => not found`)
)

func (m *machine) build(ctx context.Context) error {
	const tags, small = "-tags=rdma,vm", "-ldflags=-s"
	return runAll(ctx, "",
		[]string{"go", "build", tags, small, "-o", m.path("root", "init"), "./internal/tools/vm/guest"},
		[]string{"go", "build", tags, small, "-o", m.path("root", "bin", "tidemark"), "./cmd/tidemark"},
		[]string{"go", "test", "-c", tags, small, "-o", m.path("root", "tests") + "/", "./rdma", "./internal/tools/vm/tests"})
}

// pack makes the initramfs, and the disk that the NFS server exports.
func (m *machine) pack(ctx context.Context) error {
	closure, err := output(ctx, "", "modprobe", append([]string{"--dirname", m.debian, "--set-version", m.release, "--show-depends", "--all"}, modules...)...)
	if err != nil {
		return err
	}
	err = errors.Join(
		m.add("/", fromHost),
		m.add(m.debian, append(matches(moduleLine, closure), fromPackages...)),
		m.addLibraries(ctx),
		m.addTestData(),
		os.WriteFile(m.path("root", "tests", "args"), []byte(strings.Join(m.args, "\n")), 0o644))
	if err != nil {
		return err
	}
	return runAll(ctx, m.path("root"),
		[]string{"sh", "-c", "find . | cpio --create --quiet --format=newc --owner=0:0 >../initramfs"},
		[]string{"mke2fs", "-q", "-t", "ext4", "../disk", "1G"})
}

// add copies the files that match patterns under a root to the same places in the guest.
func (m *machine) add(root string, patterns []string) error {
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		if len(paths) == 0 {
			return fmt.Errorf("there is no %s: `make test-vm` installs what is needed", filepath.Join(root, pattern))
		}
		for _, path := range paths {
			if err := copyFile(path, m.path("root", strings.TrimPrefix(path, root))); err != nil {
				return err
			}
		}
	}
	return nil
}

// addLibraries adds the shared libraries of all that the guest has so far.
func (m *machine) addLibraries(ctx context.Context) error {
	// ldd fails for each file that has no libraries, which is no fault.
	needed, err := output(ctx, m.path("root"), "sh", "-c", "find . -type f ! -path './lib/modules/*' -exec ldd {} + || true")
	if missing := matches(missingLine, needed); len(missing) > 0 {
		return fmt.Errorf("the libraries %q are missing: `make test-vm` installs what is needed", missing)
	}
	return errors.Join(err, m.add("/", matches(libraryLine, needed)))
}

func (m *machine) addTestData() error {
	data := os.Getenv("TIDEMARK_TEST_DATA")
	if _, err := os.Stat(filepath.Join(data, "loghub")); data == "" || err != nil {
		return nil
	}
	return os.CopyFS(m.path("root", "data", "loghub"), os.DirFS(filepath.Join(data, "loghub")))
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, content, 0o755))
}

// matches returns the first group of each match.
func matches(re *regexp.Regexp, text string) (found []string) {
	for _, match := range re.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}
