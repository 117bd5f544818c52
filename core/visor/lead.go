package visor

import (
	"errors"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/planner"
	"github.com/tidemark-log/tidemark/core/wire"
)

// plannerKey has the PlannerEntry of the visor that leads, under its lease.
const plannerKey = "planner"

// leadTime is how long a visor leads without renewing that. It only decides how soon another
// takes over: stores go by terms, and a planner goes by nothing but the stores that go by it.
const leadTime = 4 * time.Second

// lonelyTime is how long a visor leads while no call reaches the planner. Stores call all the
// time, so either none runs or this visor is cut off from all but the catalog.
const lonelyTime = 3 * wire.SessionTime

// findPlanner has this visor stand for election if there is no planner. Every store that has lost
// the planner looks for it, so one leads wherever there are stores, and nowhere else.
func (v *Visor) findPlanner(request *wire.FindPlannerRequest) (*wire.FindPlannerReply, error) {
	reply, err := view(v, func(t *txn) (*wire.FindPlannerReply, error) {
		reply := &wire.FindPlannerReply{Cluster: t.root.Cluster, Planner: get[wire.PlannerEntry](t, plannerKey)}
		reply.InStores, reply.InDirectory = t.root.InStores, inDirectory(t.root)
		if request.Store != 0 {
			reply.Store = get[wire.StoreEntry](t, numberKey(storePrefix, request.Store))
		}
		if request.WantStores {
			for _, store := range all[wire.StoreEntry](t, storePrefix) {
				reply.Stores = append(reply.Stores, store.Address)
			}
		}
		return reply, nil
	})
	if err == nil && reply.Planner == nil && !v.standing && (!request.WantStores || len(reply.Stores) > 0) {
		v.standing = true
		v.env.Go("lead", v.stand)
	}
	return reply, err
}

func (v *Visor) stand() {
	if lease, term := v.campaign(); term != 0 {
		v.lead(lease, term)
	}
	v.standing = false
}

// campaign returns a term of 0 unless this visor has won.
func (v *Visor) campaign() (lease env.Lease, term uint64) {
	lease, err := v.grant(leadTime)
	if err != nil {
		return 0, 0
	}
	entry, err := change(v, func(t *txn) (*wire.PlannerEntry, error) {
		if t.fetch(plannerKey).Revision != 0 {
			return nil, nil
		}
		t.root.Terms++
		entry := &wire.PlannerEntry{Term: t.root.Terms, Address: string(v.addr)}
		t.put(plannerKey, entry, lease)
		return entry, nil
	})
	if err != nil {
		return 0, 0
	}
	return lease, entry.GetTerm()
}

func (v *Visor) leader() (*wire.PlannerEntry, error) {
	return view(v, func(t *txn) (*wire.PlannerEntry, error) { return get[wire.PlannerEntry](t, plannerKey), nil })
}

func (v *Visor) lead(lease env.Lease, term uint64) {
	v.env.Log().Info("this visor runs the planner now", "term", term)
	v.planner = planner.Start(v.env, v.settings.Planner, plannersCatalog{v}, v.caller, &wire.PlannerEntry{Term: term, Address: string(v.addr)})
	cause := v.holdLead(lease)
	v.env.Probe("visor stops leading")
	v.env.Log().Warn("this visor no longer runs the planner: "+cause, "term", term)
	v.planner.Stop()
	v.planner = nil
}

// holdLead renews the lease for as long as it should, and returns why it has stopped.
func (v *Visor) holdLead(lease env.Lease) (cause string) {
	v.plannerCalled = v.env.Now()
	for renewed := v.env.Now(); v.env.Now().Sub(renewed) < leadTime; {
		v.env.Sleep(leadTime / 4)
		asked := v.env.Now()
		if asked.Sub(v.plannerCalled) > lonelyTime {
			return "no store reaches it"
		}
		err := env.Do(v.env, func() error { return v.catalog.Renew(lease) })
		if errors.Is(err, env.ErrLeaseGone) {
			break
		} else if err == nil {
			renewed = asked
		}
	}
	return "it could not renew its lease in the catalog"
}

// askPlanner has this visor's planner answer a call.
func askPlanner[Q, R any](v *Visor, answer func(*planner.Planner, *Q) (*R, error), request *Q) (*R, error) {
	if v.planner == nil {
		return nil, wire.ErrNotPlanner
	}
	v.plannerCalled = v.env.Now()
	return answer(v.planner, request)
}

// asPlanner has the server answer a method of the planner's, while this visor runs that.
func asPlanner[Q, R any](v *Visor, server *rpc.Server, m rpc.Method[Q, R], answer func(*planner.Planner, *Q) (*R, error)) {
	m.Handle(server, func(request *Q) (*R, error) { return askPlanner(v, answer, request) })
}

// viaPlanner is asPlanner for a call that any visor passes on, for a caller who cannot reach the planner.
func viaPlanner[Q, R any](v *Visor, server *rpc.Server, m rpc.Method[Q, R], answer func(*planner.Planner, *Q) (*R, error)) {
	m.Handle(server, func(request *Q) (*R, error) {
		if v.planner != nil {
			return askPlanner(v, answer, request)
		}
		leader, _ := v.leader()
		if leader == nil || env.Addr(leader.Address) == v.addr {
			return nil, wire.ErrNotPlanner
		}
		v.env.Probe("visor passes a call on to the planner")
		return m.Call(v.caller, env.Addr(leader.Address), request)
	})
}

// callPlanner has the planner read the catalog, and returns nil if there is no planner.
func (v *Visor) callPlanner() *rpc.Call[wire.Empty] {
	leader, _ := v.leader()
	if leader == nil {
		return nil
	}
	return wire.Learn.Start(v.caller, env.Addr(leader.Address), &wire.Empty{}, nil)
}

// promptPlanner does not block. A planner in another visor learns within a second.
func (v *Visor) promptPlanner() {
	if v.planner != nil {
		v.planner.Prompt()
	}
}

// ReloadPlanner gives the planner new settings, now and in later terms.
func (v *Visor) ReloadPlanner(s settings.Planner) {
	v.settings.Planner = s
	if v.planner != nil {
		v.planner.Reload(s)
	}
}

func (v *Visor) handleStores(server *rpc.Server) {
	wire.FindPlanner.Handle(server, v.findPlanner)
	wire.Discard.Handle(server, v.discard)
	wire.SetClass.Handle(server, v.setClass)
	wire.ListClasses.Handle(server, v.listClasses)
	wire.Tend.Handle(server, v.tend)
	wire.ListManifest.Handle(server, v.listManifest)
	wire.AppendRecords.Handle(server, v.appendRecords)
	wire.ReadRecords.HandleWithBody(server, v.readRecords)
	wire.AddCheckpoint.Handle(server, v.addCheckpoint)
	wire.Inherit.Handle(server, v.inherit)
	asPlanner(v, server, wire.Register, (*planner.Planner).Register)
	asPlanner(v, server, wire.Attend, (*planner.Planner).Attend)
	viaPlanner(v, server, wire.Place, (*planner.Planner).Place)
	viaPlanner(v, server, wire.Locate, (*planner.Planner).Locate)
	asPlanner(v, server, wire.TakeSurvey, (*planner.Planner).Survey)
	viaPlanner(v, server, wire.ListObjects, (*planner.Planner).ListObjects)
	asPlanner(v, server, wire.FindUnknown, (*planner.Planner).FindUnknown)
	asPlanner(v, server, wire.Learn, (*planner.Planner).Learn)
}
