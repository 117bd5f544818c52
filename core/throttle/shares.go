package throttle

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/wire"
)

// rateID names a chronicle's rate, or with an incarnation a story's.
type rateID struct {
	chronicle   string
	incarnation uint64
}

func idOf(p *wire.Portion) rateID { return rateID{p.Chronicle, p.Incarnation} }

// Shares answers a keeper's demands, given those of all the others. A keeper that would take less than an
// equal share of a rate gets that, and the others divide the rest equally. Each is answered as if it would
// take all, so that its writers can speed up without waiting for a heartbeat.
//
// The answer leaves out the rates that the keeper has to itself.
func Shares(own, others []*wire.Portion) (shares []*wire.Portion) {
	rivals := map[rateID][]uint32{}
	for _, demand := range others {
		rivals[idOf(demand)] = append(rivals[idOf(demand)], demand.Millionths)
	}
	for _, demand := range own {
		if demands := rivals[idOf(demand)]; len(demands) > 0 {
			shares = append(shares, &wire.Portion{Chronicle: demand.Chronicle, Incarnation: demand.Incarnation, Millionths: shareBeside(demands)})
		}
	}
	return shares
}

func shareBeside(demands []uint32) uint32 {
	slices.Sort(demands)
	left, takers := uint32(whole), uint32(len(demands)+1)
	for _, demand := range demands {
		if demand >= left/takers {
			break
		}
		left, takers = left-demand, takers-1
	}
	return left / takers
}
