package visor

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/wire"
)

// The catalog has no secrets of tokens. The network proves which bearer a peer is,
// and a grant says what that bearer may do.

// Every member gets all the grants with a heartbeat, so they must fit a frame.
const maxGrantBytes = 4 << 10

// longestLifetime keeps a token's end within the times that there are.
const longestLifetime = 100 * 365 * 24 * time.Hour

// GrantOf returns a token's rights. It blocks.
func (v *Visor) GrantOf(bearer uint64) (*wire.Grant, error) {
	if err := v.awaitRoll(); err != nil {
		return nil, err
	}
	at := v.readClock()
	return view(v, func(t *txn) (*wire.Grant, error) {
		if err := undoubted(t); err != nil { // it may have been revoked
			return nil, err
		}
		if grant := get[wire.Grant](t, numberKey(grantPrefix, bearer)); grant != nil {
			return grant, grant.Expired(t.elapsed(at))
		}
		return nil, wire.ErrRevoked(bearer)
	})
}

func grants(t *txn) *wire.Grants {
	return &wire.Grants{Version: t.root.Grants, Bearers: t.root.Bearers, Grants: all[wire.Grant](t, grantPrefix)}
}

func (v *Visor) listGrants(*wire.Empty) (*wire.Grants, error) {
	at := v.readClock()
	return view(v, func(t *txn) (*wire.Grants, error) {
		listed := grants(t)
		listed.Elapsed = t.elapsed(at)
		listed.Grants = slices.DeleteFunc(listed.Grants, func(g *wire.Grant) bool { return g.Expired(listed.Elapsed) != nil })
		return listed, nil
	})
}

// removeExpired makes room for new tokens. It goes by a time that is sure, since it cannot be undone.
func (j tidier) removeExpired(now int64) error {
	all, err := listAll[wire.Grant](j.Visor, grantPrefix)
	expired := slices.DeleteFunc(all, func(g *wire.Grant) bool { return g.Expired(now) == nil })
	return cmp.Or(err, removeEach(j, expired, func(t *txn, g *wire.Grant) {
		t.root.Grants++
		t.quiet = false // members remember the grants' version
		t.remove(env.Delete, numberKey(grantPrefix, g.Bearer))
	}))
}

// redateGrants has tokens end by the wall clock, before the reckoning leaps to that. Those that were issued
// while the reckoning lagged would otherwise lose the length of the leap.
func (v *Visor) redateGrants(wall int64) error {
	all, err := listAll[wire.Grant](v, grantPrefix)
	all = slices.DeleteFunc(all, func(g *wire.Grant) bool {
		return g.LifetimeNs == 0 || g.Issued > wall || g.Issued+g.LifetimeNs <= max(g.Expires, wall)
	})
	for some := range slices.Chunk(all, env.MaxWrites-1) {
		failure := v.update(func(t *txn) error {
			for _, g := range some {
				key := numberKey(grantPrefix, g.Bearer)
				if t.fetch(key).Revision != 0 { // It may have been revoked meanwhile.
					g.Expires = g.Issued + g.LifetimeNs
					t.put(key, g, 0)
				}
			}
			t.root.Grants++
			return nil
		})
		err = cmp.Or(err, failure)
	}
	return err
}

func (v *Visor) issue(request *wire.IssueRequest) (*wire.Grant, error) {
	grant := request.Grant
	const every = uint32(wire.Grant_READ | wire.Grant_WRITE | wire.Grant_ADMIN)
	switch {
	case grant.GetRights() == 0 || grant.Rights > every:
		return nil, errs.New(errs.InvalidArgument, "a token needs one or more of the rights read, write and admin")
	case grant.LifetimeNs < 0 || grant.LifetimeNs > int64(longestLifetime):
		return nil, errs.New(errs.InvalidArgument, "a token expires within 100 years from now, or never")
	case len(wire.Marshal(grant)) > maxGrantBytes:
		return nil, errs.New(errs.InvalidArgument, "a token's chronicles and note have at most %d bytes together", maxGrantBytes)
	case grant.Rights&uint32(wire.Grant_ADMIN) != 0:
		grant.Rights = every
	}
	if err := cmp.Or(name.Check(grant.Chronicles...), name.CheckPatterns(grant.Patterns...)); err != nil {
		return nil, err
	}
	at := v.readClock()
	grant.Issued = at.wall
	return announce(v, request.Nonce, allMembers, func(t *txn) (*wire.Grant, error) {
		if err := cmp.Or(undoubted(t), t.roomForMore()); err != nil {
			return nil, err
		}
		if len(t.page(grantPrefix, "", wire.MaxGrants)) == wire.MaxGrants {
			return nil, errs.New(errs.InvalidArgument, "the cluster has its limit of %d tokens; revoke some first", wire.MaxGrants)
		}
		t.root.Grants++
		t.root.Bearers += 1 + t.author.random%wire.MaxBearerStep
		grant.Bearer, grant.Version, grant.Expires = t.root.Bearers, t.root.Grants, t.elapsed(at)+grant.LifetimeNs
		t.put(numberKey(grantPrefix, grant.Bearer), grant, 0)
		return grant, nil
	})
}

func (v *Visor) revoke(request *wire.RevokeRequest) (*wire.Empty, error) {
	return announce(v, request.Nonce, allMembers, func(t *txn) (*wire.Empty, error) {
		key := numberKey(grantPrefix, request.Bearer)
		if get[wire.Grant](t, key) == nil {
			return nil, errs.New(errs.NotExist, "token %d does not exist", request.Bearer)
		}
		t.root.Grants++
		t.remove(env.Delete, key)
		return &wire.Empty{}, nil
	})
}
