package grapher

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// place watches over an archive that is a directory. One that is not mounted, has been swapped or
// has gone back is left as it is, and the keepers hold the events. What looks so may only be an
// NFS cache, so it is looked at again each second, and the alarm clears by itself.
type place struct {
	known   *wire.Reach // what it must have; nil if the archive is in stores
	own     *wire.Reach // this process's part of that, for the catalog
	trouble error       // nil while it may be written
	// saved is the mark that it has, if this process wrote that.
	saved    *wire.ArchiveMark
	recalled bool // the link has the memory of the mark that was there before
	keeping  *env.Mutex
	// unknown says that the catalog has had a grapher, and not heard what that wrote. An earlier
	// release told it only at a clean stop.
	unknown         bool
	unansweredSince env.Instant // when a keeper first failed to say which logs there must be
}

var errUnchecked = errors.New("the archive's directory has not been checked")

func (g *Grapher) openPlace(log *wire.Log) {
	if g.directory == nil {
		return
	}
	epoch := manifest.EpochOf(log.Name)
	g.place = place{known: &wire.Reach{Epoch: epoch}, own: &wire.Reach{Epoch: epoch}, trouble: errUnchecked, keeping: env.NewMutex(g.env)}
	if epoch > 0 {
		g.place.known.Logs = []*wire.Reach_Log{{Name: manifest.BaseLog(epoch)}}
	}
	g.place.known.Extend(log.Reach)
	g.place.unknown = !g.place.known.Marked && len(g.place.known.Logs) == 0 && log.Name != manifest.LogName(epoch, log.Group, 0)
	g.checkPlace()
}

// checkPlace keeps the last verdict if the disk gives none.
func (g *Grapher) checkPlace() {
	p := &g.place
	if p.known == nil {
		return
	}
	if p.unknown {
		p.trouble = g.learnLogs()
		if p.trouble != nil {
			return
		}
		p.unknown, p.trouble = false, errUnchecked
	}
	known, saved := proto.CloneOf(p.known), p.saved
	mark, err := env.Get(g.env, func() (*wire.ArchiveMark, error) { return archive.CheckReach(*g.directory, g.cluster, known) })
	if !p.recalled && (mark != nil || err == nil) {
		p.recalled = true
		g.link.Recall(mark.GetMemory())
	}
	if err == nil && mark == nil && p.saved == saved {
		p.saved = nil
	}
	misplaced := errors.Is(err, archive.ErrMisplaced)
	if misplaced && !errors.Is(p.trouble, archive.ErrMisplaced) {
		g.env.Probe("grapher finds its archive misplaced")
		g.env.Log().Error("nothing is archived; the keepers hold the events meanwhile", "cause", err)
	}
	if err == nil || misplaced || p.trouble != nil && !errors.Is(p.trouble, archive.ErrMisplaced) {
		p.trouble = err
	}
}

// learnLogs asks the keepers which logs there must be, if the directory has none and so may
// only be a mount point.
func (g *Grapher) learnLogs() error {
	contents, err := env.Get(g.env, g.archive.Contents)
	if err != nil || len(contents.Logs) > 0 {
		return err
	}
	cluster, err := wire.Members.AskSoon(g.link.Visors, &wire.Empty{})
	if err != nil {
		return fmt.Errorf("%w: %w", errUnchecked, err)
	}
	keepers := slices.DeleteFunc(cluster.Members, func(m *wire.Member) bool { return m.Role != wire.Role_KEEPER || m.Gone() })
	if slices.ContainsFunc(keepers, func(m *wire.Member) bool { return !m.Silent }) { // then the others are not waited for
		keepers = slices.DeleteFunc(keepers, func(m *wire.Member) bool { return m.Silent })
	}
	var failure error
	answered := false
	for _, m := range keepers {
		status, err := wire.GetStatus.Start(g.caller, g.link.Resolve(m.Address), &wire.Empty{}, nil).Wait(g.env.Now().Add(member.Interval))
		if err != nil {
			failure = fmt.Errorf("%w, since it is empty and %s has not said whether it should be; start that keeper", errUnchecked, m.Label())
			g.place.unansweredSince = cmp.Or(g.place.unansweredSince, g.env.Now())
		}
		answered = answered || err == nil
		for _, log := range ordered.Keys(status.GetPositions()) {
			g.place.known.Extend(&wire.Reach{Logs: []*wire.Reach_Log{{Name: log}}})
		}
	}
	// A keeper that only the visors can reach counts as silent too, after a while.
	if answered && g.env.Now().Sub(g.place.unansweredSince) >= rpc.LeaseTime {
		return nil
	}
	return failure
}

// grew notes the end of the grapher's own log, which is durable.
func (p *place) grew(log manifest.Log) {
	if p.known != nil {
		end := &wire.Reach{Logs: []*wire.Reach_Log{{Name: log.Name, Records: log.Records, Bytes: log.Bytes}}}
		p.known.Extend(end)
		p.own.Extend(end)
	}
}

// keepMark has the archive remember what the grapher does of the catalog. If it fails, the next call tries again.
func (g *Grapher) keepMark() {
	p := &g.place
	if p.known == nil {
		return
	}
	p.keeping.Lock()
	defer p.keeping.Unlock()
	mark := &wire.ArchiveMark{Cluster: g.cluster, Memory: g.link.Memory()}
	if p.trouble != nil || !g.heardLately() || proto.Equal(mark, p.saved) {
		return
	}
	if g.draft(func(name archive.FileName) error { return archive.WriteMark(*g.directory, mark, name) }) == nil {
		p.saved, p.known.Marked, p.own.Marked = mark, true, true
	}
}

func (g *Grapher) runPlace() {
	for g.place.known != nil {
		g.keepMark()
		g.env.Sleep(member.Interval)
		g.checkPlace()
	}
}

// Barred implements curator.Grapher. During an inquiry, a new record
// could pass for one that a keeper knows of, and that has been lost with the catalog's changes.
func (g *Grapher) Barred() error {
	switch {
	case g.place.trouble != nil:
		return errs.New(errs.Unavailable, "%w", g.place.trouble)
	case g.heardAt == 0:
		return errs.New(errs.Busy, "the grapher is starting")
	case g.link.Doubt() != nil:
		return fmt.Errorf("the grapher writes nothing while %w", g.link.Doubt())
	default:
		return nil
	}
}
