package session

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// askPlayer calls the player that answered last, or else one that the visor names.
func askPlayer[Q, R any](s *Session, m rpc.Method[Q, R], request *Q) (env.Addr, *R, error) {
	addr, reply, _, err := askPlayerForBody(s, m, request)
	return addr, reply, err
}

func askPlayerForBody[Q, R any](s *Session, m rpc.Method[Q, R], request *Q) (env.Addr, *R, []byte, error) {
	if s.player == "" {
		if err := s.choosePlayer([]env.Addr{s.failedPlayer}); err != nil {
			return "", nil, nil, err
		}
	}
	addr := s.player
	call := m.Start(s.caller, addr, request, nil)
	reply, err := call.Wait(s.env.Now().Add(rpc.CallTimeout))
	if err != nil && errs.Transient(err) {
		s.dropPlayer(addr)
	}
	return addr, reply, call.Body(), err
}

// dropPlayer has the next call look for another player than this one.
func (s *Session) dropPlayer(addr env.Addr) { s.player, s.failedPlayer = "", addr }

// choosePlayer takes one at random, if it can from those that are heard from and
// are not to be avoided.
func (s *Session) choosePlayer(avoid []env.Addr) error {
	cluster, _, err := askOnce(s, wire.Members, &wire.Empty{})
	if err != nil {
		return err
	}
	players := slices.DeleteFunc(cluster.Members, func(m *wire.Member) bool { return m.Role != wire.Role_PLAYER })
	if len(players) == 0 {
		return errs.New(errs.NoPlayers, "no player has joined the cluster")
	}
	avoided := func(m *wire.Member) bool { return slices.Contains(avoid, s.visors.Resolve(m.Address)) }
	for _, poor := range []func(*wire.Member) bool{(*wire.Member).GetSilent, avoided} {
		if better := slices.DeleteFunc(slices.Clone(players), poor); len(better) > 0 {
			players = better
		}
	}
	s.player = s.visors.Resolve(players[s.env.Random()%uint64(len(players))].Address)
	return nil
}

// findsSilent reports whether a visor has lost touch with the member at an address too.
func (s *Session) findsSilent(addr env.Addr) bool {
	cluster, _ := wire.Members.AskSoon(s.visors, &wire.Empty{})
	return slices.ContainsFunc(cluster.GetMembers(), func(m *wire.Member) bool { return m.Silent && s.visors.Resolve(m.Address) == addr })
}
