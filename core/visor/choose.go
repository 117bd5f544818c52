package visor

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// chooseKeepers returns the keepers for a client's copies, or fewer if there are
// not enough. Those heard from come first, then those that failed the client
// longest ago or never, then those on the hosts with the fewest copies so far, then
// those of the story's group. Among equals, clients take turns, and a keeper that
// drops out does not displace the others.
func chooseKeepers(members []*wire.Member, hostOf func(*wire.Member) string, group uint32, client uint64, copies int, avoid []uint64) (chosen []*wire.Member) {
	keepers := slices.DeleteFunc(slices.Clone(members), func(m *wire.Member) bool {
		return m.Role != wire.Role_KEEPER || m.Stage() != wire.Membership_SERVING
	})
	if len(keepers) == 0 {
		return nil
	}
	byHealth := func(a, b *wire.Member) int {
		return cmp.Or(falseFirst(a.Silent, b.Silent), cmp.Compare(slices.Index(avoid, a.Id), slices.Index(avoid, b.Id)))
	}
	if group == 0 {
		group = slices.MinFunc(rotated(keepers, client), byHealth).Group
	}
	own := slices.DeleteFunc(slices.Clone(keepers), func(m *wire.Member) bool { return m.Group != group })
	others := slices.DeleteFunc(keepers, func(m *wire.Member) bool { return m.Group == group })
	keepers = append(rotated(own, client), rotated(others, client)...)
	copiesOn := map[string]int{}
	for len(chosen) < copies && len(keepers) > 0 {
		next := slices.MinFunc(keepers, func(a, b *wire.Member) int { return cmp.Or(byHealth(a, b), copiesOn[hostOf(a)]-copiesOn[hostOf(b)]) })
		copiesOn[hostOf(next)]++
		chosen, keepers = append(chosen, next), slices.DeleteFunc(keepers, func(m *wire.Member) bool { return m == next })
	}
	return chosen
}

func (v *Visor) hostOf(m *wire.Member) string { return env.HostOf(v.env, env.Addr(m.Address)) }

// countHosts returns on how many hosts the keepers are.
func (v *Visor) countHosts(keepers []*wire.Member) uint32 {
	hosts := map[string]bool{}
	for _, m := range keepers {
		hosts[v.hostOf(m)] = true
	}
	return uint32(len(hosts))
}

// hostsForCopies returns over how many hosts a writer's copies could be spread just now.
// It reads nothing from the catalog, since every renewal of a lease asks.
func (v *Visor) hostsForCopies() uint32 {
	hosts := map[string]bool{}
	now := v.env.Now()
	for member, last := range v.heard {
		if len(hosts) < v.settings.KeeperCopies && member.role == wire.Role_KEEPER && now.Sub(last.at) <= silentAfter {
			hosts[env.HostOf(v.env, env.Addr(last.address))] = true
		}
	}
	return uint32(len(hosts))
}

// chooseGrapher returns the grapher for a group's keepers, or nil: the newest of
// its own that works, or else another group's. Any will do, even several at once,
// since each writes a manifest log of its own and confirms only what it wrote.
func chooseGrapher(graphers []*wire.Member, group uint32, avoid uint64) *wire.Member {
	if len(graphers) == 0 {
		return nil
	}
	return slices.MinFunc(rotated(graphers, uint64(group)), func(a, b *wire.Member) int {
		order := cmp.Or(
			falseFirst(a.Silent, b.Silent), falseFirst(a.Process == avoid, b.Process == avoid), falseFirst(a.Ailing, b.Ailing),
			falseFirst(a.Group != group, b.Group != group),
		)
		if a.Group == group {
			return cmp.Or(order, cmp.Compare(b.Process, a.Process))
		}
		return order
	})
}

// chooseCurator returns the process of a grapher that works, or 0. It stays the same
// while that does.
func chooseCurator(graphers []*wire.Member) uint64 { return chooseGrapher(graphers, 0, 0).GetProcess() }

func rotated(members []*wire.Member, by uint64) []*wire.Member {
	first := by % uint64(max(len(members), 1))
	return slices.Concat(members[first:], members[:first])
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
