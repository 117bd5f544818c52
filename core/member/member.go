// Package member is a keeper's, grapher's or player's tie to the visors: the
// heartbeat that announces it, and brings it the news of destroys and tokens.
//
// This package is implementation and may change.
package member

import (
	"hash/fnv"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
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
	*rpc.Visors
	env     env.Env
	caller  *rpc.Caller
	addrs   []env.Addr
	cluster uint64
	self    *wire.Member
	role    Role
	beating *env.Mutex
	taker   env.Addr // the visor that has taken a heartbeat since the last signs of life, if any

	grants *wire.Grants
	// lead is how far the catalog's reckoning is ahead of the member's monotonic clock. So tokens expire without a visor too.
	lead int64
	seen uint64
	// The highest incarnation destroyed, for whole chronicles and for stories. Like the catalog, the link forgets old destroys.
	chronicles ordered.Recent[string]
	stories    ordered.Recent[[2]string]

	memory     *wire.Memory
	vetted     vetted
	inquiry    uint64 // the latest, by which seen and grants go
	doubt      string
	heardAt    env.Instant // when the last reply to a heartbeat came
	testifying bool
	trouble    error
}

// NewLink returns a link that has not yet sent anything.
func NewLink(e env.Env, caller *rpc.Caller, visors []env.Addr, role Role) *Link {
	return &Link{
		Visors: rpc.NewVisors(caller, visors), env: e, caller: caller, addrs: visors, role: role, beating: env.NewMutex(e),
		chronicles: ordered.Recent[string]{Keep: KeptDrops}, stories: ordered.Recent[[2]string]{Keep: KeptDrops},
		memory: &wire.Memory{},
	}
}

// ClusterID asks the visors which cluster they serve, for as long as that takes.
func (l *Link) ClusterID() (uint64, error) {
	reply, err := rpc.Persist(l.env, "the visor", func() (*wire.MembersReply, error) { return wire.Members.AskSoon(l.Visors, &wire.Empty{}) })
	return reply.GetCluster(), err
}

// Join announces the member at a server's address, which is also what one
// without an id of its own is known by. It blocks until a visor has taken a
// heartbeat or refused the member for good. From then on, heartbeats go on by themselves.
func (l *Link) Join(cluster uint64, self *wire.Member, server *rpc.Server) error {
	self.Address = string(server.Addr())
	if self.Id == 0 {
		hash := fnv.New32a()
		hash.Write([]byte(self.Address))
		self.Id = uint64(hash.Sum32())
	}
	l.cluster, l.self, server.Authorize = cluster, self, wire.Policy(l.GrantOf)
	wire.Vouch.Handle(server, l.Vouch)
	if _, err := rpc.Persist(l.env, "the visor", func() (struct{}, error) { return struct{}{}, l.Beat() }); err != nil {
		return err
	}
	l.env.Go("heartbeat", l.run)
	if len(l.addrs) > 1 {
		l.env.Go("alive", l.showLife)
	}
	return nil
}

func (l *Link) run() {
	failing := false
	for {
		l.env.Sleep(Interval)
		err := l.Beat()
		if err != nil && !failing {
			l.env.Log().Warn("no visor takes heartbeats", "cause", err)
		}
		failing = err != nil
	}
}

// showLife keeps the visors that get no heartbeats from taking the member for dead.
func (l *Link) showLife() {
	for calls := []*rpc.Call[wire.Empty](nil); ; calls = calls[:0] {
		next := l.env.Now().Add(Interval)
		for _, addr := range l.addrs {
			if addr != l.taker {
				calls = append(calls, wire.Alive.Start(l.caller, addr, l.self, nil))
			}
		}
		l.taker = ""
		for _, call := range calls {
			_, _ = call.Wait(next.Add(Interval)) // which gives up a connection that has gone dead
		}
		l.env.Sleep(max(next.Sub(l.env.Now()), 0))
	}
}

// Beat sends a heartbeat now. If it succeeds, the member knows of every destroy,
// and every change to a token, that ended before the call.
func (l *Link) Beat() error {
	l.beating.Lock()
	defer l.beating.Unlock()
	for {
		request := &wire.HeartbeatRequest{
			Cluster: l.cluster, Member: l.self, DropsSeen: l.seen, GrantsSeen: l.grants.GetVersion(),
			Inquiry: l.inquiry, Stamps: slices.Clone(l.memory.Stamps),
		}
		l.role.Ask(request)
		reply, err := wire.Heartbeat.AskSoon(l.Visors, request)
		if err != nil {
			return err
		}
		l.taker = l.Current()
		l.hear(reply)
		if reply.Summons == nil {
			l.remember(request.Stamps, reply)
			l.trouble = nil
		} else {
			l.memory.Absorb(&wire.Memory{Drops: reply.Drops})
			l.obey(reply.Summons)
		}
		l.role.Hear(request, reply)
		if !reply.MoreDrops && !reply.MoreFloors {
			return nil
		}
	}
}

// KeptDrops is how many of the latest destroys a member remembers at least.
const KeptDrops = wire.MaxStories

func (l *Link) hear(reply *wire.HeartbeatReply) {
	if reply.Inquiry != l.inquiry { // the reply begins again with the first drop
		l.inquiry, l.seen = reply.Inquiry, 0
	}
	l.doubt, l.lead, l.heardAt = reply.Doubt, reply.Elapsed-int64(l.env.Now()), l.env.Now()
	if reply.Grants != nil {
		l.grants = reply.Grants
	}
	for _, drop := range reply.Drops {
		if scope := drop.Scope; scope.Story == nil {
			l.chronicles.Raise(scope.Chronicle, drop.UpToIncarnation)
		} else {
			l.stories.Raise([2]string{scope.Chronicle, *scope.Story}, drop.UpToIncarnation)
		}
		l.seen = drop.Number
	}
}

// Sync answers the method of that name.
func (l *Link) Sync(*wire.Empty) (*wire.Empty, error) { return &wire.Empty{}, l.Beat() }

// grantsLife bounds how long a member that is cut off from the visors may honour a revoked token.
// It is long enough for writers to ride out a restart of all visors.
const grantsLife = 15 * time.Minute

// GrantOf returns a token's rights as of the last heartbeat. It does not block.
func (l *Link) GrantOf(bearer uint64) (*wire.Grant, error) {
	if err := l.Doubt(); err != nil { // it may have been revoked
		return nil, err
	}
	if l.env.Now().Sub(l.heardAt) > grantsLife {
		return nil, errs.New(errs.Unavailable, "this member has not heard from a visor for %v, and admits no minted token until it does", grantsLife)
	}
	return l.grants.Of(bearer, l.lead+int64(l.env.Now()))
}

// Dropped reports whether this incarnation is known to have been destroyed.
func (l *Link) Dropped(s *wire.Story) bool {
	return s.Incarnation <= max(l.chronicles.Of(s.Chronicle), l.stories.Of([2]string{s.Chronicle, s.Name}))
}
