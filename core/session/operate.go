package session

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Retire takes a step in a keeper's leaving. The keepers do the rest by themselves.
func (s *Session) Retire(keeper uint64, step wire.RetireRequest_Step) error {
	_, err := ask(s, wire.Retire, &wire.RetireRequest{Keeper: keeper, Step: step})
	return err
}

// Drain has a keeper leave the cluster, and blocks until it has.
func (s *Session) Drain(keeper uint64) error {
	if err := s.Retire(keeper, wire.RetireRequest_DRAIN); err != nil {
		return err
	}
	var round []*flush // for its progress, and the reason if there is none
	for p := s.patience(); ; {
		cluster, err := ask(s, wire.Members, &wire.Empty{})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(cluster.Members, func(m *wire.Member) bool { return m.Role == wire.Role_KEEPER && m.Id == keeper })
		switch {
		case i < 0 || cluster.Members[i].Stage() == wire.Membership_FORGOTTEN:
			return errs.New(errs.InvalidArgument, "keeper %x has been forgotten, so it cannot be drained", keeper)
		case cluster.Members[i].Gone():
			return nil
		case round == nil:
			round = []*flush{newFlush(cluster.Members[i], nil)}
		}
		_, err = s.flushRound(round, p)
		if err != nil && !p.pause(err) {
			return err
		}
	}
}

// Issue makes a grant, and returns it with its bearer.
func (s *Session) Issue(grant *wire.Grant) (*wire.Grant, error) {
	return change(s, wire.Issue, &wire.IssueRequest{Nonce: s.env.Random(), Grant: grant}, always)
}

// Revoke ends a bearer's grant.
func (s *Session) Revoke(bearer uint64) error {
	_, err := change(s, wire.Revoke, &wire.RevokeRequest{Nonce: s.env.Random(), Bearer: bearer}, always)
	return err
}

// Grants returns those that have not been revoked.
func (s *Session) Grants() ([]*wire.Grant, error) {
	reply, err := ask(s, wire.ListGrants, &wire.Empty{})
	return reply.GetGrants(), err
}
