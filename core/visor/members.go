package visor

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/wire"
)

// silentAfter is how long without a heartbeat makes a member a poor choice.
// Nothing but such choices depends on it.
const silentAfter = 4 * member.Interval

func rolePrefix(role wire.Role) string { return memberPrefix + role.String() + "/" }
func memberKey(m *wire.Member) string  { return numberKey(rolePrefix(m.Role), m.Id) }

func (v *Visor) members(*wire.Empty) (*wire.MembersReply, error) {
	reply, err := view(v, func(t *txn) (*wire.MembersReply, error) {
		return &wire.MembersReply{Cluster: t.root.Cluster, Members: all[wire.Member](t, memberPrefix)}, nil
	})
	if err != nil {
		return nil, err
	}
	for _, m := range reply.Members {
		m.Silent = v.env.Now().Sub(max(v.started, v.heard[memberKey(m)])) > silentAfter
	}
	return reply, nil
}

func (v *Visor) heartbeat(request *wire.HeartbeatRequest) (*wire.HeartbeatReply, error) {
	m := request.Member
	if m == nil {
		return nil, errs.New(errs.InvalidArgument, "the heartbeat names no member")
	}
	reply, err := view(v, func(t *txn) (*wire.HeartbeatReply, error) {
		if request.Cluster != t.root.Cluster {
			return nil, errs.New(errs.WrongCluster,
				"the data of %s belongs to another catalog; put back the catalog that it was written under", m.Label())
		}
		// A grapher that has been replaced does not get its place back.
		if known := get[wire.Member](t, memberKey(m)); !proto.Equal(known, m) && known.GetProcess() <= m.Process {
			t.put(memberKey(m), m, 0)
		}
		if request.DropsSwept > 0 {
			if group := groupEntry(t, m.Group); request.DropsSwept > group.DropsSwept {
				group.DropsSwept = request.DropsSwept
				t.put(groupKey(m.Group), group, 0)
			}
		}
		return news(t, request), nil
	})
	if err == nil {
		v.heard[memberKey(m)] = v.env.Now()
	}
	return reply, err
}

func news(t *txn, request *wire.HeartbeatRequest) *wire.HeartbeatReply {
	reply := &wire.HeartbeatReply{}
	if request.DropsSeen < t.root.Drops {
		reply.Drops = decodeAll[wire.Drop](t, t.page(dropPrefix, numberKey(dropPrefix, request.DropsSeen), listPage))
		reply.MoreDrops = len(reply.Drops) == listPage
	}
	if m := request.Member; m.Role == wire.Role_KEEPER {
		reply.Grapher = get[wire.Member](t, memberKey(&wire.Member{Role: wire.Role_GRAPHER, Id: uint64(m.Group)}))
	}
	if request.WantHeld {
		for _, story := range all[wire.Story](t, holdPrefix) {
			reply.Held = append(reply.Held, story.Incarnation)
		}
		slices.Sort(reply.Held)
		reply.Held = slices.Compact(reply.Held)
	}
	return reply
}

func groupKey(group uint32) string { return numberKey(groupPrefix, uint64(group)) }

func groupEntry(t *txn, group uint32) *wire.GroupEntry {
	if entry := get[wire.GroupEntry](t, groupKey(group)); entry != nil {
		return entry
	}
	return &wire.GroupEntry{}
}

// openLog gives a grapher a manifest log that no other process will write. One
// that is starting also gets its identity, and the last log if that was closed.
func (v *Visor) openLog(request *wire.OpenLogRequest) (*wire.Log, error) {
	return change(v, func(t *txn) (*wire.Log, error) {
		group := groupEntry(t, request.Group)
		log := &wire.Log{Cluster: t.root.Cluster, Group: request.Group, Process: request.Process, DropsSwept: group.DropsSwept}
		if request.Process == 0 {
			// File names depend on this never repeating, whatever the clock does.
			group.Process = max(group.Process+1, uint64(max(request.Now, 0)))
			log.Process = group.Process
		}
		if group.Closed && request.Process == 0 {
			log.Records, log.Bytes = group.ClosedRecords, group.ClosedBytes
		} else {
			group.Logs++
		}
		group.Closed = false
		log.Name = manifest.LogName(request.Group, group.Logs-1)
		t.put(groupKey(request.Group), group, 0)
		return log, nil
	})
}

// closeLog lets the group's next grapher continue the log. Not if a drop is yet
// to be swept, though: that grapher's delete record, as ChronoLog reads it, would
// cover the files of a later incarnation that this one has published.
func (v *Visor) closeLog(log *wire.Log) (*wire.Empty, error) {
	return change(v, func(t *txn) (*wire.Empty, error) {
		group := groupEntry(t, log.Group)
		newest := log.Process == group.Process && log.Name == manifest.LogName(log.Group, group.Logs-1)
		if newest && log.Cluster == t.root.Cluster && log.DropsSwept == t.root.Drops {
			group.Closed, group.ClosedRecords, group.ClosedBytes = true, log.Records, log.Bytes
			group.DropsSwept = log.DropsSwept
			t.put(groupKey(log.Group), group, 0)
		}
		return &wire.Empty{}, nil
	})
}

// askAll calls every member that is not silent and passes the test, all at
// once, and returns the first refusal. One that does not answer is passed over.
func askAll[Q any](v *Visor, members []*wire.Member, test func(*wire.Member) bool, method wire.Method[Q, wire.Empty], request *Q) error {
	var calls []*wire.Call[wire.Empty]
	for _, m := range members {
		if !m.Silent && test(m) {
			calls = append(calls, method.Start(v.caller, env.Addr(m.Address), request, nil))
		}
	}
	var refusal error
	deadline := v.env.Now().Add(wire.CallTimeout / 3)
	for _, call := range calls {
		if _, err := call.Wait(deadline); refusal == nil && err != nil && !errs.Transient(err) {
			refusal = err
		}
	}
	return refusal
}
