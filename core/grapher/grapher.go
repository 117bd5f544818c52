// Package grapher is the role that writes the archive. It merges the keepers'
// chunks into HDF5 files, records each in the manifest, and only then tells the
// keepers. It keeps nothing on disk for itself: what it loses, they send again.
//
// This package is implementation and may change.
package grapher

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/grapher/curator"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Endpoint is where a grapher listens.
const Endpoint = "grapher"

// Grapher is a running grapher.
type Grapher struct {
	env       env.Env
	settings  settings.Grapher
	archive   archive.Archive
	directory *archive.Directory // nil if the archive is in stores
	caller    *rpc.Caller
	link      *member.Link
	curator   *curator.Curator
	place     place

	cluster, process uint64
	layout           wire.Layout // of new files
	accepting        bool
	changed          env.Cond // memory was freed, a write ended, or drops came or were swept

	// The last number given out of each kind.
	receipts, reports, sequence uint64

	stories          map[uint64]*story // by incarnation
	feeds            map[env.Addr]*feed
	bytes, openBytes int64
	lent             int64  // of the cap
	spares           spares // within the limit, together with bytes

	queue, writing, failed []*bucket
	writers                int
	hasDirs                map[uint64]*wire.Story // by incarnation; to make them durable takes two syncs
	totals                 *wire.Status

	recording *env.Mutex
	log       manifest.Log       // has no name after a failure
	positions manifest.Positions // cover all that this process has recorded
	inherited bool               // the log has an earlier process's records
	logFault  logFault
	drafts    []uint64 // the sequences of the objects being written

	askedAt, heardAt env.Instant // when the last heartbeat was sent, and the last that was taken

	drops        []*wire.Drop // all that there have been
	lastDrop     uint64
	unswept      []*wire.Drop
	sweepFailure error
}

// Start blocks until the grapher takes chunks for the archive.
func Start(e env.Env, s settings.Grapher, a archive.Archive, visors []env.Addr) (*Grapher, error) {
	g := &Grapher{
		env: e, settings: s, archive: a, caller: rpc.NewCaller(e), changed: e.NewCond(), totals: &wire.Status{},
		stories: map[uint64]*story{}, feeds: map[env.Addr]*feed{}, recording: env.NewMutex(e), positions: manifest.Positions{},
		hasDirs: map[uint64]*wire.Story{},
	}
	if d, ok := archive.DirectoryOf(a); ok {
		g.directory = &d
	}
	g.link = member.NewLink(e, g.caller, visors, g)
	self, err := g.openArchive()
	if err != nil {
		return nil, err
	}
	g.openPlace(self)
	server, err := rpc.Listen(e, Endpoint)
	if err != nil {
		return nil, err
	}
	g.curator = curator.Start(e, s, a, g.link.Visors, g, self)
	wire.Compact.Handle(server, g.curator.Compact)
	wire.Deliver.Handle(server, g.deliver)
	wire.Hasten.Handle(server, g.hasten)
	wire.CheckDestroy.Handle(server, g.checkDestroy)
	wire.Sync.Handle(server, g.sync)
	wire.HandleStatus(server, g.Status)
	// Until it knows of every drop, it could write files that no sweep would follow.
	if err := g.link.Join(g.cluster, &wire.Member{Role: wire.Role_GRAPHER, Group: s.Group, Process: g.process}, server); err != nil {
		return nil, err
	}
	g.accepting = true
	e.Go("place", g.runPlace)
	e.Go("timer", g.runTimer)
	e.Go("sweeper", g.runSweeper)
	e.Go("janitor", g.runJanitor)
	return g, nil
}

func (g *Grapher) openArchive() (*wire.Log, error) {
	log, err := rpc.Persist(g.env, "the visor", func() (*wire.Log, error) {
		return wire.OpenLog.AskSoon(g.link.Visors, &wire.OpenLogRequest{Group: g.settings.Group, Now: g.env.Wall(), InStores: g.directory == nil})
	})
	if err != nil {
		return nil, err
	}
	g.cluster, g.process, g.lastDrop = log.Cluster, log.Process, log.DropsSwept
	g.log = manifest.Log{Name: log.Name, Cluster: log.Cluster, Records: log.Records, Bytes: log.Bytes}
	g.inherited = log.Records > 0
	if g.inherited {
		g.positions[log.Name] = log.Records
		g.env.Probe("grapher continues a log after a clean stop")
	}
	if g.directory == nil { // Each store refuses the disks and the writers of another cluster.
		return log, nil
	}
	return log, env.Do(g.env, func() error {
		if err := g.directory.CheckOwner(log.Cluster, manifest.EpochOf(log.Name)); err != nil {
			return fmt.Errorf("the archive cannot be used, and is left as it is: %w", err)
		}
		return nil
	})
}

// GrantOf returns a token's rights. It does not block.
func (g *Grapher) GrantOf(bearer uint64) (*wire.Grant, error) { return g.link.GrantOf(bearer) }

// Reload takes from s the acceptance window and the report interval. The rest
// stays as it was at the start.
func (g *Grapher) Reload(s settings.Grapher) {
	g.settings.Acceptance, g.settings.ReportInterval = s.Acceptance, s.ReportInterval
}

// Drain refuses chunks from now on, writes what it has, and if that succeeds in
// good time lets the group's next grapher continue the manifest log. Keepers
// should be drained first.
func (g *Grapher) Drain() {
	g.accepting = false
	for s := range ordered.Values(g.stories) {
		s.urgent = true
		g.closeAll(s)
	}
	idle := func() bool { return len(g.queue)+len(g.writing) == 0 && (len(g.unswept) == 0 || g.sweepFailure != nil) }
	deadline := g.env.Now().Add(rpc.CallTimeout)
	if rested := g.curator.Stop(deadline); !env.Await(g.changed, deadline, idle) || !rested {
		return
	}
	g.recording.Lock() // for good
	_ = g.link.Beat()  // for the mark to know of keepers that have come to rest
	g.keepMark()
	if g.log.Name != "" {
		// Without this the next grapher starts a new log, which does no harm.
		_, _ = wire.CloseLog.AskSoon(g.link.Visors, &wire.Log{
			Cluster: g.cluster, Group: g.settings.Group, Process: g.process,
			Name: g.log.Name, Records: g.log.Records, Bytes: g.log.Bytes, DropsSwept: g.swept(),
		})
	}
}

// Status returns the grapher's account of itself. It does not block.
func (g *Grapher) Status() *wire.Status {
	status := proto.CloneOf(g.totals)
	status.Stories, status.HeldBytes = uint64(len(g.stories)), uint64(g.bytes)
	g.curator.Report(status)
	if b := g.overdue(); b != nil {
		status.Problem = wire.Text(fmt.Sprintf("a write of %s has not ended in %v", b.story.id.Label(), ailingAfter))
	}
	if g.sweepFailure != nil {
		status.Problem = wire.Text(g.sweepFailure.Error())
	}
	for s := range ordered.Values(g.stories) {
		if s.failing > 0 {
			status.Problem = wire.Text(fmt.Sprintf("cannot write %s: %v", s.id.Label(), s.failure))
		}
	}
	if trouble := cmp.Or(g.place.trouble, g.link.Trouble()); trouble != nil {
		status.Problem = wire.Text(trouble.Error())
	}
	return status
}
