package visor

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/wire"
)

// chooseKeepers returns the keepers for a client's copies, or fewer if there are
// not enough. Those heard from come first, then those that failed the client
// longest ago or never, then those of the story's group. Among equals, clients take
// turns, and a keeper that drops out does not displace the others.
func chooseKeepers(members []*wire.Member, group uint32, client uint64, copies int, avoid []uint64) []*wire.Member {
	keepers := slices.DeleteFunc(slices.Clone(members), func(m *wire.Member) bool {
		return m.Role != wire.Role_KEEPER || m.Stage() != wire.Tenure_SERVING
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
	slices.SortStableFunc(keepers, byHealth)
	return keepers[:min(copies, len(keepers))]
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
