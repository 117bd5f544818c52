package envtest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

var networkCases = []script{
	{"FramesArriveWhole", envCase.framesArriveWhole, echo},
	{"LargestFrameArrives", envCase.largestFrameArrives, echo},
	{"ConnectionsAreApart", envCase.connectionsAreApart, echo},
	{"CloseFailsRecv", envCase.closeFailsRecv, echo},
	{"PeerSeesClose", envCase.peerSeesClose, func(_ env.Env, conn env.Conn) { conn.Close() }},
	{"SlowPeerPushesBack", envCase.slowPeerPushesBack, func(env.Env, env.Conn) {}},
	{"OffersKeepTheirPlace", envCase.offersKeepTheirPlace, echo},
	{"MissingEndpointIsTransient", envCase.missingEndpointIsTransient, echo},
	{"EndpointOpensOnce", envCase.endpointOpensOnce, echo},
	{"ReachesItsOwnEndpoint", envCase.reachesItsOwnEndpoint, echo},
}

func echo(_ env.Env, conn env.Conn) {
	for {
		frame, err := conn.Recv()
		if err != nil || conn.Send(frame) != nil {
			conn.Close()
			return
		}
	}
}

func (c envCase) dial() env.Conn {
	c.t.Helper()
	conn, err := c.Dial(c.server, patience)
	c.ok(err)
	return conn
}

func (c envCase) recv(conn env.Conn) env.Frame {
	c.t.Helper()
	frame, err := conn.Recv()
	c.ok(err)
	return frame
}

// roundTrip sends frames to an echo, and expects them back in order.
func (c envCase) roundTrip(conn env.Conn, frames ...env.Frame) {
	c.t.Helper()
	var err error
	join := c.start(func() { err = conn.Send(frames...) })
	// All are kept until the end, to show a buffer that is used twice.
	var echoes []env.Frame
	for range frames {
		echoes = append(echoes, c.recv(conn))
	}
	join()
	c.ok(err)
	for i, want := range frames {
		got := echoes[i]
		c.that(bytes.Equal(got.Head, want.Head) && bytes.Equal(got.Body, want.Body),
			"frame %d, of %d+%d bytes, came back changed, with %d+%d", i, len(want.Head), len(want.Body), len(got.Head), len(got.Body))
	}
}

func (c envCase) framesArriveWhole() {
	var frames []env.Frame
	for _, head := range []int{0, 1, 5000} {
		for _, body := range []int{0, 2, 4096, 300_000} {
			frames = append(frames, env.Frame{Head: pattern(head), Body: pattern(body)})
		}
	}
	for i := range 1000 {
		frames = append(frames, env.Frame{Head: fmt.Append(nil, i), Body: pattern(i % 200)})
	}
	c.roundTrip(c.dial(), frames...)
}

func (c envCase) largestFrameArrives() {
	body := bytes.Repeat(pattern(1024), env.MaxFrameBytes/1024)
	c.roundTrip(c.dial(), env.Frame{Head: []byte("h"), Body: body[1:]})
}

func (c envCase) connectionsAreApart() {
	first, second := c.dial(), c.dial()
	c.ok(first.Send(env.Frame{Head: []byte("first")}))
	c.roundTrip(second, env.Frame{Head: []byte("second")})
	c.equal(string(c.recv(first).Head), "first")
	first.Close()
	c.roundTrip(second, env.Frame{Head: []byte("still there")})
}

func (c envCase) closeFailsRecv() {
	conn := c.dial()
	var err error
	join := c.startBlocked(func() { _, err = conn.Recv() })
	conn.Close()
	conn.Close()
	join()
	c.that(err != nil, "Close did not fail a blocked Recv")
	c.that(errOf(conn.Recv()) != nil, "received on a closed connection")
	c.that(conn.Send(env.Frame{}) != nil, "sent on a closed connection")
}

func (c envCase) peerSeesClose() {
	conn := c.dial()
	c.that(errOf(conn.Recv()) != nil, "received a frame that nobody sent")
	for deadline := c.Now().Add(patience); conn.Send(env.Frame{}) == nil; c.Sleep(time.Millisecond) {
		c.that(c.Now() < deadline, "Send goes on succeeding after the peer has closed")
	}
}

func (c envCase) slowPeerPushesBack() {
	const tooMany = 1024 // a gigabyte
	conn, frame := c.dial(), env.Frame{Body: make([]byte, 1<<20)}
	var err error
	sent := 0
	join := c.startBlocked(func() {
		for ; err == nil && sent < tooMany; sent++ {
			err = conn.Send(frame)
		}
	})
	for seen := -1; seen != sent; c.Sleep(20 * time.Millisecond) {
		seen = sent
	}
	c.ok(err)
	c.that(sent < tooMany, "a peer that reads nothing took %d MiB", sent)
	conn.Close()
	join()
	c.that(err != nil, "Close did not fail a blocked Send")
}

// offersKeepTheirPlace reads nothing until the connection is so full that offers are declined.
func (c envCase) offersKeepTheirPlace() {
	const frames, bodyBytes = 2000, 15_000
	conn, body := c.dial(), pattern(bodyBytes)
	var err error
	join := c.start(func() {
		for i := 0; i < frames && err == nil; i++ {
			if f := (env.Frame{Head: fmt.Append(nil, i), Body: body}); conn.Offer(f) {
				c.Sleep(0)
			} else {
				err = conn.Send(f)
			}
		}
	})
	c.Sleep(200 * time.Millisecond)
	for i := range frames {
		got := c.recv(conn)
		c.that(string(got.Head) == fmt.Sprint(i) && bytes.Equal(got.Body, body), "frame %q came in the place of %d", got.Head, i)
	}
	join()
	c.ok(err)
	conn.Close()
	c.that(!conn.Offer(env.Frame{Head: body}), "a closed connection took an offer")
}

func (c envCase) missingEndpointIsTransient() {
	_, err := c.Dial(env.Addr(strings.TrimSuffix(string(c.server), "server")+"absent"), time.Second)
	c.that(err != nil, "connected to an endpoint that nobody opened")
	c.that(!errors.Is(err, env.ErrDenied) && !errors.Is(err, env.ErrProtocol), "%v tells the caller never to try again", err)
}

func (c envCase) endpointOpensOnce() {
	c.ok(errOf(c.Listen("mine")))
	c.that(errOf(c.Listen("mine")) != nil, "opened an endpoint twice")
}

func (c envCase) reachesItsOwnEndpoint() {
	listener, err := c.Listen("mine")
	c.ok(err)
	_, endpoint := listener.Addr().Split()
	c.equal(endpoint, "mine")
	c.Go("echo", func() { echo(c, listener.Accept()) })
	conn, err := c.Dial(listener.Addr(), patience)
	c.ok(err)
	c.roundTrip(conn, env.Frame{Head: []byte("hello")})
}
