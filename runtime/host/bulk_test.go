package host

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// fabric is a Bulk in memory, for tasks that take turns.
type fabric struct {
	exposed            map[string][]byte
	exposeErr, pullErr error
	silent             bool
	pulls              int
}

var errFabric = errors.New("the fabric is down")

func newFabric() *fabric { return &fabric{exposed: map[string][]byte{}} }

func (f *fabric) Expose(buf []byte) ([]byte, error) {
	if f.exposeErr != nil {
		return nil, f.exposeErr
	}
	handle := rand.Text()
	f.exposed[handle] = bytes.Clone(buf)
	return []byte(handle), nil
}

func (f *fabric) Revoke(handle []byte) {
	if f.exposed[string(handle)] == nil {
		panic("revoked what is not exposed")
	}
	delete(f.exposed, string(handle))
}

func (f *fabric) Pull(ctx context.Context, handle, dst []byte) error {
	f.pulls++
	buf := f.exposed[string(handle)]
	switch {
	case f.silent:
		<-ctx.Done()
		return ctx.Err()
	case f.pullErr != nil:
		return f.pullErr
	case buf == nil:
		return errors.New("no such key")
	}
	copy(dst, buf)
	return nil
}

// bulkPair is two programs with one log.
type bulkPair struct {
	owner, puller *Process
	dials         *atomic.Int32
	log           bytes.Buffer
}

func newBulkPair(t testing.TB, owner, puller NetworkOptions) *bulkPair {
	p := &bulkPair{}
	log := slog.New(slog.NewTextHandler(&p.log, nil))
	owner.Token, owner.Log, owner.Advertise = "secret", log, "local"
	server := newNetwork(t, owner)
	puller.Token, puller.Log, puller.Dial = "secret", log, server.DialLocal
	client, dials := countDials(t, newNetwork(t, puller))
	p.owner, p.puller, p.dials = newProcess(t, server), newProcess(t, client), dials
	return p
}

func (p *bulkPair) transfer(t testing.TB) error {
	r, buf := expose(t, p.owner, 100)
	return tryPull(t, p.puller, r, buf)
}

func (p *bulkPair) wantLog(t testing.TB, want ...string) {
	t.Helper()
	log := p.log.String()
	for _, text := range want {
		if !strings.Contains(log, text) {
			t.Errorf("the log lacks %q", text)
		}
	}
	if strings.Count(log, "\n") != len(want) {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestBulkCarriesRegionsAndGetsEveryHandleBack(t *testing.T) {
	f := newFabric()
	p := newBulkPair(t, NetworkOptions{Bulk: f}, NetworkOptions{Bulk: f})
	r, buf := expose(t, p.owner, 100)
	must(t, tryPull(t, p.puller, r, buf))
	if f.pulls != 1 || p.dials.Load() != 0 {
		t.Errorf("there were %d pulls in bulk and %d dials", f.pulls, p.dials.Load())
	}
	run(t, p.owner, func() { p.owner.Revoke(r); p.owner.Revoke(r) })
	wantError(t, tryPull(t, p.puller, r, buf), errRevoked)
	must(t, p.transfer(t))
	p.owner.Stop()
	if f.pulls != 3 || len(f.exposed) != 0 {
		t.Errorf("there were %d pulls in bulk, and %d handles are left", f.pulls, len(f.exposed))
	}
	p.wantLog(t) // a revoked region is no reason to leave Bulk
}

func TestAFabricCanNeitherReadNorAlterWhatItCarries(t *testing.T) {
	f := newFabric()
	p := newBulkPair(t, NetworkOptions{Bulk: f}, NetworkOptions{Bulk: f, RequireBulk: true})
	r, buf := expose(t, p.owner, 100)
	must(t, tryPull(t, p.puller, r, buf))
	for _, seen := range f.exposed {
		if len(seen) != len(buf) || bytes.Contains(seen, buf[40:48]) {
			t.Errorf("the fabric has %x of %x", seen, buf)
		}
		seen[50] ^= 1
	}
	wantError(t, tryPull(t, p.puller, r, buf), errAltered)
}

func TestPortStandsInForBulkWithOneLine(t *testing.T) {
	for name, tc := range map[string]struct {
		owner, puller Bulk
		log           []string
	}{
		"OwnerHasNone":  {nil, newFabric(), []string{errPeerNoBulk.Error()}},
		"PullerHasNone": {newFabric(), nil, nil},
		"ExposeFails":   {&fabric{exposeErr: errFabric}, nil, []string{errFabric.Error()}},
		"PullFails":     {newFabric(), &fabric{pullErr: errFabric}, []string{errFabric.Error()}},
		"PullIsSilent":  {newFabric(), &fabric{silent: true}, []string{"deadline exceeded"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newBulkPair(t, NetworkOptions{Bulk: tc.owner}, NetworkOptions{Bulk: tc.puller})
				for range 3 {
					must(t, p.transfer(t))
					time.Sleep(bulkRest)
				}
				p.wantLog(t, tc.log...)
			})
		})
	}
}

func TestFailingBulkIsTriedAgainAfterARest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFabric()
		p := newBulkPair(t, NetworkOptions{Bulk: f}, NetworkOptions{Bulk: f})
		f.pullErr = errFabric
		must(t, p.transfer(t))
		f.pullErr = nil
		must(t, p.transfer(t))
		if f.pulls != 1 {
			t.Error("Bulk got no rest")
		}
		time.Sleep(bulkRest)
		must(t, p.transfer(t))
		p.wantLog(t, "over TCP", "over RDMA again")
	})
}

func TestRequiredBulkHasNoStandIn(t *testing.T) {
	for want, owner := range map[error]Bulk{errPeerNoBulk: nil, errFabric: newFabric()} {
		p := newBulkPair(t, NetworkOptions{Bulk: owner}, NetworkOptions{Bulk: &fabric{pullErr: errFabric}, RequireBulk: true})
		wantError(t, p.transfer(t), want)
		if p.dials.Load() != 0 {
			t.Error("it dialled the port")
		}
	}
	p := newProcess(t, newNetwork(t, NetworkOptions{Bulk: &fabric{exposeErr: errFabric}, RequireBulk: true}))
	run(t, p, func() { wantError(t, errOf(p.Expose([]byte("data"))), errFabric) })
}
