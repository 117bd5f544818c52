//go:build rdma && cgo && linux

package rdma

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// long is a size whose pull lasts long enough to be interrupted.
const long = 16 << 20

// keepPulling returns once the device is busy with pulls, which go on until one fails.
func keepPulling(ctx context.Context, t *testing.T, puller *Transport, h []byte) <-chan error {
	before, failure := packetsSent(t), make(chan error, 1)
	go func() {
		var err error
		for dst := make([]byte, long); err == nil; {
			err = puller.Pull(ctx, h, dst)
		}
		failure <- err
	}()
	eventually(t, "packets flow", func() bool { return packetsSent(t) > before+100 })
	return failure
}

func TestTheLendersProcessorTakesNoPart(t *testing.T) {
	const size = 3 << 20
	lender, h, err := startLender(t, size, 0)
	must(t, err)
	puller := open(t)
	must(t, pull(puller, h, size))
	must(t, lender.Signal(syscall.SIGSTOP))
	_, err = syscall.Wait4(lender.Pid, nil, syscall.WUNTRACED, nil)
	must(t, err)
	must(t, pull(puller, h, size))

	// It does have to accept a new connection, so that runs into the deadline.
	late := open(t)
	equal(t, "a pull that has to connect times out", errors.Is(pullWithin(100*time.Millisecond, late, h, size), context.DeadlineExceeded), true)
	must(t, lender.Signal(syscall.SIGCONT))
	must(t, pull(late, h, size))
}

func TestAKilledLenderFailsAPullWithoutADeadline(t *testing.T) {
	lender, h, err := startLender(t, long, 0)
	must(t, err)
	puller := open(t)
	want := testtools.RDMAHeld(t)
	equal(t, "the lender's registrations", want[lender.Pid].Registrations, blocksFor(long)+depth)
	delete(want, lender.Pid)
	failure := keepPulling(t.Context(), t, puller, h)
	must(t, lender.Kill())
	select {
	case err := <-failure:
		t.Log(err)
	case <-time.After(patience / 4): // far less than the device takes to give up
		t.Fatal("the pull goes on")
	}
	eventually(t, "only the puller's pools are left", func() bool { return maps.Equal(testtools.RDMAHeld(t), want) })
	equal(t, "blocks in use", puller.landing.inUse(), 0)
}

func TestAnAbandonedPullWritesNoMore(t *testing.T) {
	lender, puller := open(t), open(t)
	h := expose(t, lender, long)
	for range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		failure := keepPulling(ctx, t, puller, h)
		l := onlyLink(t, puller)
		cancel()
		equal(t, "it was cancelled", errors.Is(<-failure, context.Canceled), true)
		select {
		case <-l.destroyed:
		default:
			t.Fatal("the blocks are back in the pool while their queue pair lives")
		}
		must(t, pull(puller, expose(t, lender, 2*payloadBytes), 2*payloadBytes)) // through the same blocks
	}
	equal(t, "landing blocks", puller.landing.size(), depth)
}

func TestCloseEndsAPull(t *testing.T) {
	lender, puller := open(t), open(t)
	failure := keepPulling(t.Context(), t, puller, expose(t, lender, long))
	must(t, puller.Close())
	fails(t, <-failure, "closed")
	eventually(t, "the lender has noticed", func() bool { return lender.Stats().Connections == 0 })
}

func TestAProgramStartsWithoutTheLibraries(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "librdmacm.so.1"), nil, 0o600))
	t.Setenv("LD_LIBRARY_PATH", dir)
	_, _, err := startLender(t, 1, 0)
	fails(t, err, "open:", "librdmacm.so.1", "install")
}

func TestTheLimitOnLockedMemoryIsNamed(t *testing.T) {
	_, _, err := startLender(t, 1, 64<<10)
	fails(t, err, "open:", "only 64 KiB", "ulimit -l", "LimitMEMLOCK")
	_, _, err = startLender(t, 16<<20, 8<<20)
	fails(t, err, "expose:", "only 8192 KiB", "ulimit -l", "LimitMEMLOCK")

	// A full chunk just fits the limit that most systems have.
	_, h, err := startLender(t, 4<<20, 8<<20)
	must(t, err)
	must(t, pull(open(t), h, 4<<20))
}
