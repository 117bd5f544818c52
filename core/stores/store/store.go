// Package store is the role that holds pieces of the archive on its own disks, for a
// site without a shared file system. It decides nothing: it says what it has, serves
// what passes its checksums, and makes and deletes pieces as the planner orders.
//
// This package is implementation and may change.
package store

import (
	"errors"
	"fmt"
	"hash/fnv"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Endpoint is where a store listens.
const Endpoint = "store"

// Store is a running store.
type Store struct {
	env      env.Env
	settings settings.Store
	caller   *rpc.Caller
	visors   *rpc.Visors

	cluster, id uint64
	address     string
	disks       []*disk
	uploads     map[uint64]*upload

	predecessors []otherCluster // the lost catalogs whose disks it may use

	term    uint64 // the last that the catalog has named
	session *session
	leaving bool
	fault   error // why no planner hears of it

	changed env.Cond // a piece or a worker is free again, or an order has ended
	news    env.Cond // there is something for the planner
	totals  *wire.Status
}

// Start blocks until the store knows its cluster and has listed its disks. It fails if one is
// another cluster's, or has other things on it. A disk that is not the one which the catalog
// remembers at its path stays out of use.
func Start(e env.Env, s settings.Store, disks []Disk, visors []env.Addr) (*Store, error) {
	if _, err := class.ParseLabels(s.Labels); err != nil {
		return nil, err
	}
	st := &Store{
		env: e, settings: s, caller: rpc.NewCaller(e), uploads: map[uint64]*upload{}, totals: &wire.Status{},
		changed: e.NewCond(), news: e.NewCond(),
	}
	st.visors = rpc.NewVisors(st.caller, visors)
	if err := st.listen(); err != nil {
		return nil, err
	}
	found, err := rpc.Persist(e, "the visor", st.askCatalog)
	if err != nil {
		return nil, err
	}
	for _, given := range disks {
		d := newDisk(e, given)
		d.id = found.Store.DiskAt(wire.Text(d.Path)).GetId()
		st.disks = append(st.disks, d)
	}
	for _, d := range st.disks {
		if err := st.mount(d); errors.Is(err, errForeign) {
			return nil, fmt.Errorf("%s: %w; %s", d.Path, err, st.stepFor(d))
		} else if err != nil {
			e.Log().Error("a disk is out of use", "disk", d.Path, "cause", err, "next", st.stepFor(d))
		}
	}
	for _, d := range st.disks {
		e.Go("inspector", func() { st.runInspector(d) })
		e.Go("roll calls", func() { st.runRollCalls(d) })
	}
	e.Go("attend", st.runSessions)
	e.Go("scrubber", st.runScrubber)
	return st, nil
}

// listen opens the store's endpoint, from whose address its id comes. It does not block.
func (s *Store) listen() error {
	server, err := rpc.Listen(s.env, Endpoint)
	if err != nil {
		return err
	}
	hash := fnv.New32a()
	hash.Write([]byte(server.Addr()))
	s.id, s.address = uint64(hash.Sum32()), string(server.Addr())
	wire.WritePiece.HandleInOrder(server, s.takeWrite)
	wire.ReadPiece.HandleWithBody(server, s.read)
	wire.ListPieces.Handle(server, s.listPieces)
	wire.Summon.Handle(server, s.summon)
	wire.HandleStatus(server, s.Status)
	return nil
}

// Drain tells the planner that the store is stopping, so that it waits for its return.
func (s *Store) Drain() {
	s.leaving = true
	s.news.Broadcast()
	env.Await(s.changed, s.env.Now().Add(rpc.CallTimeout/2), func() bool { return s.session == nil || s.session.left })
}

// Reload takes from to the pace of scrubbing. The rest stays as it was at the start.
func (s *Store) Reload(to settings.Store) {
	s.settings.ScrubInterval, s.settings.ScrubRate = to.ScrubInterval, to.ScrubRate
}

// Status returns the store's account of itself. It does not block.
func (s *Store) Status() *wire.Status {
	status := &wire.Status{PulledBytes: s.totals.PulledBytes, FailedWrites: s.totals.FailedWrites, ScrubbedBytes: s.totals.ScrubbedBytes, DamagedPieces: s.totals.DamagedPieces}
	for _, d := range s.disks {
		status.Files, status.StoredBytes = status.Files+uint64(d.count), status.StoredBytes+uint64(d.used)
	}
	status.Problem = s.problem()
	if s.fault != nil {
		status.Problem = wire.Text("no planner hears of it: " + s.fault.Error())
	}
	return status
}

// load counts a disk's reads and writes. Each disk has workers of its own, so one that hangs
// cannot take those of the others. Transfers take no worker: they wait for other stores' workers.
type load struct {
	busy, waiting int
	overloaded    bool
}

// load adds up the loads of the disks that are in use.
func (s *Store) load() (sum load) {
	for _, d := range s.disks {
		if d.works() {
			sum = load{sum.busy + d.load.busy, sum.waiting + d.load.waiting, sum.overloaded || d.load.overloaded}
		}
	}
	return sum
}

// work runs a job once one of the disk's workers is free.
func (s *Store) work(d *disk, job func()) {
	l, workers := &d.load, s.settings.Workers
	for l.waiting++; l.busy >= workers; {
		s.changed.Wait()
	}
	l.waiting, l.busy = l.waiting-1, l.busy+1
	l.judge(workers)
	job()
	l.busy--
	l.judge(workers)
	s.changed.Broadcast()
}

// judge turns the report on above three quarters of the workers, and off below half.
func (l *load) judge(workers int) {
	l.overloaded = 4*l.busy > 3*workers || l.overloaded && 2*l.busy >= workers
}
