package sim_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// pair is two processes on two hosts, and a connection from a to b.
type pair struct {
	*sim.World
	t         testing.TB
	a, b      *sim.Process
	near, far env.Conn
	got       []byte // the heads of the frames that b has read
	end       error  // of b's reading
}

func connect(t testing.TB, seed uint64) *pair {
	w := newWorld(t, seed)
	n := &pair{World: w, t: t, a: idle(w.NewHost("a")), b: idle(w.NewHost("b"))}
	listener := must(n.b.Listen("x"))
	equal(t, listener.Addr(), "b/x")
	run(t, w, n.a, func() { n.near = must(n.a.Dial("b/x", time.Second)) })
	run(t, w, n.b, func() { n.far = listener.Accept() })
	return n
}

func (n *pair) reading() *pair {
	n.b.Go("read", func() {
		for n.end == nil {
			var f env.Frame
			f, n.end = n.far.Recv()
			n.got = append(n.got, f.Head...)
		}
	})
	return n
}

// send has a send a frame for each byte.
func (n *pair) send(heads string) (err error) {
	run(n.t, n.World, n.a, func() {
		for i := 0; i < len(heads) && err == nil; i++ {
			err = n.near.Send(env.Frame{Head: []byte{heads[i]}})
		}
	})
	return err
}

func (n *pair) settle() string {
	ok(n.RunFor(time.Minute))
	return string(n.got)
}

func (n *pair) dial(addr env.Addr) (took time.Duration, err error) {
	start := n.Now()
	run(n.t, n.World, n.a, func() { _, err = n.a.Dial(addr, 5*time.Second) })
	return n.Now() - start, err
}

func TestFrameFaults(t *testing.T) {
	for kind, c := range map[string]struct {
		faults sim.NetFaults
		want   []string
	}{
		"none":        {sim.NetFaults{Delay: sim.Range{Max: time.Second}}, []string{"12"}},
		"net.loss":    {sim.NetFaults{Loss: 0.5}, []string{"", "1", "2", "12"}},
		"net.reorder": {sim.NetFaults{Reorder: 0.5}, []string{"12", "21"}},
		"net.repeat":  {sim.NetFaults{Repeat: 1, Delay: sim.Range{Min: time.Second, Max: time.Second}}, []string{"1212", "1221"}},
	} {
		t.Run(kind, func(t *testing.T) {
			counted := 0
			outcomes(t, func(seed uint64) string {
				n := connect(t, seed).reading()
				n.SetNetFaults(c.faults)
				ok(n.send("12"))
				defer func() { counted += n.Stats().Faults[kind] }()
				return n.settle()
			}, c.want...)
			equal(t, counted > 0, kind != "none")
		})
	}
}

func TestResetBreaksBothEnds(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		n := connect(t, seed).reading()
		n.SetNetFaults(sim.NetFaults{Reset: 1})
		is(t, n.send("12"), sim.ErrReset)
		got := n.settle()
		is(t, n.end, sim.ErrReset)
		return got
	}, "", "1")
}

func TestCloseComesAfterTheFrames(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		n := connect(t, seed)
		ok(n.send("123"))
		n.near.Close()
		n.settle()
		got := n.reading().settle()
		is(t, n.end, io.EOF)
		return got
	}, "123")
}

func TestCrashResetsAndMayLoseFrames(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		n := connect(t, seed).reading()
		ok(n.send("1"))
		n.a.Crash()
		got := n.settle()
		is(t, n.end, sim.ErrReset)
		return got
	}, "", "1")
}

func TestPowerCutIsSilentUntilTheHostIsBack(t *testing.T) {
	n := connect(t, 1)
	n.b.Host().PowerCut()
	var err error
	n.a.Go("read", func() { _, err = n.near.Recv() })
	ok(n.send("1"))
	took, dialErr := n.dial("b/x")
	is(t, dialErr, sim.ErrTimedOut)
	equal(t, took, 5*time.Second)
	is(t, err, nil)

	idle(n.b.Host())
	ok(n.send("2"))
	n.settle()
	is(t, err, sim.ErrReset)
}

func TestDialOutcomes(t *testing.T) {
	n := connect(t, 1)
	n.b.Pause(day)
	is(t, errOf(n.dial("b/x")), nil)
	is(t, errOf(n.dial("/x")), sim.ErrRefused)
	mentions(t, errOf(n.dial("c/x")), "no such host")

	n.Block(n.b.Host(), n.a.Host())
	is(t, errOf(n.dial("b/x")), sim.ErrTimedOut)
	n.After(time.Second, n.UnblockAll)
	took, err := n.dial("b/x")
	is(t, err, nil)
	between(t, took, time.Second, 2*time.Second)

	n.b.Crash()
	took, err = n.dial("b/x")
	is(t, err, sim.ErrRefused)
	between(t, took, 1, time.Millisecond)
	must(idle(n.b.Host()).Listen("x"))
	is(t, errOf(n.dial("b/x")), nil)
}

func TestBlockLosesOneWay(t *testing.T) {
	n := connect(t, 1).reading()
	n.Block(n.a.Host(), n.b.Host())
	ok(n.send("1"))
	run(t, n.World, n.b, func() { ok(n.far.Send(env.Frame{Head: []byte("back")})) })
	run(t, n.World, n.a, func() { equal(t, string(must(n.near.Recv()).Head), "back") })
	n.settle()
	n.Unblock(n.a.Host(), n.b.Host())
	ok(n.send("2"))
	equal(t, n.settle(), "2")
}

func TestClogHoldsAndKeepsOrder(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		n := connect(t, seed).reading()
		n.Clog(n.a.Host(), n.b.Host(), 90*time.Second)
		ok(n.send("123"))
		equal(t, n.settle(), "")
		n.Clog(n.a.Host(), n.b.Host(), 45*time.Second)
		ok(n.send("456"))
		return n.settle()
	}, "123456")
}

func TestSendWaitsForTheReader(t *testing.T) {
	n, sent := connect(t, 1), 0
	n.SetNetFaults(sim.NetFaults{WindowBytes: 10_000})
	n.a.Go("send", func() {
		for ; sent < 100; sent++ {
			ok(n.near.Send(env.Frame{Head: []byte("h"), Body: make([]byte, 1000)}))
		}
	})
	n.settle()
	equal(t, sent, 10)
	equal(t, len(n.reading().settle()), 100)
}

func TestOversizedFrameIsRefused(t *testing.T) {
	n := connect(t, 1)
	run(t, n.World, n.a, func() {
		mentions(t, n.near.Send(env.Frame{Head: []byte{0}, Body: make([]byte, env.MaxFrameBytes)}), "too large")
	})
}

func TestPull(t *testing.T) {
	buf := bytes.Repeat([]byte("0123456789"), 100)
	revokeMidway := func(n *pair, r env.Region) { n.After(1500*time.Millisecond, func() { n.b.Revoke(r) }) }
	for name, c := range map[string]struct {
		faults  sim.NetFaults
		disturb func(*pair, env.Region)
		want    []string
	}{
		"paused owner":      {disturb: func(n *pair, _ env.Region) { n.b.Pause(day) }, want: []string{"right"}},
		"dead owner":        {disturb: func(n *pair, _ env.Region) { n.b.Crash() }, want: []string{sim.ErrRevoked.Error()}},
		"unpowered":         {disturb: func(n *pair, _ env.Region) { n.b.Host().PowerCut() }, want: []string{"timed out"}},
		"clogged":           {disturb: func(n *pair, _ env.Region) { n.Clog(n.b.Host(), n.a.Host(), day) }, want: []string{"timed out"}},
		"revoked by others": {disturb: func(n *pair, r env.Region) { n.a.Revoke(r) }, want: []string{"right"}},
		"revoked midway":    {sim.NetFaults{PullGarbage: 0.5}, revokeMidway, []string{"wrong", sim.ErrRevoked.Error()}},
		"failing":           {sim.NetFaults{PullFail: 0.5}, func(*pair, env.Region) {}, []string{"right", sim.ErrReset.Error()}},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes(t, func(seed uint64) string {
				n, dst := connect(t, seed), make([]byte, len(buf))
				c.faults.Delay = sim.Range{Min: time.Second, Max: time.Second}
				n.SetNetFaults(c.faults)
				region := must(n.b.Expose(buf))
				c.disturb(n, region)
				var err error
				run(t, n.World, n.a, func() { err = n.a.Pull(region, dst, 5*time.Second) })
				switch {
				case err != nil:
					return fmt.Sprint(errors.Unwrap(err))
				case slices.Equal(dst, buf):
					return "right"
				default:
					return "wrong"
				}
			}, c.want...)
		})
	}
}

func TestACrashAfterAnOfferWaitsUntilTheTaskGivesWay(t *testing.T) {
	n := connect(t, 1).reading()
	steps := 0
	n.a.Go("offer", func() {
		for !n.near.Offer(env.Frame{Head: []byte("x")}) {
		}
		n.a.CrashAfter(1)
		n.a.Now()
		steps++
		n.a.Sleep(time.Millisecond)
		steps++
	})
	is(t, n.RunFor(time.Second), nil)
	equal(t, steps, 1)
	equal(t, n.a.Alive(), false)
}
