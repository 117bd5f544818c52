// Package player is the role that serves replays. A replay is the merge of what
// the keepers pinned at one cut and of the archive up to the manifest positions
// that they named. It says so whenever it cannot be sure of having all of that.
//
// This package is implementation and may change.
package player

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/budget"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Endpoint is where a player listens.
const Endpoint = "player"

// Player is a running player.
type Player struct {
	env      env.Env
	settings settings.Player
	archive  archive.Manifest
	root     string
	link     *member.Link
	self     *wire.Member
	cluster  uint64
	caller   *rpc.Caller
	leases   *rpc.Leases

	index      *manifest.Index // nil until the first refresh or replay
	logs       map[string]activity
	logList    archive.LogList // nil until it has been read
	salt       uint64          // tells one index's listings from another's
	listed     *listing
	reading    *env.Mutex
	refreshes  uint64 // how many readings of the whole manifest have begun
	refreshErr error  // of the last
	running    []*replay
	large      *budget.Budget // for what does not fit in a turn, or outlasts it
	spare      int            // is spareBytes, unless the simulator has shrunk it.
	finished   env.Cond
	damage     damage
	ends       [wire.State_PARTIAL + 1]uint64 // how many replays have ended in each state
}

// Start blocks until the player serves the archive, which it describes to operators as root.
func Start(e env.Env, s settings.Player, a archive.Manifest, root string, visors []env.Addr) (*Player, error) {
	p := &Player{
		env: e, settings: s, archive: a, root: root, caller: rpc.NewCaller(e),
		reading: env.NewMutex(e), finished: e.NewCond(),
		large: budget.New(e, e.Knob("bytes of a player's budget for large events", int(s.MemoryCap), 1<<10), idleAfter),
		spare: e.Knob("bytes of a replay's turn for large events", spareBytes, 1),
		self:  &wire.Member{Role: wire.Role_PLAYER, Group: s.Group}, damage: damage{changed: e.NewCond(), cleared: map[string]bool{}},
	}
	p.link = member.NewLink(e, p.caller, visors, p)
	var err error
	p.cluster, err = p.link.ClusterID()
	if err != nil {
		return nil, err
	}
	p.recallMark()
	server, err := rpc.Listen(e, Endpoint)
	if err != nil {
		return nil, err
	}
	p.leases = wire.HandleLeases(server)
	wire.Replay.Handle(server, p.begin)
	wire.NextPage.HandleWithBody(server, p.nextPage)
	wire.Files.Handle(server, p.files)
	wire.ReadFile.HandleWithBody(server, p.readFile)
	wire.Recheck.Handle(server, p.recheck)
	wire.Sync.Handle(server, p.link.Sync)
	wire.HandleStatus(server, p.Status)
	e.Go("scan", p.runRefreshes)
	e.Go("renew", p.runRenewals)
	return p, p.link.Join(p.cluster, p.self, server)
}

// recallMark makes the player the archive's witness of the catalog, in case no grapher runs.
func (p *Player) recallMark() {
	directory, inDirectory := archive.DirectoryOf(p.archive)
	if !inDirectory {
		return
	}
	mark, _ := env.Get(p.env, func() (*wire.ArchiveMark, error) { return archive.ReadMark(directory) }) // a grapher reports a fault
	if mark.GetCluster() == p.cluster {
		p.link.Recall(mark.Memory)
	}
}

// GrantOf returns a token's rights. It does not block.
func (p *Player) GrantOf(bearer uint64) (*wire.Grant, error) { return p.link.GrantOf(bearer) }

// Reload takes from s the scan interval and the keeper timeout. The rest stays
// as it was at the start.
func (p *Player) Reload(s settings.Player) {
	p.settings.ScanInterval, p.settings.KeeperTimeout = s.ScanInterval, s.KeeperTimeout
}

// Ask implements member.Role.
func (*Player) Ask(*wire.HeartbeatRequest) {}

// Hear implements member.Role. A player asks the catalog itself what has been destroyed.
func (*Player) Hear(*wire.HeartbeatRequest, *wire.HeartbeatReply) {}

// runRenewals keeps the pins of slow readers, and of long stretches in the archive.
func (p *Player) runRenewals() {
	for {
		p.env.Sleep(rpc.RenewInterval)
		for _, r := range p.running {
			for _, pin := range r.pins {
				wire.Renew.Tell(p.caller, pin.addr, &wire.Token{Token: pin.Token})
			}
		}
	}
}

// Status returns the player's account of itself. It does not block.
func (p *Player) Status() *wire.Status {
	status := &wire.Status{
		Replays:         uint64(len(p.running)),
		CompleteReplays: p.ends[wire.State_COMPLETE], DegradedReplays: p.ends[wire.State_DEGRADED], PartialReplays: p.ends[wire.State_PARTIAL],
	}
	if p.refreshErr != nil {
		status.Problem = wire.Text("cannot read the manifest: " + p.refreshErr.Error())
	} else if slices.ContainsFunc(p.running, (*replay).stalled) {
		status.Problem = "the archive's disk does not answer"
	}
	return status
}

// patiently calls try until it succeeds, fails for good, or has taken as long as
// a replay waits for anything.
func patiently[T any](p *Player, try func(deadline env.Instant) (T, error)) (T, error) {
	deadline := p.env.Now().Add(p.settings.KeeperTimeout)
	return rpc.Retry(p.env, deadline, func() (T, error) { return try(deadline) })
}
