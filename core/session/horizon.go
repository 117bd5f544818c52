package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A keeper's horizon is the first time that is too far ahead for it. By the time a keeper has refused an
// event, later events are on their way. So a writer that must store nothing after a refused event asks first.

// horizonTimeout is short, because a writer's appends wait meanwhile.
const horizonTimeout = time.Second

// CheckTime returns the error with which keepers that take the given span would refuse a time, or nil.
func CheckTime(allowed event.Span, t uint64) error { return refusal{allowed: allowed}.of(t) }

// Horizon returns the earliest horizon of the cluster's keepers.
func (s *Session) Horizon() (uint64, error) {
	for p := s.patience(); ; {
		cluster, err := ask(s, wire.Members, &wire.Empty{})
		if err != nil {
			return 0, err
		}
		keepers := slices.DeleteFunc(cluster.Members, func(m *wire.Member) bool {
			return m.Role != wire.Role_KEEPER || m.Silent || m.Stage() != wire.Membership_SERVING
		})
		horizon, err := s.askHorizon(keepers, rpc.CallTimeout)
		if err == nil || !p.pause(err) {
			return horizon, err
		}
	}
}

// Horizon returns a time after t if the writer's keepers would take t, and otherwise their horizon.
// It seldom has to ask, since a horizon moves on with the clock.
func (w *Writer) Horizon(t uint64) (uint64, error) {
	if t < w.horizon {
		return w.horizon, nil
	}
	s := w.session
	horizon, err := s.askHorizon(w.keepers, horizonTimeout)
	if now := uint64(max(s.env.Wall(), 0)); err != nil && t <= now {
		return now + 1, nil // The append will find other keepers, and only a wrong clock would have them refuse it.
	} else if err != nil {
		horizon, err = s.Horizon()
	}
	w.horizon = horizon
	return horizon, err
}

// askHorizon fails only if none of the keepers answers.
func (s *Session) askHorizon(keepers []*wire.Member, timeout time.Duration) (uint64, error) {
	var calls []*rpc.Call[wire.HorizonReply]
	for _, keeper := range keepers {
		calls = append(calls, wire.Horizon.Start(s.caller, s.visors.Resolve(keeper.Address), &wire.Empty{}, nil))
	}
	var horizons []uint64
	var failure error
	deadline := s.env.Now().Add(timeout)
	for _, call := range calls {
		reply, err := call.Wait(deadline)
		if err == nil {
			horizons = append(horizons, reply.RefusedFrom)
		}
		failure = cmp.Or(failure, err)
	}
	if len(horizons) == 0 {
		return 0, cmp.Or[error](failure, errs.New(errs.NoKeepers, "the cluster has no keeper that takes appends"))
	}
	return slices.Min(horizons), nil
}
