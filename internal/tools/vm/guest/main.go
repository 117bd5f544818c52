//go:build vm

// Command guest is the first process of the machine that package vm boots. It
// sets up soft-RoCE and an NFS server, runs the tests and ends the machine.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

func main() {
	// The kernel hands the settings on its command line that it does not know to the first process.
	if os.Getpid() != 1 || os.Getenv("TIDEMARK_GUEST") == "" {
		log.Fatal("this program takes over the machine that it runs on: use `make test-vm`")
	}
	verdict := "passed"
	if err := work(); err != nil {
		verdict = err.Error()
		fmt.Println(verdict)
	}
	if port, err := os.OpenFile("/dev/ttyS1", os.O_WRONLY, 0); err == nil {
		fmt.Fprintln(port, verdict)
		drain(port)
	}
	drain(os.Stdout)
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF)
}

// drain waits until a serial port has sent everything.
func drain(port *os.File) { _ = unix.IoctlSetInt(int(port.Fd()), unix.TCSBRK, 1) }

func work() error {
	for _, setUp := range []func() error{setUpSystem, setUpRDMA, setUpNFS} {
		if err := setUp(); err != nil {
			return fmt.Errorf("cannot set up the guest: %w", err)
		}
	}
	args, failure := os.ReadFile("/tests/args")
	binaries, _ := filepath.Glob("/tests/*.test")
	passed := 0
	for _, binary := range binaries {
		n, err := runTests(binary, strings.FieldsFunc(string(args), func(r rune) bool { return r == '\n' }))
		passed, failure = passed+n, errors.Join(failure, err)
	}
	if failure == nil && passed == 0 {
		return errors.New("no test ran")
	}
	return failure
}

// runTests returns how many passed. The guest has all that they need, so a skip is a failure.
func runTests(binary string, args []string) (int, error) {
	var out bytes.Buffer
	cmd := exec.Command(binary, append([]string{"-test.v", "-test.timeout=6m", "-test.parallel=8"}, args...)...)
	cmd.Stdout = io.MultiWriter(os.Stdout, &out)
	cmd.Stderr = cmd.Stdout
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("%s: %w", filepath.Base(binary), err)
	}
	if strings.Contains(out.String(), "--- SKIP") {
		return 0, fmt.Errorf("%s skipped a test", filepath.Base(binary))
	}
	return strings.Count(out.String(), "--- PASS"), nil
}
