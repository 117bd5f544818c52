package visor

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A visor that starts cannot know that its catalog is the newest there has been. So it calls the
// roll: a witness vouches for the catalog by a heartbeat, which has its stamps checked.
//
// Changes wait for one witness however long that takes, and for each other until it counts as silent, so that
// one dead keeper does not stop them for good. Replays go on asking each keeper that has not vouched, since it may have any seat.

// roll is the witnesses that have yet to vouch.
type roll struct {
	taken   bool
	heard   bool     // some witness has vouched
	called  bool     // every witness has had one chance to answer
	keepers []uint64 // replaced and never changed, so that it can be handed to Offload
	archive bool     // for which any grapher or player speaks
	early   []*wire.Member
	changed env.Cond
}

func (r *roll) lacks(m *wire.Member) bool {
	return m.Role == wire.Role_KEEPER && slices.Contains(r.keepers, m.Id) || m.Role != wire.Role_KEEPER && r.archive
}

func (r *roll) answered() bool { return r.taken && len(r.keepers) == 0 && !r.archive }

// rollOver reports whether the visor has waited long enough for its witnesses.
func (v *Visor) rollOver() bool { return v.roll.answered() || v.roll.heard && !v.patient() }

// hear takes in that a member's stamps have been checked.
func (r *roll) hear(m *wire.Member) {
	if !r.heard {
		r.heard = true
		r.changed.Broadcast()
	}
	r.vouch(m)
}

// vouch strikes a witness off the roll.
func (r *roll) vouch(m *wire.Member) {
	switch {
	case !r.taken:
		r.early = append(r.early, m)
	case !r.lacks(m):
	case m.Role == wire.Role_KEEPER:
		r.keepers = slices.DeleteFunc(slices.Clone(r.keepers), func(id uint64) bool { return id == m.Id })
		r.changed.Broadcast()
	default:
		r.archive = false
		r.changed.Broadcast()
	}
}

// takeRoll lists the witnesses, unless that has been done. Those that join later have had
// their stamps checked by then.
func (v *Visor) takeRoll() error {
	if v.roll.taken {
		return nil
	}
	listed, err := view(v, func(t *txn) (*roll, error) {
		listed := &roll{archive: t.root.Process != 0 && !t.root.InStores}
		for _, k := range listKeepers(t) {
			listed.keepers = append(listed.keepers, k.Id)
		}
		return listed, nil
	})
	if r := &v.roll; err == nil && !r.taken {
		r.taken, r.keepers, r.archive = true, listed.keepers, listed.archive
		for _, m := range r.early {
			r.vouch(m)
		}
		r.early = nil
	}
	return err
}

// rollInterval is the time between two calls of the roll, while changes wait for it.
const rollInterval = 100 * time.Millisecond

// runRollCall has the witnesses send a heartbeat, since theirs may go to another visor.
func (v *Visor) runRollCall() {
	for !v.roll.answered() {
		if v.takeRoll() == nil {
			v.callRoll()
			v.roll.called = true
			v.roll.changed.Broadcast()
		}
		if v.patient() {
			v.env.Sleep(rollInterval)
		} else {
			v.roll.archive = v.roll.archive && !v.roll.heard // a player reads the archive's mark before it serves
			v.env.Sleep(rpc.LongPoll)
		}
	}
}

func (v *Visor) callRoll() {
	cluster, _ := v.members(nil)
	var calls []func()
	for _, m := range cluster.GetMembers() {
		if m.Gone() {
			v.roll.vouch(m)
		} else if v.roll.lacks(m) {
			call := wire.Vouch.Start(v.caller, env.Addr(m.Address), &wire.Empty{}, nil)
			calls = append(calls, func() {
				if self, err := call.Wait(v.env.Now().Add(rpc.LongPoll)); err == nil {
					v.roll.hear(self)
				}
			})
		}
	}
	for _, wait := range calls {
		wait()
	}
}

// patient reports whether the visor has started so lately that no member can be silent.
func (v *Visor) patient() bool { return v.env.Now() < v.started.Add(silentAfter) }

// awaitFirstCall holds a read up until the witnesses that answer at once have done so.
func (v *Visor) awaitFirstCall() error {
	if err := v.takeRoll(); err != nil {
		return err
	}
	env.Await(v.roll.changed, v.env.Now().Add(rpc.LongPoll), func() bool { return v.roll.called || v.roll.answered() })
	return nil
}

// awaitRoll holds a request up while witnesses may be about to object, or the catalog is damaged.
func (v *Visor) awaitRoll() error {
	if v.damage != nil {
		return v.damage
	}
	if err := v.takeRoll(); err != nil {
		return err
	}
	if !env.Await(v.roll.changed, v.env.Now().Add(rpc.LongPoll), v.rollOver) {
		v.env.Probe("visor has a change wait for its witnesses")
		return errs.New(errs.Busy, "the visor has started, and waits to hear from its keepers and graphers; start them if none runs")
	}
	return nil
}

// afterRoll returns a handler that waits for the roll call.
func afterRoll[Q, R any](v *Visor, handle func(*Q) (*R, error)) func(*Q) (*R, error) {
	return func(request *Q) (*R, error) {
		if err := v.awaitRoll(); err != nil {
			return nil, err
		}
		return handle(request)
	}
}
