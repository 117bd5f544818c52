package envtest

import (
	"bytes"
	"strconv"

	"github.com/tidemark-log/tidemark/core/env"
)

var regionCases = []script{
	{"PullCopiesTheBuffer", envCase.pullCopiesTheBuffer, lend},
	{"RevokeEndsOneExposure", envCase.revokeEndsOneExposure, lend},
	{"MalformedRegionFails", envCase.malformedRegionFails, lend},
}

// lend answers a size in a frame's head with the region of a pattern that long,
// and revokes a region in a frame's body.
func lend(e env.Env, conn env.Conn) {
	defer conn.Close()
	for {
		request, err := conn.Recv()
		if err != nil {
			return
		}
		var region env.Region
		if size, notSize := strconv.Atoi(string(request.Head)); notSize == nil {
			region, err = e.Expose(pattern(size))
		} else {
			e.Revoke(request.Body)
		}
		if err != nil || conn.Send(env.Frame{Body: region}) != nil {
			return
		}
	}
}

func (c envCase) borrow(conn env.Conn, size int) env.Region {
	c.t.Helper()
	c.ok(conn.Send(env.Frame{Head: []byte(strconv.Itoa(size))}))
	return bytes.Clone(c.recv(conn).Body)
}

func (c envCase) giveBack(conn env.Conn, r env.Region) {
	c.t.Helper()
	c.ok(conn.Send(env.Frame{Body: r}))
	c.recv(conn)
}

func (c envCase) pulls(r env.Region, size int) {
	c.t.Helper()
	dst := make([]byte, size)
	c.ok(c.Pull(r, dst, patience))
	c.that(bytes.Equal(dst, pattern(size)), "a pull of %d bytes brought others", size)
	clear(dst) // which must not reach the exposed buffer
}

func (c envCase) pullCopiesTheBuffer() {
	conn := c.dial()
	for _, size := range []int{1, 4096, 1<<20 + 1} {
		region := c.borrow(conn, size)
		c.pulls(region, size)
		c.pulls(region, size)
	}
}

func (c envCase) revokeEndsOneExposure() {
	conn := c.dial()
	revoked, kept := c.borrow(conn, 100), c.borrow(conn, 200)
	c.giveBack(conn, revoked)
	c.giveBack(conn, revoked)
	later := c.borrow(conn, 100)
	c.that(c.Pull(revoked, make([]byte, 100), patience) != nil, "pulled a revoked region")
	c.pulls(kept, 200)
	c.pulls(later, 100)
}

func (c envCase) malformedRegionFails() {
	for _, region := range []env.Region{nil, {1}, pattern(100)} {
		c.that(c.Pull(region, make([]byte, 1), patience) != nil, "pulled from %x, which nobody exposed", region)
	}
}
