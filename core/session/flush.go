package session

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/roster"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// flush is one keeper's part of a Flush.
type flush struct {
	keeper  *wire.Member
	request *wire.FlushRequest
	call    *rpc.Call[wire.FlushReply]
	left    uint64
	movedAt env.Instant // when that last fell
	covered manifest.Positions
	holes   bool
}

func newFlush(keeper *wire.Member, scope *wire.Scope) *flush {
	return &flush{keeper: keeper, request: &wire.FlushRequest{Keeper: keeper.Id, Scope: scope}, left: math.MaxUint64}
}

// Flush blocks until all in the scope that was acknowledged before it is in the
// archive. A nil scope is everything. It does without keepers that are down or
// stuck, if the others have copies of their events.
//
// It returns manifest positions that cover those events.
func (s *Session) Flush(scope *wire.Scope) (manifest.Positions, error) {
	keepers, err := s.flushable(scope, nil)
	if err != nil {
		return nil, err
	}
	var flushes []*flush
	for _, keeper := range keepers.Present() {
		flushes = append(flushes, newFlush(keeper, scope))
	}
	positions, _ := keepers.HandedOver()
	for p, holes := s.patience(), false; ; {
		missing, failure := s.flushRound(flushes, p)
		for _, f := range flushes {
			positions.Raise(f.covered)
			holes = holes || f.holes
		}
		flushes = slices.DeleteFunc(flushes, func(f *flush) bool { return f.left == 0 })
		if len(flushes) == len(missing) && keepers.Judge(missing).State != wire.State_PARTIAL {
			if holes { // one may have been declared since the roster was read
				_, err = s.flushable(scope, missing)
			}
			return positions, err
		}
		if failure != nil && !p.pause(failure) {
			return nil, failure
		}
	}
}

// flushable returns the scope's roster, unless events are out of reach without the missing keepers.
func (s *Session) flushable(scope *wire.Scope, missing roster.Missing) (roster.Roster, error) {
	keepers, err := s.rosterOf(scope)
	if outcome := keepers.Judge(missing); outcome.State == wire.State_PARTIAL {
		return nil, errs.New(errs.Partial, "cannot flush: %s", strings.Join(outcome.Reasons, "; "))
	}
	return keepers, err
}

// flushRound asks each keeper once, and returns those that are down, or have made no progress for a while.
func (s *Session) flushRound(flushes []*flush, p *patience) (missing roster.Missing, failure error) {
	for _, f := range flushes {
		f.call = wire.Flush.Start(s.caller, s.visors.Resolve(f.keeper.Address), f.request, nil)
	}
	missing = roster.Missing{}
	deadline := s.env.Now().Add(rpc.CallTimeout)
	for _, f := range flushes {
		reply, err := f.call.Wait(deadline)
		if err != nil {
			failure = errs.New(errs.CodeOf(err), "cannot flush %s: %w", f.keeper.Label(), err)
			if errs.Transient(err) {
				missing[f.keeper.Id] = err
			}
			continue
		}
		if reply.ChunksLeft < f.left {
			p.progress()
			f.movedAt = s.env.Now()
		} else {
			failure = errs.New(errs.TimedOut, "the flush makes no progress: %s", cmp.Or(reply.Reason, "no visor has heard of its end"))
			if s.env.Now().Sub(f.movedAt) >= min(rpc.CallTimeout, p.limit/2) {
				s.env.Probe("client's flush finds a keeper stuck")
				missing[f.keeper.Id] = failure
			}
		}
		f.left, f.covered, f.holes, f.request.Through = reply.ChunksLeft, reply.Positions, reply.Holes, &reply.Through
	}
	return missing, failure
}

// rosterOf returns the keepers that may have events in the scope, which must exist.
func (s *Session) rosterOf(scope *wire.Scope) (roster.Roster, error) {
	if scope != nil && scope.Story != nil {
		entries, err := s.lookup(scope.Chronicle, *scope.Story)
		if err != nil {
			return nil, err
		}
		return roster.Of(entries)[0], nil
	}
	if scope != nil {
		if _, err := s.List(&scope.Chronicle); err != nil {
			return nil, err
		}
	}
	entries, err := s.lookup(scope.GetChronicle())
	return roster.OfCluster(entries.GetKeepers()), err
}
