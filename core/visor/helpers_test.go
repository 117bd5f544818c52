package visor

import (
	"errors"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// ok and must panic, which Run reports, since t.Fatal has no place in a task.
func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func errOf[T any](_ T, err error) error { return err }

// rig is a client of a visor, in a world of their own.
type rig struct {
	t       *testing.T
	world   *sim.World
	catalog *sim.Catalog
	env     *sim.Process
	caller  *rpc.Caller
	visor   env.Addr
	newest  *Visor
	cluster uint64
	nonces  uint64
	// settings are those of the visors that start from now on.
	settings settings.Visor
	// These two are the newest visor's.
	visorHost    *sim.Host
	visorProcess *sim.Process
}

// play runs a test as the client's task.
func play(t *testing.T, seed uint64, test func(*rig)) {
	t.Helper()
	w := sim.New(seed, nil)
	defer w.Close()
	r, done := &rig{t: t, world: w, catalog: w.NewCatalog(), settings: settings.DefaultVisor()}, false
	w.NewHost("client").Start("client", func(p *sim.Process) {
		r.env, r.caller = p, rpc.NewCaller(p)
		r.visor = r.startVisor("a")
		r.cluster = must(call(r, wire.Members, &wire.Empty{})).Cluster
		test(r)
		done = true
	})
	if err := w.Run(30*24*time.Hour, func() bool { return done }); err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
}

func (r *rig) startVisor(host string) env.Addr {
	r.visorHost = r.world.NewHost(host)
	r.visorProcess = r.visorHost.Start(host, func(p *sim.Process) {
		r.newest = must(Start(p, r.settings, p.Connect(r.catalog)))
	})
	r.env.Sleep(time.Millisecond)
	return env.Addr(host + "/" + wire.VisorEndpoint)
}

func call[Q, R any](r *rig, method rpc.Method[Q, R], request *Q) (*R, error) {
	return method.Call(r.caller, r.visor, request)
}

func (r *rig) is(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Errorf("got the error %v, want %v", err, want)
	}
}

func (r *rig) nonce() uint64 {
	r.nonces++
	return r.nonces
}

func story(chronicle, name string) *wire.Scope {
	return &wire.Scope{Chronicle: chronicle, Story: &name}
}

func (r *rig) create(scope *wire.Scope) error {
	return errOf(call(r, wire.Create, &wire.CreateRequest{Nonce: r.nonce(), Scope: scope}))
}

func (r *rig) destroy(scope *wire.Scope, force bool) error {
	return errOf(call(r, wire.Destroy, &wire.DestroyRequest{Nonce: r.nonce(), Scope: scope, Force: force}))
}

func (r *rig) lookup(chronicle, name string) (*wire.LookupReply_Entry, error) {
	reply, err := call(r, wire.Lookup, &wire.LookupRequest{Chronicle: chronicle, Stories: []string{name}})
	if err != nil {
		return nil, err
	}
	return reply.Entries[0], nil
}

func (r *rig) list(chronicle *string) (names []string, err error) {
	for request := (&wire.ListRequest{Chronicle: chronicle}); ; {
		reply, err := call(r, wire.List, request)
		if names = append(names, reply.GetNames()...); reply.GetCursor() == "" {
			return names, err
		}
		request.Cursor = reply.Cursor
	}
}

func keeper(id uint64, group uint32) *wire.Member {
	return &wire.Member{Role: wire.Role_KEEPER, Id: id, Group: group, Address: "client/keeper"}
}

func grapher(process uint64) *wire.Member {
	return &wire.Member{Role: wire.Role_GRAPHER, Id: 1, Group: 1, Process: process, Address: "client/grapher"}
}

func (r *rig) beat(m *wire.Member) *wire.HeartbeatReply {
	return must(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster, Member: m}))
}

// held returns the incarnations that have a hold, once no earlier listing is current.
func (r *rig) held() []uint64 {
	r.env.Sleep(heldFor)
	return must(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster, Member: keeper(1, 1), WantHeld: true})).Held
}

// request asks for a hold on a story of chronicle "c", under a new lease.
func (r *rig) request(name string) *wire.AcquireRequest {
	lease := must(call(r, wire.Lease, &wire.LeaseMessage{})).Lease
	return &wire.AcquireRequest{Nonce: r.nonce(), Story: &wire.Story{Chronicle: "c", Name: name}, Lease: lease}
}

func (r *rig) acquire(name string) *wire.AcquireReply {
	return must(call(r, wire.Acquire, r.request(name)))
}

func (r *rig) root() *wire.CatalogRoot {
	return must(wire.Unmarshal[wire.CatalogRoot](must(checkValue(must(r.catalog.Direct().Get(rootKey))))))
}

func (r *rig) sealed(incarnation uint64) *wire.Story {
	return sealed(&txn{root: r.root()}, story("c", "s"), &wire.StoryEntry{Incarnation: incarnation}, nil)
}

// put writes to the catalog behind the visor's back.
func (r *rig) put(key string, value []byte) {
	direct := r.catalog.Direct()
	must(direct.Commit(key, must(direct.Get(key)).Revision, []env.Write{{Key: key, Value: value}}))
}

// store is put for a sound value.
func (r *rig) store(key string, value proto.Message) {
	r.put(key, AppendChecksum(key, wire.Marshal(value)))
}
