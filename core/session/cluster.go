package session

import (
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Flush blocks until all in the scope that was acknowledged before it is in the
// archive. A nil scope is everything.
func (s *Session) Flush(scope *wire.Scope) error {
	keepers, err := s.keepersOf(scope)
	if err != nil {
		return err
	}
	type flush struct {
		keeper  *wire.Member
		request *wire.FlushRequest
		call    *wire.Call[wire.FlushReply]
		left    uint64
	}
	var flushes []*flush
	for _, keeper := range keepers {
		flushes = append(flushes, &flush{keeper: keeper, request: &wire.FlushRequest{Keeper: keeper.Id, Scope: scope}, left: math.MaxUint64})
	}
	for p := s.patience(); len(flushes) > 0; {
		for _, f := range flushes {
			f.call = wire.Flush.Start(s.caller, f.keeper.Addr(s.visor()), f.request, nil)
		}
		var failure error
		deadline := s.env.Now().Add(wire.CallTimeout)
		for _, f := range flushes {
			reply, err := f.call.Wait(deadline)
			if err != nil {
				failure = errs.New(errs.CodeOf(err), "cannot flush %s: %w", f.keeper.Label(), err)
				continue
			}
			if reply.ChunksLeft < f.left {
				p.progress()
			} else {
				failure = errs.New(errs.TimedOut, "the flush makes no progress: %s", reply.Reason)
			}
			f.left, f.request.Through = reply.ChunksLeft, &reply.Through
		}
		if failure != nil && !p.pause(failure) {
			return failure
		}
		flushes = slices.DeleteFunc(flushes, func(f *flush) bool { return f.left == 0 })
	}
	return nil
}

// keepersOf returns the keepers that may have events in the scope, which must exist.
func (s *Session) keepersOf(scope *wire.Scope) ([]*wire.Member, error) {
	if scope != nil && scope.Story != nil {
		entries, err := s.lookup(scope.Chronicle, *scope.Story)
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(entries.Keepers, func(m *wire.Member) bool { return !uses(entries, m) }), nil
	}
	if scope != nil {
		if _, err := s.List(&scope.Chronicle); err != nil {
			return nil, err
		}
	}
	entries, err := s.lookup("")
	return entries.GetKeepers(), err
}

// MemberStatus is a member's account of itself, or why there is none.
type MemberStatus struct {
	Member *wire.Member
	Addr   env.Addr
	Status *wire.Status
	Err    error
}

// Status asks every member, once, how it is.
func (s *Session) Status() ([]MemberStatus, error) {
	cluster, err := ask(s, wire.Members, &wire.Empty{})
	if err != nil {
		return nil, err
	}
	calls := make([]*wire.Call[wire.Status], len(cluster.Members))
	for i, m := range cluster.Members {
		calls[i] = wire.GetStatus.Start(s.caller, m.Addr(s.visor()), &wire.Empty{}, nil)
	}
	all := make([]MemberStatus, len(calls))
	deadline := s.env.Now().Add(wire.CallTimeout)
	for i, call := range calls {
		all[i].Member, all[i].Addr = cluster.Members[i], cluster.Members[i].Addr(s.visor())
		all[i].Status, all[i].Err = call.Wait(deadline)
	}
	return all, nil
}

// Files returns a story's files in the archive, by path, and where the player
// has the archive.
func (s *Session) Files(chronicle, story string) (root string, files []*wire.FilesReply_File, err error) {
	if err := (&wire.Scope{Chronicle: chronicle, Story: &story}).Check(); err != nil {
		return "", nil, err
	}
	request := &wire.FilesRequest{Chronicle: chronicle, Story: story}
	for p := s.patience(); ; {
		_, reply, err := askPlayer(s, wire.Files, request)
		if err != nil {
			if p.pause(err) {
				continue
			}
			return "", nil, err
		}
		if files = append(files, reply.Files...); !reply.More {
			return reply.Root, files, nil
		}
		request.After = files[len(files)-1].Path
		p.progress()
	}
}
