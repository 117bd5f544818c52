package host

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

func expose(t testing.TB, p *Process, size int) (r env.Region, buf []byte) {
	buf = make([]byte, size)
	_, _ = rand.Read(buf)
	run(t, p, func() {
		var err error
		r, err = p.Expose(buf)
		must(t, err)
	})
	return r, buf
}

// tryPull also checks the bytes of a pull that succeeds.
func tryPull(t testing.TB, p *Process, r env.Region, want []byte) (err error) {
	t.Helper()
	got := make([]byte, len(want))
	run(t, p, func() { err = p.Pull(r, got, patience) })
	if err == nil && !bytes.Equal(got, want) {
		t.Error("a pull brought other bytes")
	}
	return err
}

// countDials returns a Network like n, and how often it has dialled.
func countDials(t testing.TB, n *Network) (*Network, *atomic.Int32) {
	o, dials := n.options, new(atomic.Int32)
	o.Dial = func(ctx context.Context, hostPort string) (net.Conn, error) {
		dials.Add(1)
		return n.options.Dial(ctx, hostPort)
	}
	return newNetwork(t, o), dials
}

func TestOwnAddressIsAdvertisedAndStaysInMemory(t *testing.T) {
	n, dials := countDials(t, newNetwork(t, NetworkOptions{Advertise: "local:1", Dial: newNetwork(t, NetworkOptions{}).DialLocal}))
	p := newProcess(t, n)
	run(t, p, func() {
		l, err := p.Listen("x")
		must(t, err)
		if l.Addr() != "local:1/x" {
			t.Errorf("the address is %s", l.Addr())
		}
		must(t, errOf(p.Dial(l.Addr(), patience)))
	})
	r, buf := expose(t, p, 100)
	must(t, tryPull(t, p, r, buf))
	run(t, p, func() { p.Revoke(r) })
	wantError(t, tryPull(t, p, r, buf), errRevoked)
	if dials.Load() != 0 {
		t.Errorf("it dialled %d times", dials.Load())
	}
}

func TestPullsShareAStreamUntilItIdles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client, _ := overDialLocal(t)
		client, dials := countDials(t, client)
		owner, puller := newProcess(t, server), newProcess(t, client)
		for _, size := range []int{0, 1, stepBytes, 3*stepBytes + 1} {
			r, buf := expose(t, owner, size)
			must(t, tryPull(t, puller, r, buf))
			synctest.Wait()
			run(t, owner, func() { owner.Revoke(r) })
			wantError(t, tryPull(t, puller, r, buf), errRevoked)
			time.Sleep(idleTimeout / 2)
		}
		if dials.Load() != 1 {
			t.Errorf("it dialled %d times", dials.Load())
		}
		time.Sleep(idleTimeout)
		if client.idle.take("local") != nil {
			t.Error("an idle stream is kept for ever")
		}
	})
}

func TestPullReachesAPeerThatHasRestarted(t *testing.T) {
	var server *Network
	puller := newProcess(t, newNetwork(t, NetworkOptions{Token: "secret", Dial: func(ctx context.Context, _ string) (net.Conn, error) {
		return server.DialLocal(ctx, "")
	}}))
	var earlier env.Region
	for range 2 {
		server, _, _ = overDialLocal(t)
		r, buf := expose(t, newProcess(t, server), 100)
		must(t, tryPull(t, puller, r, buf))
		if earlier != nil {
			wantError(t, tryPull(t, puller, earlier, buf), errRevoked)
		}
		earlier = r
		server.Close()
	}
}

func TestPullOfTheWrongSizeSpoilsNoLaterOne(t *testing.T) {
	server, client, _ := overTCP(t)
	r, buf := expose(t, newProcess(t, server), 100)
	puller := newProcess(t, client)
	wantText(t, tryPull(t, puller, r, buf[:99]), "100 bytes, not 99")
	must(t, tryPull(t, puller, r, buf))
}

func TestOnlyTheClustersTokenPulls(t *testing.T) {
	server, client, _ := overTCP(t)
	r, buf := expose(t, newProcess(t, server), 100)
	for _, token := range []string{"", "other", MintToken("secret", 7)} {
		wantError(t, tryPull(t, newProcess(t, withToken(t, client, token)), r, buf), ErrToken)
	}
}

// beginPull asks for a region and reads only its size.
func beginPull(t testing.TB, n *Network, encoded env.Region) *stream {
	r, err := parseRegion(encoded)
	must(t, err)
	s, err := n.dialStream(t.Context(), r.hostPort, regionsEndpoint)
	must(t, err)
	must(t, errOf(s.conn.Write(r.id[:])))
	must(t, errOf(io.ReadFull(s.conn, make([]byte, 8))))
	return s
}

func TestRevokeCutsOffAStalledPull(t *testing.T) {
	for name, route := range map[string]route{"TCP": overTCP, "TLS": overTLS} {
		t.Run(name, func(t *testing.T) {
			server, client, _ := route(t)
			owner := newProcess(t, server)
			r, buf := expose(t, owner, 32<<20) // more than sockets hold
			s := beginPull(t, client, r)
			run(t, owner, func() { owner.Revoke(r) })
			sent := bytes.Clone(buf)
			clear(buf)
			if got, _ := io.ReadAll(s.conn); len(got) == len(sent) || !bytes.HasPrefix(sent, got) {
				t.Errorf("%d bytes came, some of them after the buffer was taken back", len(got))
			}
		})
	}
}

func TestRevokeWaitsForNoPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client, _ := overDialLocal(t)
		owner := newProcess(t, server)
		r, _ := expose(t, owner, 8*stepBytes)
		beginPull(t, client, r)
		synctest.Wait()
		start := time.Now()
		run(t, owner, func() { owner.Revoke(r) })
		if time.Since(start) > 0 {
			t.Errorf("Revoke waited %v", time.Since(start))
		}
	})
}

func TestPullEndsWhileThePeerIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client, _ := overDialLocal(t)
		puller, r := newProcess(t, client), region{hostPort: "local"}.encode()
		silentPeer := func() {
			near, _ := net.Pipe()
			client.idle.put("local", client.newStream(near, false))
		}
		silentPeer()
		start := time.Now()
		wantError(t, tryPull(t, puller, r, nil), context.DeadlineExceeded)
		if time.Since(start) != patience {
			t.Errorf("the pull took %v", time.Since(start))
		}

		silentPeer()
		time.AfterFunc(time.Second, puller.Stop)
		wantError(t, puller.Run(t.Context(), func() { _ = puller.Pull(r, nil, time.Hour) }), ErrStopped)
		if waited := time.Since(start) - patience; waited != time.Second {
			t.Errorf("Stop ended the pull after %v", waited)
		}
	})
}

func BenchmarkPull(b *testing.B) {
	for name, route := range routes {
		b.Run(name, func(b *testing.B) {
			server, client, _ := route(b)
			r, buf := expose(b, newProcess(b, server), 8<<20)
			puller, dst := newProcess(b, client), make([]byte, len(buf))
			b.SetBytes(int64(len(buf)))
			b.ReportAllocs()
			run(b, puller, func() {
				for b.Loop() {
					must(b, puller.Pull(r, dst, patience))
				}
			})
		})
	}
}
