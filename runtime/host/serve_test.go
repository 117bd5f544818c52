package host

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/runtime/ration"
)

func wantText(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func dialRaw(t testing.TB, hostPort env.Addr) net.Conn {
	socket, err := net.Dial("tcp", string(hostPort))
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(patience)))
	return socket
}

// admitted returns a connection to "x" on which a test can write what it likes.
func admitted(t testing.TB, n *Network, hostPort env.Addr) net.Conn {
	s, err := n.dialStream(t.Context(), string(hostPort), "x")
	must(t, err)
	return s.conn
}

// listenToAll is listen with a task for each connection, which it then closes.
func listenToAll(t testing.TB, n *Network, serve func(env.Conn)) {
	listen(t, n, func(c env.Conn) {
		c.(*conn).process.Go("serve", func() {
			defer c.Close()
			serve(c)
		})
	})
}

func wantEcho(t testing.TB, n *Network, hostPort env.Addr, size int) {
	t.Helper()
	withConn(t, n, hostPort+"/x", func(_ *Process, c env.Conn) {
		defer c.Close()
		must(t, c.Send(env.Frame{Body: make([]byte, size)}))
		if f, err := c.Recv(); len(f.Body) != size || err != nil {
			t.Errorf("%d bytes came back as %d (%v)", size, len(f.Body), err)
		}
	})
}

func wantHangUp(t testing.TB, conn net.Conn) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(patience)))
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the server did not hang up")
	}
}

func TestPortOutlivesGarbageAtEveryStage(t *testing.T) {
	noise := make([]byte, 4*maxStrangerBytes)
	_, _ = rand.Read(noise)
	longHello := append([]byte("\x16\x03\x01\x40\x00\x01\x00\xff\xff"), make([]byte, 16<<10-4)...)
	for name, route := range map[string]route{"TCP": overTCP, "TLS": overTLS} {
		t.Run(name, func(t *testing.T) {
			server, client, hostPort := route(t)
			listenToAll(t, server, echo)
			for _, opening := range [][]byte{nil, {22}, longHello, greeting(), preface("x"), preface(regionsEndpoint)} {
				socket := dialRaw(t, hostPort)
				_, _ = socket.Write(append(opening, noise...)) // it may hang up before the end
				wantHangUp(t, socket)
			}
			conn := admitted(t, client, hostPort)
			must(t, errOf(conn.Write(bytes.Repeat([]byte{0xff}, lengthsBytes))))
			wantHangUp(t, conn)
			wantEcho(t, client, hostPort, 100)
		})
	}
}

func TestFloodOfStrangersIsBoundedAndShutsNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client, hostPort := overDialLocal(t)
		listenToAll(t, server, echo)
		early, start := admitted(t, client, hostPort), time.Now()
		var open atomic.Int32
		for range ration.MaxStrangers + 100 {
			socket, err := server.DialLocal(t.Context(), "")
			must(t, err)
			open.Add(1)
			go func() {
				_, _ = socket.Read(make([]byte, 1))
				open.Add(-1)
			}()
		}
		wantEcho(t, client, hostPort, 100)
		synctest.Wait()
		if open.Load() >= ration.MaxStrangers || time.Since(start) != ration.StrangerGrace {
			t.Errorf("a client got in after %v, beside %d strangers", time.Since(start), open.Load())
		}
		must(t, errOf(early.Write(encodeFrames(t, env.Frame{}))))
		must(t, errOf(readByte(early)))
	})
}

func TestStalledFrameEndsItsConnection(t *testing.T) {
	long := encodeFrames(t, env.Frame{Body: make([]byte, 4<<20)})
	for name, tc := range map[string]struct {
		first, each int // bytes at once, and in every second after that
		arrives     bool
	}{
		"InItsLengths":    {3, 0, false},
		"AfterItsLengths": {lengthsBytes, 0, false},
		"HalfWay":         {len(long) / 2, 0, false},
		"Trickle":         {len(long) / 2, 1 << 10, false},
		"SlowButSteady":   {0, 64 << 10, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, client, hostPort := overDialLocal(t)
				ended := make(chan error, 1)
				listenToAll(t, server, func(c env.Conn) { ended <- errOf(c.Recv()) })
				conn, rest, start := admitted(t, client, hostPort), bytes.NewBuffer(long), time.Now()
				for n := tc.first; len(ended) == 0 && time.Since(start) < time.Hour; n = tc.each {
					_, _ = conn.Write(rest.Next(n))
					time.Sleep(time.Second)
					synctest.Wait()
				}
				if len(ended) == 0 {
					t.Fatal("the server still waits")
				}
				if err, took := <-ended, time.Since(start); (err == nil) != tc.arrives || !tc.arrives && took != stallTimeout {
					t.Errorf("Recv gave %v after %v", err, took)
				}
				if !server.longFrames.TryAcquire(longFramesBytes) {
					t.Error("the frame has kept its room")
				}
			})
		})
	}
}

func TestIdleConnectionOutlastsTheDeadlineOfItsLastFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client, hostPort := overDialLocal(t)
		listen(t, server, echo)
		withConn(t, client, hostPort+"/x", func(p *Process, c env.Conn) {
			for range 2 {
				must(t, c.Send(env.Frame{Body: make([]byte, 1<<20)}))
				must(t, errOf(c.Recv()))
				p.Sleep(time.Hour)
			}
		})
	})
}

func TestClientThatStopsReadingIsDroppedButAServerMayPushBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client, hostPort := overDialLocal(t)
		frame, sent := env.Frame{Body: make([]byte, 1<<20)}, make(chan error, 1)
		p := listen(t, server, func(c env.Conn) {
			c.(*conn).process.Sleep(time.Hour)
			must(t, errOf(c.Recv()))
			sent <- c.Send(frame)
		})
		withConn(t, client, hostPort+"/x", func(_ *Process, c env.Conn) { must(t, c.Send(frame)) })
		if err := <-sent; err == nil || p.Now().Sub(1) != time.Hour+stallTimeout {
			t.Errorf("Send gave %v after %v", err, p.Now().Sub(1))
		}
	})
}

func TestOneTokensStalledFramesDelayNoOthers(t *testing.T) {
	const size = longFramesBytes / 8
	begun := encodeFrames(t, env.Frame{Body: make([]byte, size)})[:2*bufferBytes]
	synctest.Test(t, func(t *testing.T) {
		server, client, hostPort := overDialLocal(t)
		listenToAll(t, server, echo)
		stalling, start := withToken(t, client, MintToken("secret", 7)), time.Now()
		for range 16 {
			must(t, errOf(admitted(t, stalling, hostPort).Write(begun)))
			must(t, errOf(admitted(t, client, hostPort).Write(begun[:lengthsBytes])))
		}
		synctest.Wait()
		wantEcho(t, withToken(t, client, MintToken("secret", 8)), hostPort, size)
		if time.Since(start) > 0 {
			t.Errorf("a long frame waited %v", time.Since(start))
		}
	})
}

func TestOneTokensConnectionsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client, hostPort := overDialLocal(t)
		listenToAll(t, server, echo)
		seven := withToken(t, client, MintToken("secret", 7))
		for range maxBearerStreams - 1 {
			server.shares.join(&stream{proved: 7, life: t.Context()})
		}
		last := admitted(t, seven, hostPort)
		wantError(t, tryDial(t, seven, hostPort+"/x"), errCrowded)
		wantEcho(t, withToken(t, client, MintToken("secret", 8)), hostPort, 100)
		must(t, last.Close())
		synctest.Wait()
		wantEcho(t, seven, hostPort, 100)
	})
}
