// Package stores is the archive of a site without a shared file system, as graphers and
// players use it. Objects are copies or parts on stores, which the planner keeps whole.
// The catalog has the end of each manifest log, and checkpoints have the rest.
//
// This package is implementation and may change.
package stores

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Archive implements archive.Archive for one role. Like a directory's, its methods are
// called by offloaded work. They return to their task to touch its state or make calls.
type Archive struct {
	env    env.Env
	caller *rpc.Caller
	visors *rpc.Visors

	cluster   uint64
	planner   env.Addr                 // "" until it has been found, and after it has failed
	unreached env.Addr                 // what was last asked as the planner, and gave no answer
	shunned   map[env.Addr]env.Instant // stores that have failed, and when
	kept      *wire.Inventory          // the last that it has stored
	heads     map[string]uint64        // the logs' lengths as last listed; nil once those are too old to go by
}

var _ archive.Archive = (*Archive)(nil)

// New returns the archive of the visors' cluster, for the role that has the Env.
func New(e env.Env, visors []env.Addr) *Archive {
	caller := rpc.NewCaller(e)
	return &Archive{env: e, caller: caller, visors: rpc.NewVisors(caller, visors), shunned: map[env.Addr]env.Instant{}}
}

// resumed makes a call that may block from offloaded work.
func resumed[T any](a *Archive, call func() (T, error)) (value T, err error) {
	a.env.Resume(func() { value, err = call() })
	return value, err
}

// askPlanner calls the planner, and looks for it again if it has failed.
func askPlanner[Q, R any](a *Archive, m rpc.Method[Q, R], request *Q, timeout time.Duration) (*R, error) {
	if a.planner == "" {
		if _, err := a.find(false); err != nil {
			return nil, err
		}
	}
	planner := a.planner
	if planner == "" {
		return nil, wire.ErrNotPlanner
	}
	reply, err := m.Start(a.caller, planner, request, nil).Wait(a.env.Now().Add(timeout))
	if err != nil && errs.CodeOf(err) != errs.Unavailable && a.planner == planner {
		a.planner, a.unreached = "", ""
		if code := errs.CodeOf(err); code == errs.NoConnection || code == errs.TimedOut {
			a.unreached = planner
		}
	}
	return reply, err
}

func (a *Archive) find(wantStores bool) (stores []string, err error) {
	reply, err := wire.FindPlanner.AskSoon(a.visors, &wire.FindPlannerRequest{WantStores: wantStores})
	if err != nil {
		return nil, err
	}
	a.cluster = reply.Cluster
	if reply.Planner != nil {
		a.planner = a.visors.Resolve(reply.Planner.Address)
		if a.planner == a.unreached { // The visor that has just answered may be able to pass calls on.
			a.planner = a.visors.Current()
		}
	}
	return reply.Stores, nil
}

// shunFor is how long a store that has failed is the last choice. By then the planner
// has noticed, if it is down.
const shunFor = 2 * wire.SessionTime

func (a *Archive) shun(store env.Addr, err error) {
	if errs.CodeOf(err) != errs.NotExist {
		a.shunned[store] = a.env.Now()
	}
}

func (a *Archive) shunnedStores() (stores []string) {
	for _, store := range ordered.Keys(a.shunned) {
		if a.env.Now().Sub(a.shunned[store]) < shunFor {
			stores = append(stores, string(store))
		} else {
			delete(a.shunned, store)
		}
	}
	return stores
}

// Remove records the delete in the catalog. The planner carries it out, also on a store
// that is away just now.
func (a *Archive) Remove(dir string, names ...string) error { return a.discard(0, dir, names) }

func (a *Archive) discard(process uint64, dir string, names []string) (err error) {
	a.env.Resume(func() {
		for some := range slices.Chunk(names, wire.MaxTombstoneNames) {
			_, err = wire.Discard.AskSoon(a.visors, &wire.Tombstone{Dir: dir, Names: some, Process: process})
			if err != nil {
				return
			}
		}
	})
	return err
}

// Purge only hurries the planner, which goes by the catalog's own record of a destroy. So that
// the destroy outlasts the catalog, it also has the stores keep an inventory without the story.
func (a *Archive) Purge(string, *string, uint64) error {
	a.env.Resume(func() { _, _ = askPlanner(a, wire.Learn, &wire.Empty{}, rpc.LongPoll) })
	return a.keepPresentInventory()
}
