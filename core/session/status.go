package session

import (
	"errors"
	"fmt"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/roster"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// MemberStatus is a member's account of itself, or why there is none.
type MemberStatus struct {
	Member *wire.Member
	Addr   env.Addr
	Status *wire.Status
	Err    error
}

// Status asks the session's visors and every member, once and together, how they are.
func (s *Session) Status() (all []MemberStatus, err error) {
	cluster, err := ask(s, wire.Members, &wire.Empty{})
	if err != nil {
		return nil, err
	}
	deadline := s.env.Now().Add(rpc.CallTimeout)
	var answers []account
	for _, addr := range s.options.Visors {
		all = append(all, MemberStatus{Member: &wire.Member{Role: wire.Role_VISOR}, Addr: addr})
		answers = append(answers, s.askVisorHow(addr))
	}
	for _, m := range cluster.Members {
		all = append(all, MemberStatus{Member: m, Addr: s.visors.Resolve(m.Address)})
		answers = append(answers, s.askMemberHow(m, cluster))
	}
	for i, answer := range answers {
		each := &all[i]
		each.Status, each.Err = answer(deadline)
		if errors.Is(each.Err, errs.NotAuthorized) && each.Member.Role == wire.Role_KEEPER {
			return nil, each.Err
		}
	}
	return all, nil
}

// account waits for the answer to a question that has been sent.
type account func(deadline env.Instant) (*wire.Status, error)

func (s *Session) askVisorHow(addr env.Addr) account {
	call := wire.Members.Start(s.caller, addr, &wire.Empty{}, nil)
	return func(deadline env.Instant) (*wire.Status, error) {
		cluster, err := call.Wait(deadline)
		if err != nil {
			return nil, err
		}
		if cluster.Problem != "" {
			return &wire.Status{Problem: cluster.Problem}, nil
		}
		var serving uint32
		for _, m := range cluster.Members {
			if m.Role == wire.Role_KEEPER && m.Stage() == wire.Membership_SERVING {
				serving++
			}
		}
		if serving < cluster.KeeperCopies {
			return &wire.Status{Problem: fmt.Sprintf("keeper_copies is %d, and it has %d to take appends", cluster.KeeperCopies, serving)}, nil
		}
		return &wire.Status{}, nil
	}
}

func (s *Session) askMemberHow(m *wire.Member, cluster *wire.MembersReply) account {
	if m.Gone() {
		return func(env.Instant) (*wire.Status, error) {
			return &wire.Status{Problem: roster.OfCluster(cluster.Members).Trouble(m.Id)}, nil
		}
	}
	call := wire.GetStatus.Start(s.caller, s.visors.Resolve(m.Address), &wire.Empty{}, nil)
	return func(deadline env.Instant) (*wire.Status, error) {
		status, err := call.Wait(deadline)
		if id := status.GetKeeper(); id != 0 && id != m.Id {
			return nil, wire.ErrOtherKeeper(m.Id, id)
		}
		return status, err
	}
}

// DamagedFiles returns the archive files that a replay or the curator could not read, and
// that a player cannot read now.
func (s *Session) DamagedFiles() ([]*wire.DamagedFile, error) {
	reply, err := ask(s, wire.ListDamage, &wire.Empty{})
	return reply.GetFiles(), err
}
