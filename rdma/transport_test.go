//go:build rdma && cgo && linux

package rdma

import (
	"bytes"
	"errors"
	"net/netip"
	"os"
	"sync"
	"testing"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

func TestPullsOfEverySize(t *testing.T) {
	lender, puller := open(t), open(t)
	before, total := packetsSent(t), uint64(0)
	sizes := []int{0, 1, payloadBytes - 1, payloadBytes, payloadBytes + 1, depth*payloadBytes + 1, 5 << 20}
	for _, size := range sizes {
		h := expose(t, lender, size)
		must(t, pull(puller, h, size))
		fails(t, pull(puller, h, size+1), "bytes, not")
		lender.Revoke(h)
		total += uint64(size)
	}
	n := uint64(len(sizes))
	equal(t, "the puller", puller.Stats(), Stats{
		Registrations: 1 + depth, RegisteredBytes: (1 + depth) * blockBytes, Connections: 1, Pulls: n, PulledBytes: total, FailedPulls: n,
	})
	const largestPacket = 4096
	eventually(t, "the device has counted the packets", func() bool { return packetsSent(t)-before >= total/largestPacket })
}

func TestRevokeSparesTheConnection(t *testing.T) {
	lender, puller := open(t), open(t)
	revoked, kept := expose(t, lender, 100), expose(t, lender, 200)
	must(t, pull(puller, revoked, 100))
	before := onlyLink(t, puller)

	lender.Revoke(revoked)
	lender.Revoke(revoked)
	puller.Revoke(kept) // not its own
	equal(t, "after Revoke", errors.Is(pull(puller, revoked, 100), errRevoked), true)
	eventually(t, "the block is free", func() bool { return lender.lent.inUse() == 1 })
	later := expose(t, lender, 100)
	equal(t, "after the block's reuse", errors.Is(pull(puller, revoked, 100), errRevoked), true)

	must(t, errors.Join(pull(puller, kept, 200), pull(puller, later, 100)))
	equal(t, "the link", onlyLink(t, puller), before)
	equal(t, "blocks", lender.lent.size(), 2)
}

func TestAPullThatRacesWithRevokeIsRightOrFails(t *testing.T) {
	lender, puller := open(t), open(t)
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			for round := range 4 {
				size := 2*payloadBytes + 4*worker + round
				h, err := lender.Expose(pattern(size))
				// The first pull ends while the second is under way, and takes the buffer from it.
				second := make(chan error, 1)
				go func() { second <- pull(puller, h, size) }()
				err = errors.Join(err, pull(puller, h, size))
				lender.Revoke(h)
				if late := <-second; err != nil || late != nil && !errors.Is(late, errRevoked) {
					t.Error(err, late)
				}
			}
		})
	}
	workers.Wait()
	t.Logf("%d of 16 pulls lost the race", puller.Stats().FailedPulls)
}

func TestRevokeLeavesNothingToRead(t *testing.T) {
	lender, puller := open(t), open(t)
	const size = payloadBytes + 1000
	encoded := expose(t, lender, size)
	h, err := decodeHandle(encoded)
	must(t, err)
	// leftOver is how many bytes of the blocks a peer sees that are not zero.
	leftOver := func() (n int) {
		landing, err := puller.landing.take(t.Context(), depth)
		must(t, err)
		defer puller.landing.put(landing)
		l, err := puller.takeLink(t.Context(), h.peer)
		must(t, err)
		defer l.release()
		for _, p := range h.blocks {
			whole := make([]byte, blockBytes)
			must(t, l.read(t.Context(), []read{{p, whole}}, landing))
			n += len(whole) - bytes.Count(whole, []byte{0})
		}
		return n
	}
	equal(t, "while it is exposed", leftOver(), size+1) // and the stamp
	lender.Revoke(encoded)
	eventually(t, "the blocks are free", func() bool { return lender.lent.inUse() == 0 })
	equal(t, "afterwards", leftOver(), 0)
}

func TestPeersCannotReadWhatWasPulled(t *testing.T) {
	lender, puller := open(t), open(t)
	h := forge(t, expose(t, lender, 10), func(h *handle) { h.blocks[0] = lender.landing.all[0].place() })
	fails(t, pull(puller, h, 10), "remote access error")
	must(t, pull(puller, expose(t, lender, 20), 20))
}

func TestOnlyTheSecretAdmits(t *testing.T) {
	lender, puller := open(t), open(t)
	h := expose(t, lender, 10)
	for _, change := range []func(*handle){
		func(h *handle) { h.peer.secret[len(secret{})-1]++ },
		func(h *handle) { h.peer.secret = secret{} },
		func(h *handle) { h.peer.secret = puller.listener.self.secret },
	} {
		fails(t, pull(puller, forge(t, h, change), 10), "REJECTED")
	}
	equal(t, "refused", lender.Stats().RefusedPeers, 3)
	equal(t, "connections", lender.Stats().Connections+puller.Stats().Connections, 0)
	must(t, pull(puller, h, 10))
}

func TestRegistrationsAreBounded(t *testing.T) {
	lender := open(t)
	lender.lent.limit = 3
	first := expose(t, lender, 2*payloadBytes)
	_, err := lender.Expose(pattern(2 * payloadBytes))
	fails(t, err, "3 MiB that may be registered")
	_, err = lender.Expose(make([]byte, maxExposedBytes+1))
	fails(t, err, "the most is")

	waiter := make(chan error)
	go func() {
		_, err := lender.lent.take(t.Context(), 3)
		waiter <- err
	}()
	lender.Revoke(first)
	must(t, <-waiter)
	equal(t, "in Stats", lender.Stats().Registrations, 3+depth)
	equal(t, "in the kernel", testtools.RDMAHeld(t)[os.Getpid()].Registrations, 3+depth)
}

func TestIdleConnectionsEnd(t *testing.T) {
	lender, puller := open(t), open(t)
	h := expose(t, lender, 10)
	must(t, pull(puller, h, 10))
	onlyLink(t, puller).idle.Reset(0)
	eventually(t, "both ends have let go", func() bool { return lender.Stats().Connections+puller.Stats().Connections == 0 })
	must(t, pull(puller, h, 10))
}

func TestTheOldestPeerMakesWay(t *testing.T) {
	before := maxAccepted
	t.Cleanup(func() { maxAccepted = before })
	maxAccepted = 2
	lender, pullers := open(t), []*Transport{open(t), open(t), open(t)}
	h := expose(t, lender, 10)
	for _, puller := range pullers {
		must(t, pull(puller, h, 10))
	}
	eventually(t, "the first is cut off", func() bool { return pullers[0].Stats().Connections == 0 && lender.Stats().Connections == 2 })
	onlyLink(t, pullers[1])
	must(t, pull(pullers[0], h, 10))
}

func TestCloseGivesEverythingBack(t *testing.T) {
	must(t, open(t).Close()) // the libraries keep a few files from their first use on
	files := openFiles(t)
	lender, puller := open(t), open(t)
	h := expose(t, lender, 10)
	must(t, pull(puller, h, 10))
	equal(t, "while open", testtools.RDMAHeld(t)[os.Getpid()],
		testtools.RDMAHoldings{Registrations: 2 * (1 + depth), QueuePairs: 2, CompletionQueues: 3, Domains: 3, ConnectionIDs: 4})

	must(t, lender.Close())
	fails(t, pull(puller, h, 10), "cannot read from")
	must(t, puller.Close())
	equal(t, "after Close", testtools.RDMAHeld(t)[os.Getpid()], testtools.RDMAHoldings{})
	equal(t, "open files", openFiles(t), files)
	equal(t, "the lender", lender.Stats(), Stats{})

	lender.Revoke(h)
	_, err := lender.Expose(nil)
	fails(t, err, "closed")
	fails(t, pull(puller, h, 10), "closed")
}

func TestOpenSaysWhatIsMissing(t *testing.T) {
	device := open(t).Device()
	_, err := Open(Options{})
	fails(t, err, "IP address")
	_, err = Open(Options{Address: netip.MustParseAddr("127.0.0.1")})
	fails(t, err, "no RDMA device has the address 127.0.0.1", device)

	fakeDevices(t, map[string]string{"unreachable0/node_type": "1: CA"})
	_, err = Open(Options{Address: testtools.RDMAAddress(t)})
	fails(t, err, "no usable files for unreachable0")
	fakeDevices(t, nil)
	_, err = Open(Options{Address: testtools.RDMAAddress(t)})
	fails(t, err, "no RDMA device")
}

func BenchmarkPull(b *testing.B) {
	lender, puller := open(b), open(b)
	chunk, dst := pattern(4<<20), make([]byte, 4<<20)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		h, err := lender.Expose(chunk)
		must(b, errors.Join(err, puller.Pull(b.Context(), h, dst)))
		lender.Revoke(h)
	}
}
