package client

import (
	"context"
	"time"

	"github.com/tidemark-log/tidemark/core/wire"
)

// DrainKeeper has a keeper refuse appends and move all its events to the
// archive, and returns once it has left the cluster. Writers move to other
// keepers. If the call is interrupted, the keeper goes on by itself.
func (c *Client) DrainKeeper(ctx context.Context, id uint64) error {
	return c.change(ctx, func() error { return c.session().Drain(id) })
}

// ForgetKeeper gives up on a silent keeper's disk. Replays of its stories are
// degraded until the other keepers have flushed, which they do unasked. If it
// may have had the only copy of an event they are partial, until AcceptLoss.
func (c *Client) ForgetKeeper(ctx context.Context, id uint64) error {
	return c.change(ctx, func() error { return c.session().Retire(id, wire.RetireRequest_FORGET) })
}

// AcceptLoss lets replays be complete without what only a forgotten keeper had.
func (c *Client) AcceptLoss(ctx context.Context, id uint64) error {
	return c.change(ctx, func() error { return c.session().Retire(id, wire.RetireRequest_ACCEPT_LOSS) })
}

// Rights are what a token allows. They combine with |.
type Rights uint32

const (
	// Read allows replays and listings, and on all chronicles Status.
	Read = Rights(wire.Grant_READ)
	// Write allows creates, appends, flushes and listings.
	Write = Rights(wire.Grant_WRITE)
	// Admin allows all of the above, destroys and retentions. On all chronicles it also allows backups and retiring keepers.
	Admin = Rights(wire.Grant_ADMIN)
)

// Names returns the names of the rights in r: "read", "write" and "admin".
func (r Rights) Names() []string { return wire.RightNames(uint32(r)) }

// Grant describes a token other than the cluster's own.
type Grant struct {
	Rights Rights
	// The rights apply to the Chronicles, and to every chronicle that fits one of the Patterns of *, ? and [a-z].
	// With neither, they apply to all.
	Chronicles, Patterns []string
	// Lifetime is how long after it is issued the token expires, on open connections too. 0 is never.
	Lifetime time.Duration
	Note     string

	// The cluster sets these.
	Number uint64
	Issued time.Time
}

func grantOf(g *wire.Grant) Grant {
	return Grant{
		Rights: Rights(g.Rights), Chronicles: g.Chronicles, Patterns: g.Patterns, Lifetime: time.Duration(g.LifetimeNs), Note: g.Note,
		Number: g.Bearer, Issued: time.Unix(0, g.Issued).UTC(),
	}
}

// CreateToken returns a new token, which the cluster does not keep, and its
// grant. Like Tokens and RevokeToken, it takes the cluster's own token.
func (c *Client) CreateToken(ctx context.Context, g Grant) (token string, _ Grant, err error) {
	issued := &wire.Grant{Rights: uint32(g.Rights), Chronicles: g.Chronicles, Patterns: g.Patterns, LifetimeNs: int64(g.Lifetime), Note: g.Note}
	err = c.change(ctx, func() (err error) {
		issued, err = c.session().Issue(issued)
		return err
	})
	if err != nil {
		return "", Grant{}, err
	}
	return c.conn().Mint(issued.Bearer), grantOf(issued), nil
}

// Tokens returns the grants of the tokens that have neither been revoked nor expired, by number.
func (c *Client) Tokens(ctx context.Context) (grants []Grant, err error) {
	all, err := get(ctx, c, c.session().Grants)
	for _, g := range all {
		grants = append(grants, grantOf(g))
	}
	return grants, err
}

// RevokeToken ends a token's rights, on connections that are open too. A member
// that is cut off from the visors honours it until it hears from one.
func (c *Client) RevokeToken(ctx context.Context, number uint64) error {
	return c.change(ctx, func() error { return c.session().Revoke(number) })
}
