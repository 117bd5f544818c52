package node

import (
	"context"
	"errors"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/metrics"
)

// member is a keeper, grapher or player.
type member struct {
	kind    wire.Role
	name    string
	process *host.Process
	role    interface {
		Status() *wire.Status
		GrantOf(bearer uint64) (*wire.Grant, error)
	}
}

func (n *Node) members() (all []member) {
	for i, k := range n.keepers {
		all = append(all, member{wire.Role_KEEPER, keeperName(i), k.process, k.role})
	}
	if p := n.player; p != nil {
		all = append(all, member{wire.Role_PLAYER, "player", p.process, p.role})
	}
	if g := n.startedGrapher(); g != nil {
		all = append(all, member{wire.Role_GRAPHER, "grapher", g.process, g.role})
	}
	return all
}

// query runs a task of p. Unlike Run, it returns when ctx ends even if the task
// is offloaded.
func query[T any](ctx context.Context, p *host.Process, task func() (T, error)) (none T, _ error) {
	var answer T
	done := make(chan error, 1)
	go func() {
		done <- run(ctx, p, func() (err error) {
			answer, err = task()
			return err
		})
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// Statuses returns the account of each keeper, grapher and player.
func (n *Node) Statuses(ctx context.Context) (roles []metrics.Role) {
	for _, m := range n.members() {
		status, _ := query(ctx, m.process, func() (*wire.Status, error) { return m.role.Status(), nil }) // A nil status says enough.
		roles = append(roles, metrics.Role{Kind: m.kind, Name: m.name, Status: status})
	}
	return roles
}

// Members returns the cluster as the node's visor sees it. The node must have a visor.
func (n *Node) Members(ctx context.Context) ([]*wire.Member, error) {
	reply, err := query(ctx, n.visor.process, func() (*wire.MembersReply, error) {
		return wire.Members.Call(n.caller, ownVisor, &wire.Empty{})
	})
	return reply.GetMembers(), err
}

// Problems returns what is wrong with the cluster. The node must have a visor.
func (n *Node) Problems(ctx context.Context) []health.Problem {
	report, err := query(ctx, n.visor.process, func() (*health.Report, error) { return health.Examine(n.examiner) })
	if err != nil {
		return []health.Problem{health.Unexamined(err)}
	}
	return report.Problems
}

// Ready returns nil unless the node is stopping, or its visor cannot read and change its
// catalog. The other roles go on working while no visor does.
func (n *Node) Ready(ctx context.Context) (err error) {
	switch {
	case n.draining.Load():
		err = errors.New("the node is stopping")
	case n.visor != nil:
		_, err = n.Members(ctx)
		if err == nil {
			_, err = query(ctx, n.visor.process, func() (struct{}, error) { return struct{}{}, env.Do(n.visor.process, n.catalog.Writable) })
		}
	}
	return err
}

// MayWatch returns nil if a token's bearer has the right to the node's metrics.
func (n *Node) MayWatch(ctx context.Context, bearer uint64) (err error) {
	var grant *wire.Grant
	// A member's copy of the grants is preferred, since it outlasts the catalog.
	if s := n.store; s != nil {
		grant, err = query(ctx, s.process, func() (*wire.Grant, error) { return s.grantOf(bearer) })
	} else if members := n.members(); len(members) > 0 {
		grant, err = query(ctx, members[0].process, func() (*wire.Grant, error) { return members[0].role.GrantOf(bearer) })
	} else {
		grant, err = query(ctx, n.visor.process, func() (*wire.Grant, error) { return n.visor.role.GrantOf(bearer) })
	}
	if err != nil {
		return err
	}
	return grant.MayWatch()
}
