package scenarios

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// CheckSpread fails when copies share a host although they need not.
const CheckSpread Check = "copies on different hosts"

// hostOf returns the host that a keeper or a store passes for being on.
func (s Shape) hostOf(name string) string {
	role, i := roleOf(name)
	return fmt.Sprint(role, i/max(s.PerHost, 1))
}

// HostOf implements env.HostNamer.
func (o overseer) HostOf(a env.Addr) string {
	name := env.HostOf(o.Process, a)
	return o.shape.hostOf(name)
}

// checkKeepersSpread judges a frame that a client or a visor has read. It does so only while nothing
// has gone wrong, since a visor rightly prefers a keeper that works to one on another host.
func (w *watcher) checkKeepersSpread(f env.Frame) error {
	shape := w.cluster.Shape
	if shape.PerHost < 2 || shape.LastKeeperAt > 0 || w.avoiding || len(w.cluster.injector.Injected) > 0 {
		return nil
	}
	e := w.open(f)
	if request, ok := wire.Acquire.RequestIn(e); ok {
		w.avoiding = len(request.Avoid) > 0
	}
	reply, ok := wire.Acquire.ReplyIn(e)
	if !ok || w.cluster.world.Now() < sec { // by when all have joined
		return nil
	}
	var chosen []string
	for _, keeper := range reply.GetKeepers() {
		name, _ := env.Addr(keeper.Address).Split()
		chosen = append(chosen, name)
	}
	return shape.checkSpread(CheckSpread, "a writer", chosen, numbered("keeper", shape.Keepers))
}

// checkSpread makes sure that no copy could move to an unused candidate on a host with two fewer.
func (s Shape) checkSpread(check Check, what string, chosen, candidates []string) error {
	copiesOn := map[string]int{"": 0}
	for _, name := range chosen {
		copiesOn[s.hostOf(name)]++
	}
	most := slices.Max(slices.Collect(maps.Values(copiesOn)))
	for _, name := range candidates {
		if !slices.Contains(chosen, name) && copiesOn[s.hostOf(name)]+2 <= most {
			return violation(check, "%s has %s, although %s is on a less crowded host", what, strings.Join(chosen, ", "), name)
		}
	}
	return nil
}
