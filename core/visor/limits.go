package visor

import (
	"cmp"

	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/throttle"
	"github.com/tidemark-log/tidemark/core/wire"
)

// limit changes a chronicle's limits, and returns them.
func (v *Visor) limit(request *wire.LimitRequest) (*wire.Limits, error) {
	given := &wire.Limits{Rate: request.GetRate(), StoryRate: request.GetStoryRate()}
	if err := cmp.Or(name.Check(request.Chronicle), given.Check()); err != nil {
		return nil, err
	}
	return announce(v, request.Nonce, keepersAndGraphers, func(t *txn) (*wire.Limits, error) {
		chronicle, _, err := entriesOf(t, &wire.Scope{Chronicle: request.Chronicle})
		if err != nil {
			return nil, err
		}
		limits := &wire.Limits{
			Rate:      *cmp.Or(request.Rate, new(chronicle.Limits.GetRate())),
			StoryRate: *cmp.Or(request.StoryRate, new(chronicle.Limits.GetStoryRate())),
		}
		chronicle.Limits = nil
		if limits.Any() {
			chronicle.Limits = limits
		}
		t.put(chronicleKey(request.Chronicle), chronicle, 0)
		t.root.Changes++
		t.root.Retentions++
		return limits, nil
	})
}

func (v *Visor) getLimits(request *wire.LimitsRequest) (*wire.Limits, error) {
	if err := name.Check(request.Chronicle); err != nil {
		return nil, err
	}
	return view(v, func(t *txn) (*wire.Limits, error) {
		chronicle, _, err := entriesOf(t, &wire.Scope{Chronicle: request.Chronicle})
		return cmp.Or(chronicle.GetLimits(), &wire.Limits{}), err
	})
}

// sharesOf answers a keeper's demands. Every visor hears those of every keeper, with its signs of life.
func (v *Visor) sharesOf(keeper *wire.Member) []*wire.Portion {
	own := v.heard[idOf(keeper)].demands
	if len(own) == 0 {
		return nil
	}
	var others []*wire.Portion // Their order does not matter.
	for id, sign := range v.heard {
		if id != idOf(keeper) && v.env.Now().Sub(sign.at) <= silentAfter {
			others = append(others, sign.demands...)
		}
	}
	return throttle.Shares(own, others)
}
