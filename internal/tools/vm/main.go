// Command vm runs the tests that need a kernel with RDMA and an NFS server, in
// an emulated machine that it builds from Debian's packages. Its arguments go
// to the test binaries. `make test-vm` installs what it needs, and runs it from
// the root of the repository.
//
// The guest has no network card, and sees none of the host's files.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// guestTimeout ends a guest that hangs. Its tests time out sooner, and say where.
const guestTimeout = 15 * time.Minute

func main() {
	log.SetFlags(0)
	log.SetPrefix("vm: ")
	if err := test(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func test(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Debian keeps depmod, modprobe and mke2fs off an ordinary user's path.
	_ = os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	scratch, err := os.MkdirTemp("", "tidemark-vm")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	m := machine{scratch: scratch, args: args}
	for _, step := range []struct {
		name string
		do   func(context.Context) error
	}{
		{"fetching the kernel and the NFS server", m.fetch},
		{"building the tests", m.build},
		{"packing the guest", m.pack},
		{"running the guest", m.run},
	} {
		began := time.Now()
		if err := step.do(ctx); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		log.Printf("%s took %.0f s", step.name, time.Since(began).Seconds())
	}
	return nil
}

// machine is a guest in the making.
type machine struct {
	scratch string
	args    []string // for the tests
	debian  string   // where the packages are unpacked
	release string   // of the kernel
}

func (m *machine) path(names ...string) string {
	return filepath.Join(append([]string{m.scratch}, names...)...)
}

// run boots the guest, which writes its output to one serial port and its verdict to another.
func (m *machine) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, guestTimeout)
	defer cancel()
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64",
		"-nodefaults", "-display", "none", "-no-reboot", "-nic", "none", "-accel", "tcg", "-smp", "2", "-m", "3G",
		"-cpu", "Westmere", // has the instructions for CRCs and AES, and no AVX, which is slow to emulate
		"-kernel", filepath.Join(m.debian, "boot", "vmlinuz-"+m.release), "-initrd", "initramfs",
		"-append", "console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 cryptomgr.notests TIDEMARK_GUEST=1",
		"-drive", "file=disk,format=raw,if=virtio,cache=unsafe", "-device", "virtio-rng-pci",
		"-serial", "stdio", "-serial", "file:verdict")
	qemu.Dir, qemu.Stdout, qemu.Stderr = m.scratch, os.Stdout, os.Stderr
	if err := qemu.Run(); err != nil {
		return errors.Join(err, ctx.Err())
	}
	verdict, err := os.ReadFile(m.path("verdict"))
	switch verdict := strings.TrimSpace(string(verdict)); {
	case err != nil || verdict == "passed":
		return err
	case verdict == "":
		return errors.New("it stopped before the tests had ended")
	default:
		return errors.New(verdict)
	}
}

// output runs a program in a directory, and returns what it prints.
func output(ctx context.Context, dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}

// runAll runs commands in a directory, up to the first that fails.
func runAll(ctx context.Context, dir string, commands ...[]string) error {
	for _, c := range commands {
		if _, err := output(ctx, dir, c[0], c[1:]...); err != nil {
			return err
		}
	}
	return nil
}
