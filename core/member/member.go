// Package member is a keeper's, grapher's or player's tie to the visor: the
// heartbeat that announces it, and brings it the news of destroys.
//
// This package is implementation and may change.
package member

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Interval is the time between heartbeats.
const Interval = time.Second

// Role is the member's side of each heartbeat. Its methods must not block.
type Role interface {
	// Ask adds the role's own part to a request.
	Ask(*wire.HeartbeatRequest)
	// Hear is given each reply, once Dropped knows of its drops.
	Hear(*wire.HeartbeatRequest, *wire.HeartbeatReply)
}

// Link sends one member's heartbeats.
type Link struct {
	env     env.Env
	caller  *wire.Caller
	visor   env.Addr
	cluster uint64
	self    *wire.Member
	role    Role
	beating *env.Mutex

	seen uint64
	// The highest incarnation destroyed, for whole chronicles and for stories.
	chronicles map[string]uint64
	stories    map[[2]string]uint64
}

// ClusterID asks the visor which cluster it serves, for as long as that takes.
func ClusterID(e env.Env, caller *wire.Caller, visor env.Addr) (uint64, error) {
	reply, err := wire.Persist(e, "the visor", func() (*wire.MembersReply, error) {
		return wire.Members.Call(caller, visor, &wire.Empty{})
	})
	return reply.GetCluster(), err
}

// NewLink returns a link that has not yet sent anything.
func NewLink(e env.Env, caller *wire.Caller, visor env.Addr, cluster uint64, self *wire.Member, role Role) *Link {
	return &Link{
		env: e, caller: caller, visor: visor, cluster: cluster, self: self, role: role, beating: env.NewMutex(e),
		chronicles: map[string]uint64{}, stories: map[[2]string]uint64{},
	}
}

// Join blocks until the visor has taken a heartbeat or refused the member for
// good. From then on, heartbeats go on by themselves.
func (l *Link) Join() error {
	_, err := wire.Persist(l.env, "the visor", func() (struct{}, error) { return struct{}{}, l.Beat() })
	if err == nil {
		l.env.Go("heartbeat", l.run)
	}
	return err
}

func (l *Link) run() {
	failing := false
	for {
		l.env.Sleep(Interval)
		err := l.Beat()
		if err != nil && !failing {
			l.env.Log().Warn("the visor does not take heartbeats", "cause", err)
		}
		failing = err != nil
	}
}

// Beat sends a heartbeat now. If it succeeds, the member knows of every destroy
// that ended before the call.
func (l *Link) Beat() error {
	l.beating.Lock()
	defer l.beating.Unlock()
	for {
		request := &wire.HeartbeatRequest{Cluster: l.cluster, Member: l.self, DropsSeen: l.seen}
		l.role.Ask(request)
		reply, err := wire.Heartbeat.Call(l.caller, l.visor, request)
		if err != nil {
			return err
		}
		for _, drop := range reply.Drops {
			if scope := drop.Scope; scope.Story == nil {
				l.chronicles[scope.Chronicle] = drop.UpToIncarnation
			} else {
				l.stories[[2]string{scope.Chronicle, *scope.Story}] = drop.UpToIncarnation
			}
			l.seen = drop.Number
		}
		l.role.Hear(request, reply)
		if !reply.MoreDrops {
			return nil
		}
	}
}

// Dropped reports whether this incarnation is known to have been destroyed.
func (l *Link) Dropped(s *wire.Story) bool {
	return s.Incarnation <= max(l.chronicles[s.Chronicle], l.stories[[2]string{s.Chronicle, s.Name}])
}
