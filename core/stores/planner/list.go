package planner

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// namesPage bounds an answer to some MiB.
const namesPage = 8192

// ListObjects answers the method of that name.
func (p *Planner) ListObjects(request *wire.ListObjectsRequest) (*wire.ListObjectsReply, error) {
	if p.cluster == 0 {
		return nil, wire.ErrNotPlanner
	}
	var names []string
	if request.Dir == "" {
		names = p.plan.Dirs()
	} else {
		names = p.plan.Names(request.Dir)
	}
	first, found := slices.BinarySearch(names, request.After)
	if found {
		first++
	}
	end := min(first+p.env.Knob("objects in a planner's listing", namesPage, 1), len(names))
	reply := &wire.ListObjectsReply{Names: names[first:end], More: end < len(names)}
	for s := range ordered.Values(p.sessions) {
		if !s.listed {
			reply.Listing = true
			continue
		}
		for _, d := range s.entry.Disks {
			reply.Disks = append(reply.Disks, d.Id)
		}
	}
	reply.Awaited = slices.ContainsFunc(p.standing.Stores, func(store *wire.StoreEntry) bool { return p.sessions[store.Id] == nil })
	return reply, nil
}
