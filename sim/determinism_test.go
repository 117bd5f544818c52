package sim_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// bustle is a few hosts that use every part of the world under every fault.
type bustle struct {
	*sim.World
	hosts   []*sim.Host
	live    map[*sim.Host]*sim.Process
	shared  *sim.Disk
	catalog *sim.Catalog
}

func playBustle(t testing.TB, seed uint64, trace io.Writer, span time.Duration) *sim.World {
	w := sim.New(seed, trace)
	defer w.Close()
	w.TraceSteps = true
	b := &bustle{World: w, live: map[*sim.Host]*sim.Process{}, shared: w.NewHost("nfs").NewDisk(), catalog: w.NewCatalog()}
	w.SetNetFaults(sim.NetFaults{Loss: 0.02, Repeat: 0.02, Reorder: 0.02, Reset: 0.02, PullFail: 0.1, PullGarbage: 0.5})
	b.catalog.SetFaults(sim.CatalogFaults{LostRequest: 0.02, LostReply: 0.02, LateCommit: 0.02, Timeout: time.Second / 4})
	for i := range 3 {
		h := w.NewHost(fmt.Sprint("h", i))
		d := h.NewDisk()
		d.SetFaults(sim.DiskFaults{EIO: 0.02, EACCES: 0.02, ENOSPC: 0.02, LostSync: 0.02, AfterEffect: 0.02, Misread: 0.02, Slow: 0.01})
		b.hosts = append(b.hosts, h)
		b.start(h, d)
	}
	b.disturb()
	if err := w.RunFor(span); err != nil {
		t.Fatal(err)
	}
	return w
}

func (b *bustle) anyHost() *sim.Host { return b.hosts[b.Rand().IntN(len(b.hosts))] }

func (b *bustle) disturb() {
	h := b.anyHost()
	faults := []func(){
		h.PowerCut, b.shared.PowerCut, b.UnblockAll, func() { b.catalog.ExpireLeases(time.Hour) },
		func() { b.live[h].CrashAfter(1 + b.Rand().IntN(20)) },
		func() { b.live[h].Pause(time.Second) },
		func() { b.Block(h, b.anyHost()) },
		func() { b.Clog(h, b.anyHost(), time.Second) },
		func() { h.SetDrift(b.Rand().IntN(1000)) },
		func() { h.StepClock(-time.Hour) },
	}
	faults[b.Rand().IntN(len(faults))]()
	b.After(time.Second, b.disturb)
}

func (b *bustle) start(h *sim.Host, d *sim.Disk) {
	b.live[h] = h.Start(h.Name(), func(p *sim.Process) {
		nfs, catalog := p.MountNFS(b.shared, sim.NFSOptions{ForeignLookup: 0.5, Stall: 0.001}), p.Connect(b.catalog)
		repeat(p, "disk", func() error { return churn(p, p.Mount(d)) })
		repeat(p, "nfs", func() error { return churn(p, nfs) })
		repeat(p, "catalog", func() error { return claim(p, catalog) })
		repeat(p, "borrow", func() error { return borrow(p, env.Addr(b.anyHost().Name()+"/x")) })
		for l := must(p.Listen("x")); ; {
			conn := l.Accept()
			p.Go("lend", func() { lend(p, conn) })
		}
	})
	b.live[h].OnExit(func() { b.After(time.Second/2, func() { b.start(h, d) }) })
}

func repeat(e env.Env, name string, work func() error) {
	e.Go(name, func() {
		for {
			if err := work(); err != nil {
				e.Log().Info(name+" failed", "cause", err)
			}
			e.Sleep(time.Duration(e.Random() % uint64(100*time.Millisecond)))
		}
	})
}

// churn writes what it has read, so that what a power cut left shows in the hash.
func churn(e env.Env, disk env.FS) error {
	from, to, wall := fmt.Sprint(e.Random()%8), fmt.Sprint(e.Random()%8), e.Wall()
	return env.Do(e, func() error {
		f, err := disk.Edit(from)
		if err != nil {
			f, err = disk.Create(from)
		}
		if err != nil {
			return err
		}
		buf := make([]byte, 700)
		n, _ := f.ReadAt(buf, 0)
		_, err = f.WriteAt(fmt.Append(buf[n/2:n], wall), int64(n/3))
		if wall%2 == 0 {
			err = errors.Join(err, f.Sync(), disk.SyncDir("."))
		}
		return errors.Join(err, f.Close(), disk.Rename(from, to))
	})
}

func claim(e env.Env, catalog env.Catalog) error {
	return env.Do(e, func() error {
		item, getErr := catalog.Get("k")
		lease, grantErr := catalog.Grant(time.Second)
		_, err := catalog.Commit("k", item.Revision, []env.Write{{Key: "k", Value: fmt.Append(nil, lease), Lease: lease}})
		return errors.Join(getErr, grantErr, err, catalog.Renew(lease), errOf(catalog.List("", "", 1)))
	})
}

func lend(e env.Env, conn env.Conn) {
	defer conn.Close()
	region := must(e.Expose(make([]byte, 1000)))
	defer e.Revoke(region)
	if conn.Send(env.Frame{Head: region}) == nil {
		e.Sleep(time.Duration(e.Random() % uint64(time.Millisecond)))
	}
}

func borrow(e env.Env, addr env.Addr) error {
	conn, err := e.Dial(addr, time.Second)
	if err != nil {
		return err
	}
	e.Go("give up", func() {
		e.Sleep(time.Second)
		conn.Close()
	})
	f, err := conn.Recv()
	if err != nil {
		return err
	}
	return e.Pull(f.Head, make([]byte, 1000), time.Second)
}

func TestOneSeedIsOneHistory(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	hashes, kinds := map[uint64]bool{}, map[string]bool{}
	for seed := range uint64(10) {
		var first, second strings.Builder
		runtime.GOMAXPROCS(1)
		w := playBustle(t, seed, &first, 15*time.Second)
		runtime.GOMAXPROCS(4)
		equal(t, playBustle(t, seed, &second, 15*time.Second).Hash(), w.Hash())
		equal(t, playBustle(t, seed, nil, 15*time.Second).Hash(), w.Hash())
		if first.String() != second.String() {
			t.Errorf("seed %d has two traces", seed)
		}
		hashes[w.Hash()] = true
		for kind := range w.Stats().Faults {
			kinds[kind] = true
		}
	}
	equal(t, len(hashes), 10)
	if len(kinds) < 25 {
		t.Errorf("the runs met only the faults %v", kinds)
	}
}

// A constant is what ties runs in different processes, on different machines
// and under the race detector together. It changes whenever the simulator draws
// its dice differently, and so does the meaning of every seed written down.
func TestTheHashIsTheSameEverywhere(t *testing.T) {
	equal(t, playBustle(t, 1, nil, time.Minute).Hash(), 0x3210e8e232a494e5)
}

func TestTheHashSeesBytes(t *testing.T) {
	for name, act := range map[string]func(n *pair, data string){
		"frame": func(n *pair, data string) { ok(n.send(data)) },
		"file": func(n *pair, data string) {
			offload(t, n.World, n.a, func() { put(n.a.Mount(n.a.Host().NewDisk()), "f", data) })
		},
		"catalog": func(n *pair, data string) {
			offload(t, n.World, n.a, func() {
				must(n.a.Connect(n.NewCatalog()).Commit("k", 0, []env.Write{{Key: "k", Value: []byte(data)}}))
			})
		},
	} {
		one, other := connect(t, 1), connect(t, 1)
		act(one, "1")
		act(other, "2")
		if one.Hash() == other.Hash() {
			t.Errorf("the hash is blind to the bytes of a %s", name)
		}
	}
}

func TestObserversLeaveNoMark(t *testing.T) {
	play := func(observe bool) uint64 {
		s := newShare(t, 1, sim.NFSOptions{})
		catalog := s.NewCatalog()
		s.on(s.a, func(disk env.FS) {
			put(disk, "f", "x")
			if observe {
				s.Tracef("%s %s %s %d", get(s.disk.FS(), "f"), get(s.disk.Durable(), "f"), has(catalog, "k"), s.Rand().Int())
			}
			put(disk, "g", "y")
		})
		return s.Hash()
	}
	equal(t, play(true), play(false))
}
