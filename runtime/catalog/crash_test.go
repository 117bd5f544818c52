package catalog

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/tidemark-log/tidemark/core/env"
)

var kills = flag.Int("kills", 10, "how many catalogs TestSurvivesKill starts and kills")

// Whatever kills or halts an etcd runs in a child, which is this test binary.
const (
	childRole = "CATALOG_TEST_ROLE"
	childDir  = "CATALOG_TEST_DIR"
)

func child(t *testing.T, role, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), childRole+"="+role, childDir+"="+dir, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// runChild commits rising numbers and prints each, until that fails.
func runChild(role, dir string) {
	fmt.Println("starting")
	c, err := Embed(dir, 0, slog.New(slog.NewTextHandler(os.Stdout, nil)))
	if err != nil {
		fmt.Println("refused:", err)
		return
	}
	// Long values take the log through many segments.
	padding := strings.Repeat(" ", 50_000)
	count, err := c.Get("count")
	for n := lastCount(string(count.Value)) + 1; err == nil; n++ {
		err = put(c, "count", strconv.Itoa(n)+padding, 0)
		if err == nil {
			fmt.Println(n)
		}
		if role == "failing" && n == 3 {
			const bytes = walSegmentBytes / 2
			err = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: bytes})
		}
	}
	fmt.Println("failed:", err)
	fmt.Println("closed:", c.Close())
}

func lastCount(output string) (count int) {
	for line := range strings.Lines(output) {
		if n, err := strconv.Atoi(strings.TrimSpace(line)); err == nil {
			count = n
		}
	}
	return count
}

func checkRecovers(t *testing.T, dir string, acknowledged int) {
	t.Helper()
	c := embedded(t, dir)
	if stored := lastCount(string(get(t, c, "count").Value)); stored < acknowledged {
		t.Errorf("%d was acknowledged, but the catalog has %d", acknowledged, stored)
	}
	must(t, put(c, "count", "0", 0))
	must(t, c.Close())
}

// killAfter returns the last count that the child acknowledged.
func killAfter(t *testing.T, dir string, delay time.Duration) int {
	cmd := child(t, "writer", dir)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	var output strings.Builder
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if lines.Text() == "starting" {
			time.AfterFunc(delay, func() { _ = cmd.Process.Kill() })
		}
		fmt.Fprintln(&output, lines.Text())
	}
	if err := cmd.Wait(); cmd.ProcessState.Exited() {
		t.Fatalf("the child ended by itself (%v):\n%s", err, &output)
	}
	return lastCount(output.String())
}

func TestSurvivesKill(t *testing.T) {
	t.Parallel()
	for i := range *kills {
		dir := t.TempDir()
		// The first kill falls in or about a first start. Every other time, so
		// does a second, in the recovery from the first.
		acknowledged := 0
		for range 1 + i%2 {
			delay := rand.N(400 * time.Millisecond >> rand.N(6))
			t.Logf("killing after %v", delay)
			acknowledged = max(acknowledged, killAfter(t, dir, delay))
		}
		checkRecovers(t, dir, acknowledged)
		must(t, os.RemoveAll(dir))
	}
}

func TestUnfinishedFirstStartIsDoneAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	h, err := claimHome(dir)
	must(t, err)
	must(t, h.release())
	must(t, os.MkdirAll(filepath.Join(dir, memberName, "snap"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, memberName, "snap", "db"), []byte("half written"), 0o600))
	checkRecovers(t, dir, 0)
}

func TestFailedWriteHaltsAndLosesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	output, err := child(t, "failing", dir).CombinedOutput()
	if err != nil {
		t.Fatalf("the child died (%v):\n%s", err, output)
	}
	for _, want := range []string{"the catalog has halted", "failed: the catalog cannot go on", syscall.EFBIG.Error(), "closed: the catalog cannot go on"} {
		if !strings.Contains(string(output), want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
	checkRecovers(t, dir, lastCount(string(output)))
}

func TestDamagedDatabaseIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, embedded(t, dir).Close())
	database, junk := filepath.Join(dir, memberName, "snap", "db"), strings.Repeat("junk", 10_000)
	must(t, os.WriteFile(database, []byte(junk), 0o600))
	output, err := child(t, "writer", dir).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "refused: cannot open the catalog in "+dir) {
		t.Errorf("the child ended with %v:\n%s", err, output)
	}
	if kept, err := os.ReadFile(database); string(kept) != junk {
		t.Errorf("the damaged file was changed (%v)", err)
	}
}

func TestHaltOnFullDiskSaysSo(t *testing.T) {
	for _, errno := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO} {
		fault := describe("failed to commit", []zap.Field{zap.Error(errors.New("file resize error: " + errno.Error()))})
		err := explain(fault)
		if errors.Is(err, env.ErrNoSpace) == errors.Is(errno, syscall.EIO) {
			t.Errorf("%v is explained as: %v", errno, err)
		}
	}
}
