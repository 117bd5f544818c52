//go:build rdma && cgo && linux

package rdma

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// patience bounds the waits for what must happen.
const patience = time.Minute

const childVariable = "TIDEMARK_TEST_LENDER"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		goleak.VerifyTestMain(m)
	} else if err := lend(os.Args[1], os.Args[2]); err != nil {
		fmt.Println(err)
	}
}

// lend is the child's part: under a limit on locked memory, it exposes a
// pattern, prints the handle, and lives until its input ends.
func lend(size, lockable string) error {
	n, _ := strconv.Atoi(size)
	if limit, _ := strconv.ParseUint(lockable, 10, 64); limit > 0 {
		if err := unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit, Max: limit}); err != nil {
			return err
		}
	}
	t, err := Open(Options{Address: netip.MustParseAddr(os.Getenv(childVariable))})
	if err != nil {
		return fmt.Errorf("open: %w", err)
	}
	h, err := t.Expose(pattern(n))
	if err != nil {
		return fmt.Errorf("expose: %w", err)
	}
	fmt.Printf("%x\n", h)
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, t.Close())
}

// startLender returns a child that runs lend, and its handle or else its error.
func startLender(t *testing.T, size, lockable int) (*os.Process, []byte, error) {
	cmd := exec.Command(os.Args[0], strconv.Itoa(size), strconv.Itoa(lockable))
	cmd.Env = append(os.Environ(), childVariable+"="+testtools.RDMAAddress(t).String())
	if lockable > 0 && os.Getuid() == 0 { // whom no limit binds
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	h, err := hex.DecodeString(strings.TrimSpace(line))
	if err != nil {
		return nil, nil, errors.New(line)
	}
	return cmd.Process, h, nil
}

func open(t testing.TB) *Transport {
	transport, err := Open(Options{Address: testtools.RDMAAddress(t)})
	must(t, err)
	t.Cleanup(func() { must(t, transport.Close()) })
	return transport
}

// pattern returns bytes without a zero, in which a misplaced stretch shows.
func pattern(size int) []byte {
	period := make([]byte, 251)
	for i := range period {
		period[i] = byte((i+size)%len(period) + 1)
	}
	return bytes.Repeat(period, size/len(period)+1)[:size]
}

func expose(t testing.TB, lender *Transport, size int) []byte {
	t.Helper()
	h, err := lender.Expose(pattern(size))
	must(t, err)
	return h
}

var errWrongBytes = errors.New("the pull succeeded with the wrong bytes")

func pullWithin(d time.Duration, puller *Transport, h []byte, size int) error {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	dst := make([]byte, size)
	err := puller.Pull(ctx, h, dst)
	if err == nil && !bytes.Equal(dst, pattern(size)) {
		return errWrongBytes
	}
	return err
}

func pull(puller *Transport, h []byte, size int) error { return pullWithin(patience, puller, h, size) }

// forge returns a handle with a change.
func forge(t *testing.T, encoded []byte, change func(*handle)) []byte {
	h, err := decodeHandle(encoded)
	must(t, err)
	change(&h)
	return h.encode()
}

func fails(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got the error %v, want one with %q", err, word)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// packetsSent is the device's own count, under the name that soft-RoCE or an adapter has for it.
func packetsSent(t *testing.T) (n uint64) {
	counters, err := Counters()
	must(t, err)
	for _, c := range counters {
		if c.Name == "sent_pkts" || c.Name == "port_xmit_packets" {
			n += c.Value
		}
	}
	return n
}

func (p *pool) inUse() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.all) - len(p.free)
}

// onlyLink returns the one link that a Transport must have.
func onlyLink(t *testing.T, puller *Transport) *link {
	t.Helper()
	puller.mu.Lock()
	defer puller.mu.Unlock()
	var all []*link
	for _, links := range puller.links {
		all = append(all, links...)
	}
	if len(all) != 1 {
		t.Fatalf("there are %d links, want 1", len(all))
	}
	return all[0]
}

func openFiles(t *testing.T) int {
	files, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(files)
}
